"""Which rows of a file are its header, which are data, and which are neither."""
