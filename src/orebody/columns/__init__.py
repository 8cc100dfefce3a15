"""From typed columns to categories, bins and matrices."""
