"""Rewrites for blocks whose names cannot be told apart until the thread runs."""
