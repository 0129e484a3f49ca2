"""Runs each core until it ends or waits for another, and on each the threads in turn."""

from collections.abc import Callable, Sequence

from xdsl.dialects.builtin import ModuleOp

from ttl_compiler.analysis.program import Program, check_whole
from ttl_compiler.analysis.tiling import compute_tiling
from ttl_compiler.arrays import Array
from ttl_compiler.diagnostics import RunError, note
from ttl_compiler.dialects import ttl
from ttl_compiler.interp.budget import Budget
from ttl_compiler.interp.buffers import Pool
from ttl_compiler.interp.control import Blocked, Core
from ttl_compiler.interp.memory import Memory
from ttl_compiler.interp.names import Names
from ttl_compiler.interp.pipes import Pipes
from ttl_compiler.interp.threads import ThreadRun
from ttl_compiler.ir.pipes import expand_pipes, needs_expanding
from ttl_compiler.ir.transfers import wait_for


def run_kernel(
    module: ModuleOp, arrays: Sequence[Array], write: Callable[[str], object], most_steps: int | None = None
) -> dict[int, Array]:
    if any(isinstance(op, ttl.CreatePipeOp) or needs_expanding(op) for op in module.walk()):
        expand_pipes(module := module.clone())
        wait_for([op for op in module.walk() if isinstance(op, ttl.CopyOp) and op.pipe])
    check_whole(module)
    program = Program.of(module)
    threads = [(thread, Names(thread)) for thread in program.threads]
    memory, budget, pipes = (
        Memory(program, arrays),
        Budget(program, most_steps),
        Pipes() if program.pipes else None,
    )
    waiting: list[_CoreRun] = []
    printed: list[list[str]] = []
    try:
        for number, span in enumerate(_spans(program, arrays)):
            y, x = divmod(number, program.grid[0])
            pools = {index: Pool(index, buffer.type) for index, buffer in program.buffers.items()}
            printed.append([])
            core = Core(x, y, span, pools, budget, printed[-1].append if pipes else write, pipes)
            waiting.append(_CoreRun([ThreadRun(core, *thread, memory, arrays) for thread in threads]))
            if not pipes:
                _finish([waiting.pop()])
        _finish(waiting)
    finally:
        write("".join(map("".join, printed)))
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


class _CoreRun:
    def __init__(self, threads: list[ThreadRun]) -> None:
        self._running = {thread: thread.start() for thread in threads}
        self.blocked: dict[ThreadRun, Blocked] = {}

    def advance(self) -> bool:
        """Runs until no thread can go on, and says whether any could."""
        running, blocked, moved = self._running, self.blocked, False
        while True:
            ready = [thread for thread in running if thread not in blocked or blocked[thread].try_again()]
            if not ready and not any(thread.release_implicitly() for thread in running):
                return moved
            moved = True
            for thread in ready:
                blocked.pop(thread, None)
                if (reason := next(running[thread], None)) is None:
                    del running[thread]
                else:
                    blocked[thread] = reason


def _finish(cores: list[_CoreRun]) -> None:
    while sum(core.advance() for core in cores):
        pass
    # A thread that holds more than its buffer has room for is the cause, so it comes first.
    stuck = sorted(
        (item for core in cores for item in core.blocked.items()), key=lambda i: not i[1].is_overfull
    )
    if stuck:
        home = stuck[0][0].core
        (op, first), *others = [
            (wait.op, f"@{run.thread.name}{f' of {run.core}' * (run.core is not home)} {wait.reason()}")
            for run, wait in stuck
        ]
        raise RunError.at(op, f"deadlock on {home}: {first}", *(note(*other) for other in others))
