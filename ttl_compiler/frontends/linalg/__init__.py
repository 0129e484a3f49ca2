"""Elementwise functions: traced into a graph of TTL ops, which is then wrapped in threads."""
