"""Printers of lowered IR: C++, launch files and program.json."""
