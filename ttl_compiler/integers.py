"""Integer arithmetic that Python has no operator for."""

import math
from collections.abc import Sequence


def ceil_div(number: int, divisor: int) -> int:
    return -(-number // divisor)


def round_up(number: int, unit: int) -> int:
    return ceil_div(number, unit) * unit


def trip_count(start: int, stop: int, step: int) -> int:
    return max(0, ceil_div(stop - start, step))


def row_major(shape: Sequence[int]) -> tuple[int, ...]:
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


def largest_divisor(number: int, most: int) -> int:
    return next(divisor for divisor in range(min(number, most), 0, -1) if number % divisor == 0)
