"""The `orebody` command."""
