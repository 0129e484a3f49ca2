"""Tensor programs: read in index notation, fused into kernels, and tiled into threads."""
