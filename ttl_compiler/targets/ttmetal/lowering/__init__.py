"""The parts of `convert-ttl-to-ttkernel`."""
