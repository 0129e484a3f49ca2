"""The one type of tt-mlir's `ttcore` dialect that TTL uses, and our name for its elements."""

from xdsl.ir import Dialect

from ttl_compiler.dialects.ttl.types import PackedType, TileType

DIALECT = Dialect("ttcore", [], [TileType, PackedType])
