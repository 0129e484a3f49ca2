from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.ir import Block, SSAValue

from ttl_compiler.formats import FORMATS
from ttl_compiler.ir.builder import Builder
from ttl_compiler.ir.scf import bodies
from ttl_compiler.passes.base import Pass
from ttl_compiler.passes.needs import THREADS
from ttl_compiler.targets.ascendc import dialect as ascendc
from ttl_compiler.targets.ascendc.planning.needs import LOWERED

_MOST_PENDING = 64


class _Access(NamedTuple):
    memory: str | SSAValue | None
    """A buffer's name, a queue's tensor, or None for what could be anything."""
    start: float
    stop: float
    writes: bool

    def meets(self, other: _Access) -> bool:
        same = self.memory == other.memory and self.start < other.stop and other.start < self.stop
        return (self.writes or other.writes) and (same or None in (self.memory, other.memory))


@dataclass(frozen=True)
class InsertBarriers(Pass):
    """Put `PipeBarrier<PIPE_V>` between vector calls where one touches what the other writes.

    Mul(t, a, b)         Mul(t, a, b)
    Exp(u, c)      =>    Exp(u, c)
    Add(t, t, u)         barrier; Add(t, t, u)

    The device compiler does the same unless `--cce-auto-sync` is off. A flag is dropped where its first
    pipe has neither worked nor waited since the same flag.
    """

    name = "ascendc-insert-barriers"
    needs = THREADS.or_skip, LOWERED.or_skip

    def run(self, module: ModuleOp) -> None:
        for function in module.ops:
            if isinstance(function, func.FuncOp):
                _order(function.body.block, is_entry=True)


def _order(body: Block, *, is_entry: bool = False) -> None:
    pending: list[_Access] = []
    unknown = not is_entry
    flags: set[str] = set()
    for op in list(body.ops):
        if isinstance(op, ascendc.VectorOp):
            accesses = [
                _access(value, role in "dt")
                for role, value in zip(op.roles, op.arguments, strict=True)
                if isinstance(value.type, ascendc.TensorType)
            ]
            # Its queue has ordered a tensor that was taken in this block against all that came before.
            is_fresh = all(isinstance(a.memory, SSAValue) and a.memory.owner.parent is body for a in accesses)
            meets = any(new.meets(old) for new in accesses for old in pending)
            if meets or (unknown and not is_fresh) or len(pending) > _MOST_PENDING:
                Builder.before(op).add(ascendc.BarrierOp.create(properties={"pipe": StringAttr("V")}))
                pending, unknown = [], False
            pending += accesses
            flags = {flag for flag in flags if not flag.startswith("V_")}
        elif isinstance(op, ascendc.BarrierOp) and op.pipe.data == "V":
            pending, unknown = [], False
        elif isinstance(op, ascendc.SyncOp):
            if op.event.data in flags:
                body.erase_op(op)
            else:
                # What the second pipe now waits for, its own flags have to pass on.
                second = op.event.data.partition("_")[2]
                flags = {flag for flag in flags if not flag.startswith(f"{second}_")} | {op.event.data}
        elif isinstance(op, ascendc.CopyOp | ascendc.CopyRowsOp):
            pipe = "MTE3_" if isinstance(op.target.type, ascendc.GlobalType) else "MTE2_"
            flags = {flag for flag in flags if not flag.startswith(pipe)}
        elif isinstance(op, ascendc.GetValueOp | ascendc.SetValueOp | ascendc.SetFloatOp):
            flags = {flag for flag in flags if not flag.startswith("S_")}
        elif op.regions or isinstance(op, ascendc.MoveDataOp | ascendc.PauseOp):
            flags.clear()
            for inner in bodies(op):
                _order(inner)
            if any(isinstance(inner, ascendc.VectorOp) for inner in op.walk()):
                pending.append(_Access(None, 0, math.inf, True))


def _access(tensor: SSAValue, writes: bool) -> _Access:
    while isinstance(op := tensor.owner, ascendc.ViewOp):
        tensor = op.tensor
    if isinstance(op, ascendc.GetOp) and isinstance(tensor.type, ascendc.TensorType):
        start, size = op.offset.value.data, op.length.value.data * FORMATS[tensor.type.dtype].bytes
        return _Access(op.member.data, start, start + size, writes)
    if isinstance(op, ascendc.AllocOp | ascendc.DequeOp):
        return _Access(
            op.member.data if isinstance(tensor.type, ascendc.SlotType) else tensor, 0, math.inf, writes
        )
    return _Access(None, 0, math.inf, writes)
