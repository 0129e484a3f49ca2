"""Whether a program's grid and buffers fit a Tensix chip."""

from ttl_compiler.analysis.chips import TensixChip
from ttl_compiler.analysis.program import Program
from ttl_compiler.diagnostics import error, note


def free_bytes(program: Program, chip: TensixChip) -> int:
    """The L1 that the program's buffers leave."""
    return chip.buffer_bytes - sum(buffer.bytes for buffer in program.buffers.values())


def check_tensix(program: Program, chip: TensixChip) -> None:
    """Raises CompileError unless it fits."""
    if any(wanted > there for wanted, there in zip(program.grid, chip.grid, strict=True)):
        raise error(
            program.module, f"the grid is {list(program.grid)}, but {chip.name} has at most {list(chip.grid)}"
        )
    for index, buffer in program.buffers.items():
        if index >= chip.buffer_count:
            raise error(
                buffer.bind,
                f"this is buffer {index}, but {chip.name} has {chip.buffer_count} buffers a core, from 0",
            )
    if (free := free_bytes(program, chip)) < 0:
        largest, *others = sorted(program.buffers.values(), key=lambda buffer: -buffer.bytes)
        raise error(
            largest.bind,
            f"the buffers need {chip.buffer_bytes - free} bytes, but {chip.name} has {chip.buffer_bytes}; "
            f"buffer {largest.index} takes {largest.bytes}",
            *(
                note(buffer.bind, f"buffer {buffer.index} takes {buffer.bytes} bytes")
                for buffer in others[:3]
            ),
        )
