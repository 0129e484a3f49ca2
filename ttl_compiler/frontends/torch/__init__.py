"""PyTorch's graphs of ATen ops, as functions in linalg. PyTorch is optional, so import this on demand."""
