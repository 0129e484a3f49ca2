"""`ttl.utils`: comparisons of tensors, and ways to share work among cores."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ttl_compiler.arrays import Array, from_host
from ttl_compiler.formats import FORMATS
from ttl_compiler.frontends.python.tensors import format_of

__all__ = [
    *("assert_pcc", "assert_allclose", "assert_with_ulp"),
    *("split_work_to_nodes", "get_number_of_nodes_from_ranges", "get_large_matmul_params"),
]  # pyright: ignore[reportUnsupportedDunderAll]

_Ranges: TypeAlias = list[tuple[tuple[int, ...], tuple[int, ...]]]
_L1_TILES = 400
"""What a core's two double-buffered operands and its result may take."""
_DST_TILES = 8


def _pair(first: Any, second: Any) -> tuple[Array, Array]:
    if tuple(first.shape) != tuple(second.shape):
        raise AssertionError(f"the shapes {tuple(first.shape)} and {tuple(second.shape)} differ")
    return from_host(first).astype(np.float64), from_host(second).astype(np.float64)


def assert_pcc(golden: Any, actual: Any, threshold: float = 0.9999) -> None:
    """Pearson's correlation must reach the threshold."""
    found = np.corrcoef(from_host(golden).ravel(), from_host(actual).ravel())[0, 1]
    if not found >= threshold:
        raise AssertionError(f"the correlation is {found}, below {threshold}")


def assert_allclose(
    actual: Any, expected: Any, rtol: float = 1e-5, atol: float = 1e-8, verbose: bool = True
) -> None:
    np.testing.assert_allclose(
        *_pair(actual, expected), rtol=rtol, atol=atol, equal_nan=False, verbose=verbose
    )


def assert_with_ulp(
    expected_result: Any, actual_result: Any, ulp_threshold: float = 10, allow_nonfinite: bool = False
) -> tuple[bool, str]:
    """No element may be further off than so many units in the last place of the actual result's type."""
    want, got = _pair(expected_result, actual_result)
    finite, bits = np.isfinite(want), FORMATS[format_of(actual_result.dtype)].fraction_bits or 0
    if not np.array_equal(want[~finite], got[~finite], equal_nan=True) or not (
        allow_nonfinite or finite.all()
    ):
        raise AssertionError("the result has infinities or NaNs where it may not")
    exponents = np.frexp(np.maximum(np.abs(want[finite]), np.finfo(np.float32).tiny))[1]
    units = np.max(np.abs(got[finite] - want[finite]) / np.ldexp(1.0, exponents - 1 - bits), initial=0)
    message = f"the largest difference is {units} units in the last place"
    if not units <= ulp_threshold:
        raise AssertionError(message)
    return True, message


def get_number_of_nodes_from_ranges(ranges: _Ranges) -> int:
    """Each range has both its corners."""
    return sum(math.prod(b - a + 1 for a, b in zip(*corners, strict=True)) for corners in ranges)


def split_work_to_nodes(
    grid_size: Sequence[int], units_to_divide: int, row_wise: bool = True
) -> tuple[int, _Ranges, _Ranges, int, int]:
    """The cores in use; the ranges of those with more units and with fewer; and the units of each."""
    *batch, rows, columns = (1, *grid_size)
    if math.prod(batch) != 1:
        raise ValueError(f"the grid {tuple(grid_size)} has more than two axes")
    cores = min(rows * columns, units_to_divide)
    if not cores:
        return 0, [], [], 0, 0
    length = columns if row_wise or rows == 1 else rows

    def corner(number: int) -> tuple[int, ...]:
        place = divmod(number, length)[:: 1 if length == columns and (row_wise or rows == 1) else -1]
        return (*[0] * len(grid_size), *place)[-len(grid_size) :]

    def ranges(start: int, stop: int) -> _Ranges:
        cuts = {start, min(start + -start % length, stop), max(stop - stop % length, start), stop}
        return [(corner(first), corner(end - 1)) for first, end in pairwise(sorted(cuts))]

    share, extra = divmod(units_to_divide, cores)
    if not extra:
        return cores, ranges(0, cores), [], share, 0
    return cores, ranges(0, extra), ranges(extra, cores), share + 1, share


class MatmulParams(NamedTuple):
    block_h: int
    block_w: int
    subblock_h: int
    subblock_w: int


def get_large_matmul_params(
    Mt: int, Nt: int, num_nodes_y: int, num_nodes_x: int, in0_block_w: int
) -> MatmulParams:
    """A core's block of the result, which fits L1, and a part of it that fits DST. Zeros if there is none.

    Of the blocks that divide the result and need no more cores than there are, it is the narrowest, and then
    the tallest.
    """
    for width in (n for n in range(1, Nt + 1) if Nt % n == 0 and Nt // n <= num_nodes_x):
        for height in (n for n in range(Mt, 0, -1) if Mt % n == 0 and Mt // n <= num_nodes_y):
            if 2 * in0_block_w * (height + width) + height * width <= _L1_TILES:
                sizes = range(1, _DST_TILES + 1)
                parts = (
                    (h, w) for h in sizes for w in sizes if h * w <= _DST_TILES and not height % h + width % w
                )
                return MatmulParams(
                    height, width, *max(parts, key=lambda part: (math.prod(part), min(part), part[0]))
                )
    return MatmulParams(0, 0, 0, 0)
