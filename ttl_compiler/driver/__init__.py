"""Private. Compiles, runs and compares, for the commands and the Python API."""
