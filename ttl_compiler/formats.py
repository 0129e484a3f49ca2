"""The element types, one row each."""

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

DType: TypeAlias = str
"""A key of `FORMATS`: the type's name in MLIR and in program.json."""


class Format(NamedTuple):
    bytes: int
    array: str
    """The NumPy type that holds its values. If that is wider, rounding drops its last bytes."""
    fraction_bits: int | None = None
    """None for an integer."""
    tolerance: float = 0
    """What `ttl-run --check` allows."""
    data_format: str | None = None
    """In tt-metal's kernels. None, here and below, where that system lacks the type."""
    ttnn: str | None = None
    ascend: str | None = None
    """In Ascend C."""
    ge: str | None = None
    """In the definition of a CANN operator."""
    in_tile: str | None = None
    """In a `!ttcore.tile`, if that is not its own name."""
    shared_bits: int = 0
    """For a block float: the bits of a magnitude. Sixteen neighbours in a row share one exponent."""


FORMATS: dict[DType, Format] = {
    "bf16": Format(2, "float32", 7, 5e-2, "DataFormat::Float16_b", "bfloat16", "bfloat16_t", "ge::DT_BF16"),
    "f16": Format(2, "float16", 10, 1e-2, None, None, "half", "ge::DT_FLOAT16"),
    "f32": Format(4, "float32", 23, 2e-4, "DataFormat::Float32", "float32", "float", "ge::DT_FLOAT"),
    "bfp8": Format(
        1, "float32", 6, 8e-2, "DataFormat::Bfp8_b", "bfloat8_b", in_tile="bfp_bf8", shared_bits=7
    ),
    "bfp4": Format(1, "float32", 2, 0.8, "DataFormat::Bfp4_b", "bfloat4_b", in_tile="bfp_bf4", shared_bits=3),
    "i32": Format(4, "int32", None, 0, "DataFormat::Int32", "int32", "int32_t", "ge::DT_INT32", "si32"),
    "u32": Format(4, "uint32", None, 0, "DataFormat::UInt32", "uint32", "uint32_t", "ge::DT_UINT32"),
    "u16": Format(2, "uint16", None, 0, "DataFormat::UInt16", "uint16", "uint16_t", "ge::DT_UINT16"),
    "u8": Format(1, "uint8", None, 0, "DataFormat::UInt8", "uint8", "uint8_t", "ge::DT_UINT8"),
    "bool": Format(1, "bool"),
    "i8": Format(1, "int8"),
    "i16": Format(2, "int16"),
    "i64": Format(8, "int64"),
}
STORED_AS = {"bool": "u8", "i8": "u8", "i16": "i32", "u16": "i32", "u32": "i32", "i64": "i32"}
"""What a tensor program keeps these in on a device."""
ELEMENTS = tuple(name for name in FORMATS if name not in ("bool", "i8", "i16", "i64"))
"""What a tile may hold."""
BLOCK_FLOATS = tuple(name for name, row in FORMATS.items() if row.shared_bits)
INTEGERS = tuple(name for name, row in FORMATS.items() if not row.fraction_bits)
FLOATS = tuple(name for name in FORMATS if name not in (*BLOCK_FLOATS, *INTEGERS))
"""What a scalar, and a tensor or a block with no tiles, may hold."""
TILED = tuple(name for name, row in FORMATS.items() if row.data_format)
"""What a tile may hold on Tensix."""
INTEGER_CASTS = (("i32", "f32"), ("u8", "f32"), ("f32", "i32"), ("f32", "u8"))
"""From, and to."""
SHARED_EXPONENT = 16
"""How many elements of a block float have one exponent."""


def listed(names: Sequence[str], conjunction: str = "and") -> str:
    """`bf16, f16 and f32`."""
    return f"{', '.join(names[:-1])} {conjunction} {names[-1]}" if names[1:] else names[0]
