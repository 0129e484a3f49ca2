"""Private. tt-lang's Python: runs an operation's body, and compiles the source of each thread to TTL."""
