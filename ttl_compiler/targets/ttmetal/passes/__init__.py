"""A file for each pass."""
