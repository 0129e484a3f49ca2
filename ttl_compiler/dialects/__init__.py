"""The shared dialects: ops, types and their verifiers. `ttl` is public."""
