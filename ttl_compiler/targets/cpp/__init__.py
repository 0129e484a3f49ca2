"""Prints C++, for any target."""
