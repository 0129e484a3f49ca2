"""Private. Reads, prints, verifies and builds IR, and helps with its loops, scalars and threads."""
