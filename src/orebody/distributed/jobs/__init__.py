"""Each job's steps that concern parts alone."""
