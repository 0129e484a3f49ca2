"""The one type of tt-mlir's `ttcore` dialect that TTL uses."""

from xdsl.ir import Dialect

from ttl_compiler.dialects.ttl import TileType

DIALECT = Dialect("ttcore", [], [TileType])
