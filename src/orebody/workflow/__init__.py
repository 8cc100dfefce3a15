"""From a raw table to a model that can be explained, saved and reused."""
