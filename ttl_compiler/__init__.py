"""A compiler for circular-buffer tile kernels."""

__version__ = "0.1.0"
