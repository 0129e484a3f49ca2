"""Runs the launches of a tensor program one after another, whatever runs each kernel."""

import math
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from ttl_compiler.arrays import Array, check_size, decode, open_size
from ttl_compiler.diagnostics import InputError
from ttl_compiler.formats import FLOATS, FORMATS
from ttl_compiler.ir.launches import Launches
from ttl_compiler.limits import MAX_I64


def checked_size(program: Launches, arrays: Sequence[Array]) -> int:
    """The open size. Raises InputError for arguments that the kernels cannot take."""
    size = (
        open_size(program.signature, dict(enumerate(array.shape for array in arrays)), None, program.reason)
        or 0
    )
    if size > program.most:
        reason = program.reason and f": {program.reason}"
        raise InputError.at(None, f"the open size is {size}, but may be at most {program.most}{reason}")
    for number, (spec, array) in enumerate(zip(program.signature, arrays, strict=True)):
        if (spec.dtype, spec.access) == ("i64", "read") and not (
            (array >= -MAX_I64) & (array <= MAX_I64)
        ).all():
            raise InputError.at(
                None, f"arg{number} has values beyond ±{MAX_I64}, the limit for i64 on a chip"
            )
    return size


def run_launches(
    program: Launches, arrays: Sequence[Array], run: Callable[[str, Sequence[Array]], Mapping[int, Array]]
) -> dict[int, Array]:
    """`run` takes a kernel's name and arguments, and gives those that it has written."""
    size = checked_size(program, arrays)
    held = {
        n: a.astype(FORMATS[spec.stored].array, copy=False)
        for n, (spec, a) in enumerate(zip(program.signature, arrays, strict=True))
    }
    last = {number: place for place, launch in enumerate(program.launches) for number in launch.arguments}

    def tensor(number: int) -> Array:
        (_, spec, data), row = program.tensors[number], FORMATS[program.tensors[number].spec.stored]
        if number not in held:
            check_size(math.prod(spec.sized(size)), None)
            if data is None:
                poison = np.full((), np.nan if spec.dtype in FLOATS else 85, row.array)
                held[number] = np.broadcast_to(poison, spec.sized(size))
            else:
                held[number] = decode(
                    np.frombuffer(data, "<u2" if spec.dtype == "bf16" else row.array), spec.stored
                )
        *leading, height, width = 1, 1, *(spec.sized(size) if spec.access != "none" else held[number].shape)
        is_one = all(size == 1 for size in spec.shape[:-2])
        return held[number].reshape(*[math.prod(leading)] * (not is_one), height, width)

    for place, (kernel, numbers, _) in enumerate(program.launches):
        written = run(
            kernel, [np.array(size, np.int32) if number is None else tensor(number) for number in numbers]
        )
        held |= {
            number: written[own]
            for own, number in enumerate(numbers)
            if own in written and number is not None
        }
        del written
        held = {n: array for n, array in held.items() if n < len(arrays) or last[n] > place}
    results = ((n, spec) for n, spec in enumerate(program.signature) if spec.access == "write")
    return {
        n: held[n].reshape(spec.sized(size)).astype(FORMATS[spec.dtype].array, copy=False)
        for n, spec in results
    }
