"""A model, with its preparation, as one SELECT."""
