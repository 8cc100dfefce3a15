"""What several clustering methods share."""
