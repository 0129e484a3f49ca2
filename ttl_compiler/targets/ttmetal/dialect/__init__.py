"""The `ttkernel` dialect: calls of tt-metal's kernel API, among `arith` and `scf`."""

from xdsl.ir import Dialect

from ttl_compiler.targets.ttmetal.dialect import api
from ttl_compiler.targets.ttmetal.dialect.launch import (
    FIDELITIES,
    FIDELITY,
    LAUNCH,
    WIDE_DST,
    Launch,
    LaunchAttr,
    best_fidelity,
    launch_of,
)
from ttl_compiler.targets.ttmetal.dialect.ops import (
    CALLS,
    AccessorOp,
    AccessorType,
    BufferOp,
    BufferType,
    CallOp,
    FloatOp,
    NocAddressType,
    ZoneOp,
    is_call,
    tile_bytes,
)

__all__ = [
    "CALLS",
    "DIALECT",
    "FIDELITIES",
    "FIDELITY",
    "LAUNCH",
    "WIDE_DST",
    "AccessorOp",
    "BufferOp",
    "CallOp",
    "FloatOp",
    "Launch",
    "LaunchAttr",
    "ZoneOp",
    "api",
    "best_fidelity",
    "is_call",
    "launch_of",
    "tile_bytes",
]

DIALECT = Dialect(
    "ttkernel",
    [BufferOp, AccessorOp, FloatOp, ZoneOp, *CALLS.values()],
    [BufferType, AccessorType, NocAddressType, LaunchAttr],
)
