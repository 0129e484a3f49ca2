"""Ops, types and their verifiers. `ttl` is public; the dialects of the targets are private.

Dialect `x` is the `DIALECT` of the module `x` here.
"""
