"""The parts of `ttl-merge-threads` and `convert-ttl-to-ascendc`."""
