"""Private. The commands, and what they share with the Python API: reading, printing and driving."""
