"""The part of Ascend C that the compiler emits. The kernel is a class; the module lists its members."""

# ruff: noqa: F403, F405

from xdsl.ir import Dialect

from ttl_compiler.targets.ascendc.dialect.cube import *
from ttl_compiler.targets.ascendc.dialect.members import *
from ttl_compiler.targets.ascendc.dialect.ops import *
from ttl_compiler.targets.ascendc.dialect.types import *
from ttl_compiler.targets.ascendc.dialect.vector import *

DIALECT = Dialect(
    "ascendc",
    [
        *(ArgumentOp, QueueOp, BufferOp, WorkspaceOp, PoolOp, VariableOp, TaskOp),
        *(ParameterOp, SpanOp, BlockIndexOp, GetOp, ViewOp),
        *(AllocOp, EnqueOp, DequeOp, FreeOp, DrainOp),
        *(CopyOp, CopyRowsOp, CopyElementOp, VectorOp, SetValueOp, SetFloatOp, GetValueOp, SyncOp, BarrierOp),
        *(MoveDataOp, PauseOp, NextOp, LoadOp, StoreOp),
        *(BlockedOp, SignpostOp, PrintOp),
        *CUBE_OPS,
    ],
    [GlobalType, LocalType, SlotType, MatrixType, SumType],
)
