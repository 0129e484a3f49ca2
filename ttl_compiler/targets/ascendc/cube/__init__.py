"""Divides a kernel with matmuls between a cube core and a vector core."""
