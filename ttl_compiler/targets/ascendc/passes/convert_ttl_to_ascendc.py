from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from xdsl.dialects import func, scf
from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import Rewriter

from ttl_compiler.analysis.lifetimes import Lifetimes
from ttl_compiler.analysis.program import Program, check_formats, unproven
from ttl_compiler.diagnostics import error, note, plural, remark
from ttl_compiler.dialects import ttl
from ttl_compiler.integers import round_up
from ttl_compiler.ir.folding import FoldingBuilder
from ttl_compiler.ir.names import buffer_name
from ttl_compiler.ir.threads import flat_of, launch_grid, tensor_indices
from ttl_compiler.passes.base import Pass
from ttl_compiler.passes.needs import THREADS
from ttl_compiler.targets.ascendc import dialect as ascendc
from ttl_compiler.targets.ascendc.chips import AscendChip, ascend_chip
from ttl_compiler.targets.ascendc.lowering.arithmetic import SCRATCH
from ttl_compiler.targets.ascendc.lowering.bounce import BOUNCE
from ttl_compiler.targets.ascendc.lowering.buffers import (
    WORKSPACE,
    Storage,
    declare_buffer,
    declare_storage,
    integer,
    plan_storage,
)
from ttl_compiler.targets.ascendc.lowering.function import Kernel, lower_function
from ttl_compiler.targets.ascendc.planning.needs import MERGED
from ttl_compiler.targets.ascendc.planning.queues import EVENT_IDS, usable_ids
from ttl_compiler.targets.ascendc.planning.scratch import Scratch, plan_scratch
from ttl_compiler.targets.ascendc.planning.workspace import bounce_bytes, bounced_buffers, marked_buffers
from ttl_compiler.targets.ascendc.planning.writes import rewritten_tensors
from ttl_compiler.tensors import TILE_SIDE

_GM_LINE_BYTES = 512


