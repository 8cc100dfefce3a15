"""Sequential patterns under timing constraints."""
