"""The areas of clustering methods."""
