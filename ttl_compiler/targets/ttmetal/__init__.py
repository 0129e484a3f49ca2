"""Tensix, through tt-metal's kernel API."""
