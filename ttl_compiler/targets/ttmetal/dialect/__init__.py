"""The `ttkernel` dialect: calls of tt-metal's kernel API, among `arith` and `scf`."""

# ruff: noqa: F403, F405

from xdsl.ir import Dialect

from ttl_compiler.targets.ttmetal.dialect.launch import *
from ttl_compiler.targets.ttmetal.dialect.ops import *

DIALECT = Dialect(
    "ttkernel",
    [BufferOp, AccessorOp, PipeOp, CounterOp, FloatOp, ZoneOp, PrintOp, *CALLS.values()],
    [BufferType, AccessorType, NocAddressType, PipeType, CounterType, LaunchAttr],
)
