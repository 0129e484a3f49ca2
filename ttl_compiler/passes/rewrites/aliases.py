"""Leaves every block of a program with one name at a time."""

from contextlib import suppress

from xdsl.dialects import func

from ttl_compiler.analysis.blocks import BlockUses, End
from ttl_compiler.analysis.lifetimes import Lifetimes
from ttl_compiler.analysis.program import Program
from ttl_compiler.analysis.protocol import Protocol
from ttl_compiler.analysis.protocol.events import UnprovenError
from ttl_compiler.analysis.protocol.slices import contended_tensors
from ttl_compiler.diagnostics import remark
from ttl_compiler.ir.names import buffer_name
from ttl_compiler.ir.threads import is_compute
from ttl_compiler.passes.rewrites.buffers import free_indices
from ttl_compiler.passes.rewrites.credits import keep_order
from ttl_compiler.passes.rewrites.naming import copy_mixed, name_directly, snapshot_into
from ttl_compiler.passes.rewrites.windows import forget_plans


def remove_aliases(program: Program, credited: set[int]) -> None:
    """The compute thread copies waited blocks as it passes them on. All others go through a queue."""
    for thread in program.threads:
        name_directly(thread.func)
    if contended_tensors(program):
        # Where a block that is carried as a copy could keep its slot, the order that this gives is kept too.
        if not _runs_as_it_stands(program):
            for thread in program.threads:
                copy_mixed(thread.func)
        keep_order(program, {index for life in _lifetimes(program) for index, _ in life.aliased}, credited)
    for thread in program.threads:
        copy_mixed(thread.func)
    lives = _lifetimes(program)
    if not any(life.aliased for life in lives):
        return
    most = _most_held(Program.of(program.module), lives)
    for life in lives:
        thread = life.uses.func
        for end in life.aliased:
            if end[1] == "consumer" or end not in life.balanced:
                forget_plans(thread, end)
        if is_compute(thread):
            uses = BlockUses.of(thread)
            snapshot_into(uses, uses.aliases)
        if aliased := sorted(Lifetimes.with_aliases(thread).aliased):
            reason = "which of them a name stands for depends on the path taken"
            _queue(program, thread, {end: most[end] for end in aliased}, reason)


def move_to_queues(
    program: Program,
    lives: list[Lifetimes],
    thread: func.FuncOp,
    ends: set[End],
    reason: str,
    credited: set[int],
) -> None:
    """For ends with no aliases, whose releases are all explicit."""
    most = _most_held(program, lives)
    keep_order(program, {index for index, _ in ends}, credited)
    for end in ends:
        if end[1] == "consumer":
            forget_plans(thread, end)
    _queue(program, thread, {end: most[end] for end in sorted(ends)}, reason)


def _queue(program: Program, thread: func.FuncOp, sizes: dict[End, int], reason: str) -> None:
    from ttl_compiler.passes.rewrites.queues import queue_blocks

    for end in sizes:
        first = next(body.acquire for body in BlockUses.of(thread).blocks if body.end == end)
        remark(first, f"blocks of {buffer_name(first, end[0])} are held in a private queue, because {reason}")
    queue_blocks(thread, sizes, free_indices(program.module))


def _most_held(program: Program, lives: list[Lifetimes]) -> dict[End, int]:
    """The most slots that each end has at once. Raises the faults that a rewrite would hide."""
    depths = {b.end: b.acquire.buffer_type.block_count for life in lives for b in life.uses.blocks}
    with suppress(UnprovenError):
        (protocol := Protocol(program, lives)).raise_thread_faults()
        runs = [run for cores in protocol.grid for run in cores.runs]
        return {end: max(run.most_held.get(end, 0) for run in runs) for end in depths}
    return depths


def _lifetimes(program: Program) -> list[Lifetimes]:
    return [Lifetimes.with_aliases(thread.func) for thread in program.threads]


def _runs_as_it_stands(program: Program) -> bool:
    with suppress(UnprovenError):
        protocol = Protocol(program, _lifetimes(program))
        runs = (run for cores in protocol.grid for run in cores.runs)
        return not any(run.faults for run in runs) and protocol.deadlock() is None
    return False
