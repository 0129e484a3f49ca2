"""Runs the cores one after another, and on each the threads in turn until all have ended or none can move."""

from collections.abc import Callable, Sequence

from xdsl.dialects.builtin import ModuleOp

from ttl_compiler.analysis.program import Program
from ttl_compiler.analysis.tiling import compute_tiling
from ttl_compiler.arrays import Array
from ttl_compiler.diagnostics import RunError, note
from ttl_compiler.interp.budget import Budget
from ttl_compiler.interp.buffers import Pool
from ttl_compiler.interp.control import Blocked, Core
from ttl_compiler.interp.memory import Memory
from ttl_compiler.interp.names import Names
from ttl_compiler.interp.threads import ThreadRun


def run_kernel(module: ModuleOp, arrays: Sequence[Array], write: Callable[[str], object]) -> dict[int, Array]:
    program = Program.of(module)
    threads = [(thread, Names(thread)) for thread in program.threads]
    memory, budget = Memory(program, arrays), Budget(program)
    for number, span in enumerate(_spans(program, arrays)):
        y, x = divmod(number, program.grid[0])
        pools = {index: Pool(index, buffer.type) for index, buffer in program.buffers.items()}
        core = Core(x, y, span, pools, budget, write)
        _run_core(core, [ThreadRun(core, thread, names, memory, arrays) for thread, names in threads])
    return memory.written()


def _spans(program: Program, arrays: Sequence[Array]) -> list[tuple[int, int]]:
    """What `ttl.core_span` gives on each core."""
    if (flat := program.flat) is None:
        return [(0, 0)] * program.cores
    tensors = zip(arrays, program.tensors, strict=True)
    length = next((array.size for array, spec in tensors if spec.shape and spec.access != "none"), 0)
    tiling = compute_tiling(
        length, cores=program.cores, align=flat.align.data, tile_length=flat.tile_length.data
    )
    return [tiling.span(core) for core in range(program.cores)]


def _run_core(core: Core, threads: list[ThreadRun]) -> None:
    running = {thread: thread.start() for thread in threads}
    blocked: dict[ThreadRun, Blocked] = {}
    while running:
        ready = [thread for thread in running if thread not in blocked or blocked[thread].try_again()]
        if not ready and not any(thread.release_implicitly() for thread in running):
            raise _deadlock(core, blocked)
        for thread in ready:
            blocked.pop(thread, None)
            if (reason := next(running[thread], None)) is None:
                del running[thread]
            else:
                blocked[thread] = reason


def _deadlock(core: Core, blocked: dict[ThreadRun, Blocked]) -> RunError:
    # A thread that holds more than its buffer has room for is the cause, so it comes first.
    stuck = sorted(blocked.items(), key=lambda item: not item[1].is_overfull)
    (op, first), *others = [(wait.op, f"@{run.thread.name} {wait.reason()}") for run, wait in stuck]
    return RunError.at(op, f"deadlock on {core}: {first}", *(note(*other) for other in others))
