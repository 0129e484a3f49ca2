"""Private. Facts and plans computed from IR; nothing here edits it."""
