"""The NumPy arrays that go into a kernel: rounding, checking against its tensors, and seeded noise."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import product
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ttl_compiler.diagnostics import InputError, Place
from ttl_compiler.formats import FORMATS, INTEGERS, SHARED_EXPONENT, DType
from ttl_compiler.integers import ceil_div
from ttl_compiler.limits import MAX_TENSOR_BYTES
from ttl_compiler.tensors import TensorSpec

Array: TypeAlias = NDArray[Any]

_NOISE_LENGTH = 10_007  # A prime, so that every split has a tail.
NOISE_SIZE = 101
PART_ELEMENTS = 1 << 21
"""Work on a large array is done in parts of about this size, so that its temporaries stay small."""


def parts(
    extents: Sequence[int], cut: Iterable[int] | None = None, size: int | None = None
) -> Iterator[tuple[slice, ...]]:
    """Boxes that cover the extents in row-major order, and are whole along the axes that are not `cut`.

    `size` is how many elements the work on all of them takes, if not one for each place.
    """
    steps, size = [max(n, 1) for n in extents], math.prod(extents) if size is None else size
    for axis in range(len(extents)) if cut is None else cut:
        each = max(1, size // steps[axis])
        steps[axis] = min(steps[axis], max(1, PART_ELEMENTS // each))
        size = each * steps[axis]
    for corner in product(*(range(0, max(n, 1), step) for n, step in zip(extents, steps, strict=True))):
        yield tuple(slice(at, min(at + step, n)) for at, step, n in zip(corner, steps, extents, strict=True))


def round_to(values: ArrayLike, dtype: DType) -> Array:
    """The nearest values of `dtype`, ties to even, in a new array. bf16 comes back as float32."""
    if (array := np.asarray(values)).size <= PART_ELEMENTS:
        return _round(values, dtype)
    rounded = np.empty(array.shape, FORMATS[dtype].array)
    for part in _rounded_apart(array, dtype):
        rounded[part] = _round(array[part], dtype)
    return rounded


def _rounded_apart(array: Array, dtype: DType) -> Iterator[tuple[slice, ...]]:
    """Block floats share exponents along a row, so theirs are whole rows."""
    return parts(array.shape, range(array.ndim - bool(FORMATS[dtype].shared_bits)))


def _is_rounded(array: Array, dtype: DType) -> bool:
    return (array.dtype == FORMATS[dtype].array and array.flags.c_contiguous) and all(
        _round(array[part], dtype).tobytes() == array[part].tobytes() for part in _rounded_apart(array, dtype)
    )


def _round(values: ArrayLike, dtype: DType) -> Array:
    if bits := FORMATS[dtype].shared_bits:
        return _round_blocks(np.asarray(values), bits)
    with np.errstate(over="ignore", invalid="ignore"):
        rounded = np.array(values, dtype=FORMATS[dtype].array, order="C")
    if dropped := _dropped_bits(dtype):
        flat, half = rounded.reshape(-1), 1 << dropped - 1
        nans, bits = np.isnan(flat), flat.view(f"u{flat.itemsize}")
        if (exact := np.asarray(values)).dtype.kind == "f" and exact.itemsize > flat.itemsize:
            # A value that only became a tie in the array's type must not be rounded a second time.
            ties = np.flatnonzero((bits & 2 * half - 1 == half) & ~nans)
            bits[ties] = bits[ties] + np.sign(np.abs(exact.flat[ties]) - np.abs(flat[ties]))
        bits += half - 1 + ((bits >> dropped) & 1)
        bits &= (1 << 8 * flat.itemsize) - 2 * half
        flat[nans] = np.nan
    return rounded


def share_exponents(groups: Array, bits: int) -> tuple[Array, Array]:
    """The biased exponent of each row of float32 `groups`, and each element as a signed count of steps.

    As ttnn does it: the largest exponent, ties to even, and no rounding up past the largest count.
    """
    words = np.ascontiguousarray(groups, np.float32).view(np.int32)
    own = words >> 23 & 255
    exponents = own.max(-1, keepdims=True)
    sizes = np.ldexp((words & 0x7FFFFF | 0x800000).astype(np.float32), own - exponents + bits - 24)
    counts = np.minimum(np.rint(sizes), 2**bits - 1).astype(np.int8) * (own > 0)
    return exponents, np.where(words < 0, -counts, counts)


def scaled(exponents: Array, counts: Array, bits: int) -> Array:
    """The inverse of `share_exponents`."""
    with np.errstate(over="ignore"):
        return np.ldexp(counts.astype(np.float32), exponents.astype(np.int32) - 126 - bits)


def _round_blocks(values: Array, bits: int) -> Array:
    rows = np.atleast_1d(round_to(values, "f32"))
    padded = np.pad(rows, [(0, 0)] * (rows.ndim - 1) + [(0, -rows.shape[-1] % SHARED_EXPONENT)])
    rounded = scaled(*share_exponents(padded.reshape(-1, SHARED_EXPONENT), bits), bits)
    return rounded.reshape(padded.shape)[..., : rows.shape[-1]].reshape(values.shape).copy()


def from_host(tensor: Any) -> Array:
    """The values of a torch tensor or of anything like an array. bf16 comes as float32."""
    is_bf16 = str(tensor.dtype).endswith("bfloat16")
    if hasattr(tensor, "detach"):
        return (tensor.float() if is_bf16 else tensor).detach().cpu().numpy()
    return np.asarray(tensor).astype(np.float32) if is_bf16 else np.asarray(tensor)


def encode(array: Array, dtype: DType) -> Array:
    """Rounded values as a device stores them: bf16 takes two bytes."""
    if dropped := _dropped_bits(dtype):
        return np.asarray(array.view(f"u{array.itemsize}") >> dropped, f"u{FORMATS[dtype].bytes}")
    return array


def decode(stored: Array, dtype: DType) -> Array:
    """The inverse of `encode`, in a new array. It also takes the bytes of a vector."""
    row = FORMATS[dtype]
    if dropped := _dropped_bits(dtype):
        words = f"u{np.dtype(row.array).itemsize}"
        return np.asarray(np.left_shift(stored.view(f"u{row.bytes}"), dropped, dtype=words)).view(row.array)
    return stored.view(row.array).copy()


def _dropped_bits(dtype: DType) -> int:
    return (
        0
        if FORMATS[dtype].shared_bits
        else 8 * (np.dtype(FORMATS[dtype].array).itemsize - FORMATS[dtype].bytes)
    )


def complete(
    specs: Sequence[TensorSpec],
    given: Mapping[str, ArrayLike] | None,
    place: Place = None,
    length: int | None = None,
    reason: str = "",
    *,
    copy: bool = True,
) -> list[Array]:
    """One checked and rounded array per tensor.

    With `given` None, inputs are seeded noise. A missing tensor that is not known to be read starts
    at zero. `length` is the open size of the noise or, in a flat kernel, its element count. The `reason` says
    what a tensor program needs of its open size. Without `copy`, an array that needs no rounding is itself.
    """
    keys = [f"arg{i}" for i in range(len(specs))]
    arrays = {key: as_array(key, value, place) for key, value in (given or {}).items()}
    if (key := min(arrays.keys() - set(keys), default=None)) is not None:
        raise InputError.at(place, f"there is no tensor '{key}': the kernel has {', '.join(keys) or 'none'}")
    for key, spec in zip(keys, specs, strict=True):
        if key in arrays:
            _check(key, spec, arrays[key], place)
        elif given is not None and spec.access in ("read", "readwrite"):
            raise InputError.at(place, f"{key} is missing: the kernel reads it, as {describe(spec)}")
    if any(spec.open for spec in specs):
        known = {n: arrays[key].shape for n, key in enumerate(keys) if key in arrays}
        size = open_size(specs, known, place, reason)
        if size is None and given is not None:
            raise InputError.at(place, "no tensor that is given has the open size")
        shapes = [
            spec.sized((NOISE_SIZE if length is None else length) if size is None else size) for spec in specs
        ]
    else:
        launch_shape = _launch_shape(dict(zip(keys, specs, strict=True)), arrays, place, length)
        shapes = [launch_shape if None in spec.shape else tuple(n or 0 for n in spec.shape) for spec in specs]
    check_size(sum(map(math.prod, shapes)), place)
    noise = np.random.default_rng(0)

    def values(key: str, spec: TensorSpec, shape: tuple[int, ...]) -> Array:
        if key in arrays:
            array = arrays.pop(key)
            return array if not copy and _is_rounded(array, spec.dtype) else round_to(array, spec.dtype)
        if given is not None or spec.access in ("write", "none"):
            return np.zeros(shape, FORMATS[spec.dtype].array)  # It takes no memory while it is only read.
        if spec.dtype in INTEGERS:
            least, most = -100 * spec.dtype.startswith("i"), 2 if spec.dtype == "bool" else 100
            return round_to(noise.integers(least, most, shape, np.int32), spec.dtype)
        return round_to(noise.random(shape, dtype=np.float32) * 4 - 2, spec.dtype)

    return [values(key, spec, shape) for key, spec, shape in zip(keys, specs, shapes, strict=True)]


def open_size(
    specs: Sequence[TensorSpec], shapes: Mapping[int, Sequence[int]], place: Place, reason: str
) -> int | None:
    """What the shapes of some tensors of a tensor program make it. Raises InputError unless they agree."""
    size, first = None, ""
    for number, shape in shapes.items():
        axes = (axis for axis, fixed in enumerate(specs[number].shape) if fixed is None and axis < len(shape))
        for axis, (factor, offset) in zip(axes, specs[number].open, strict=False):
            here = f"arg{number} has {shape[axis]} along axis {axis}"
            (own, rest) = divmod(shape[axis] - offset, factor)
            if rest or own < 0:
                wanted = ", ".join(str(offset + n * factor) for n in range(3))
                raise InputError.at(
                    place, f"{here}, but must have one of {wanted}, ...{reason and f': {reason}'}"
                )
            if size is not None and own != size:
                raise InputError.at(place, f"{here}, but must have {factor * size + offset}, as {first}")
            size, first = own, first or here
    return size


def check_size(elements: int, place: Place) -> None:
    """Refuse tensors that together pass the limit, before any is allocated."""
    if 4 * elements > MAX_TENSOR_BYTES:
        raise InputError.at(
            place,
            f"the tensors have {elements} elements, which take {4 * elements >> 20} MiB as float32; "
            f"the limit for a run on this computer is {MAX_TENSOR_BYTES >> 30} GiB",
        )


def describe(spec: TensorSpec) -> str:
    """`32x64 bf16`, `?x8 f32` or `a scalar f32`."""
    sizes = "x".join("?" if size is None else str(size) for size in spec.shape)
    return f"{sizes or 'a scalar'} {spec.dtype}"


def as_array(key: str, value: ArrayLike, place: Place) -> Array:
    try:
        return np.asarray(value)
    except (TypeError, ValueError) as problem:
        raise InputError.at(place, f"{key} is not an array: {problem}") from None


def _check(key: str, spec: TensorSpec, array: Array, place: Place) -> None:
    if spec.dtype in INTEGERS:
        if array.dtype.kind not in "iufb" or any(
            (round_to(array[part], spec.dtype) != array[part]).any() for part in parts(array.shape)
        ):
            raise InputError.at(place, f"{key} has values that are no {spec.dtype}")
    elif array.dtype.kind != "f":
        raise InputError.at(
            place, f"{key} has type {array.dtype}, but must be a float array (bf16 travels as float32)"
        )
    fits = array.ndim == len(spec.shape) and all(
        wanted in (None, size) for wanted, size in zip(spec.shape, array.shape, strict=True)
    )
    if not fits and spec.access != "none":
        raise InputError.at(place, f"{key} has shape {array.shape}, but the kernel wants {describe(spec)}")


def _launch_shape(
    specs: Mapping[str, TensorSpec], arrays: Mapping[str, Array], place: Place, length: int | None
) -> tuple[int, ...]:
    """The one shape of all tensors of an elementwise kernel whose types leave sizes open."""
    open_specs = [spec for spec in specs.values() if None in spec.shape]
    if not open_specs:
        return ()
    known = {key: array.shape for key, array in arrays.items() if specs[key].shape}
    if known:
        first, shape = next(iter(known.items()))
        for key, other in known.items():
            if other != shape:
                raise InputError.at(place, f"{key} has shape {other}, but {first} has shape {shape}")
    else:
        columns = zip(*(spec.shape for spec in specs.values() if spec.shape), strict=True)
        sizes = [next((size for size in column if size is not None), None) for column in columns]
        fixed = max(1, math.prod(size for size in sizes if size is not None))
        wanted = iter([ceil_div(_NOISE_LENGTH if length is None else length, fixed)])
        shape = tuple(next(wanted, 1) if size is None else size for size in sizes)
    if length is not None and math.prod(shape) != length:
        raise InputError.at(place, f"tensors of shape {shape} do not have the length {length}")
    return shape
