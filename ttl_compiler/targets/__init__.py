"""Private. The C++ printer, and a folder for each target."""
