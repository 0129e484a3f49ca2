"""Private. Every patch of xDSL: its parser, its printer, its standard dialects and its hottest accessors."""
