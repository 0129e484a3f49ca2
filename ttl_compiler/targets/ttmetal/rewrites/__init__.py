"""Rewrites of TTL that the passes for Tensix share."""
