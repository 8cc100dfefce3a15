"""Files with one basket a line, and telling them from tables."""
