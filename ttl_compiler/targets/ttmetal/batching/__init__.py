"""The parts of `ttl-batch-loops`."""