@dataclass(frozen=True)
class ConvertToAscendC(Pass):
    """Turn buffers into queues, copies into `DataCopy`, and arithmetic into vector calls.

    %a = ttl.cb_wait %x           %a = ascendc.deque "x_queue"
    %b = ttl.cb_reserve %y   =>   %b = ascendc.alloc "y_queue"
    ttl.store (ttl.exp %a), %b    ascendc.vector "Exp"(%b, %a, %count)

    An expression is computed where it is stored, in strips as tall as the UB left by the buffers allows.
    A block that is `ascendc.in_workspace` passes through UB in parts, as does a value with no room there.
    Without `optimize` a strip is at most one tile tall, and copies are not merged. What `ttl-verify-protocol`
    left unproven is checked at run time. With `fast-math`, functions are the vendor's library calls.
    """

    name = "convert-ttl-to-ascendc"
    needs = THREADS, MERGED

    chip: str | None = None
    optimize: bool = True
    fast_math: bool = False

    def run(self, module: ModuleOp) -> None:
        if ascendc.CHIP in module.attributes:
            return
        chip = ascend_chip(self.chip)
        check_formats(module, lambda row: row.ascend, "ascendc")
        functions = [function for function in module.ops if isinstance(function, func.FuncOp)]
        mains = [function for function in functions if ascendc.TASK not in function.attributes]
        declared = [argument for argument in module.ops if isinstance(argument, ascendc.ArgumentOp)]
        indices: dict[SSAValue, int] = {
            value: index
            for function in functions
            for value, index in zip(function.args, tensor_indices(function), strict=True)
        }
        lives = {function: Lifetimes.of(function) for function in functions}
        ids = usable_ids(
            lives.values(), [each.spec for each in declared], is_flat=flat_of(module) is not None
        )
        names, far = (
            {value: declared[index].symbol for value, index in indices.items()},
            marked_buffers(module),
        )
        storage = plan_storage(lives, names, EVENT_IDS - 1 if far else ids)
        for block in lives[mains[0]].uses.blocks:
            block.value.name_hint = f"{storage[block.buffer].name}_block"
        bounce = bounce_bytes(chip.ub_bytes) if far and far & bounced_buffers(lives.values()) else 0
        scratch = self._plan_scratch(lives[mains[0]], storage, bounce, chip)
        if scratch.spilled:
            storage = plan_storage(lives, names, EVENT_IDS - 1)
        grid = launch_grid(module)
        kernel = Kernel(
            grid,
            {value: declared[index] for value, index in indices.items()},
            {declared[index] for index in rewritten_tensors(module, indices, Program.of_merged)},
            storage,
            scratch,
            unproven(module),
            self.optimize,
            bounce,
        )
        if self.fast_math:
            for inner in mains[0].walk():
                if isinstance(inner, ttl.ElementwiseOp) and inner.kind in ("sin", "cos", "tan"):
                    remark(inner, f"with fast math, {inner.name} is undefined for angles beyond ±65504")
        lowered = [lower_function(function, life, kernel) for function, life in lives.items()]
        build = FoldingBuilder.before(functions[0])
        if workspace := round_up(kernel.spill_offset + scratch.workspace_bytes, _GM_LINE_BYTES):
            build.make(ascendc.WorkspaceOp, member=StringAttr(WORKSPACE), bytes=integer(workspace))
        declare_storage(build, storage, lives[mains[0]])
        build.source = mains[0]
        # No copy from or to GM may touch VECCALC.
        for name, size in ((SCRATCH, scratch.bytes), (BOUNCE, bounce)):
            if size:
                declare_buffer(build, name, "VECIN" if workspace or far else "VECCALC", size)
        for old, new in zip(functions, lowered, strict=True):
            Rewriter.replace_op(old, new)
        module.attributes[ascendc.CHIP] = StringAttr(chip.name)

    def _plan_scratch(
        self, life: Lifetimes, storage: Mapping[int, Storage], bounce: int, chip: AscendChip
    ) -> Scratch:
        near = [place for place in storage.values() if not place.in_workspace]
        far = [index for index, place in storage.items() if place.in_workspace]
        buffers = bounce + sum(place.bytes for place in near)
        live, tallest = (_live_count(life.uses.func, storage), None) if self.optimize else (None, TILE_SIDE)
        scratch = plan_scratch(
            life, chip.ub_bytes - buffers, far, most_rows=tallest, live=live, fast_math=self.fast_math
        )
        if buffers + scratch.bytes <= chip.ub_bytes:
            for at in map(_maker, scratch.rounded):
                remark(at, "this value is kept in bf16, as UB has no room for it in f32: use smaller blocks")
            if scratch.spilled and not far:
                remark(
                    _maker(scratch.spilled[0]),
                    f"the UB of {chip.name} has no room for this value, which the kernel keeps in a "
                    "workspace in GM: smaller blocks would be faster",
                )
            return scratch
        places = sorted(near, key=lambda place: -place.bytes)
        rows = [
            (p.bytes, p.bind, f"{buffer_name(p.bind)}, {plural(p.slots, 'slot')} of {p.bytes // p.slots}")
            for p in places
        ]
        rows += (
            [(scratch.bytes, scratch.busiest, "scratch for intermediate values, most of it here")]
            if scratch.bytes
            else []
        )
        raise error(
            max(rows, key=lambda row: row[0])[1] if rows else life.uses.func,
            f"the kernel needs {buffers + scratch.bytes} bytes of UB, and {chip.name} has {chip.ub_bytes}: "
            "use smaller blocks",
            *(note(at, f"{size:>7} bytes: {what}") for size, at, what in rows),
        )


def _maker(value: SSAValue) -> Operation | None:
    return value.owner if isinstance(value.owner, Operation) else value.owner.parent_op()


def _live_count(function: func.FuncOp, storage: Mapping[int, Storage]) -> SSAValue | None:
    """How many elements of each block matter, if a flat kernel moves the same number in and out per trip."""
    counts = {op.count for op in function.walk() if isinstance(op, ttl.FlatSliceOp)}
    if len(counts) != 1 or any(place.route == "local" for place in storage.values()):
        return None
    count = counts.pop()
    users = [
        op for op in function.walk() if op is count.owner or isinstance(op, ttl.ArithmeticOp | ttl.SyncOp)
    ]
    loop = users[0].parent_op()
    is_plain = (
        isinstance(loop, scf.ForOp) and not loop.iter_args and all(op.parent_op() is loop for op in users)
    )
    return count if is_plain and users[0] is count.owner else None
