"""PyTorch's graphs of ATen ops, as functions in linalg. PyTorch is optional: import this only for its users."""
