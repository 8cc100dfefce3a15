"""Which event comes next."""
