"""Private. A folder for each kind of input. Every one ends in TTL threads."""
