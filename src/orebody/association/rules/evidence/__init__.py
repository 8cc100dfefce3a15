"""Which rules hold up, which to lead with, and which differ between groups."""
