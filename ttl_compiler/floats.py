"""Float constants as MLIR keeps them: too large is infinite, and a NaN has its payload."""

import math
import struct

from xdsl.dialects import builtin
from xdsl.dialects.builtin import AnyFloat, FloatAttr, FloatData

from ttl_compiler.formats import FLOATS, FORMATS, DType

_FRACTION_BITS = {"f64": 52} | {name: row.fraction_bits for name, row in FORMATS.items()}


def from_number(number: float, type: AnyFloat) -> FloatAttr:
    """The nearest value of `type`."""
    if isinstance(number, int) and type.bitwidth < 64 and (extra := number.bit_length() - 53) > 0:
        # Rounded to odd on its way through f64, so that it is not rounded twice.
        number = (number >> extra | (number % (1 << extra) > 0)) << extra
    try:
        return FloatAttr(float(number), type)
    except OverflowError:
        return FloatAttr(math.inf if number > 0 else -math.inf, type)


def nearest(number: float, dtype: DType) -> float:
    """In a block of that one number."""
    if bits := FORMATS[dtype].shared_bits:
        fraction, exponent = math.frexp(number := nearest(number, "f32"))
        size = min(round(abs(fraction) * 2**bits), 2**bits - 1) if math.isfinite(number) else math.inf
        return math.copysign(math.ldexp(size, exponent - bits), number)
    return from_number(number, getattr(builtin, dtype if dtype in FLOATS else "f64")).value.data


def from_bits(bits: int, type: AnyFloat) -> FloatAttr:
    (value,) = type.unpack(bits.to_bytes(type.compile_time_size, "little"), 1)
    if math.isnan(value) and (kept := _FRACTION_BITS.get(type.name)):
        wide = (bits >> type.bitwidth - 1) << 63 | 0x7FF << 52 | bits % (1 << kept) << 52 - kept
        (value,) = struct.unpack(">d", wide.to_bytes(8))
    # The constructor would round, which changes a NaN.
    return FloatAttr.new([FloatData(value), type])


def to_bits(value: float, type: AnyFloat) -> int:
    """Of a value that `type` holds."""
    if math.isnan(value) and (kept := _FRACTION_BITS.get(type.name)):
        wide = int.from_bytes(struct.pack(">d", value))
        exponent = (1 << type.bitwidth - 1) - (1 << kept)
        return (wide >> 63) << type.bitwidth - 1 | exponent | wide % (1 << 52) >> 52 - kept
    return int.from_bytes(type.pack((value,)), "little")
