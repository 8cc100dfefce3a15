"""File formats: from bytes to cells, and back."""
