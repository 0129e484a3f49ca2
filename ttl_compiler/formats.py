"""The element types, one row each."""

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


FORMATS: dict[DType, Format] = {
    "bf16": Format(2, "float32", 7, 5e-2, "DataFormat::Float16_b", "bfloat16", "bfloat16_t", "ge::DT_BF16"),
    "f16": Format(2, "float16", 10, 1e-2, None, None, "half", "ge::DT_FLOAT16"),
    "f32": Format(4, "float32", 23, 2e-4, "DataFormat::Float32", "float32", "float", "ge::DT_FLOAT"),
    "ui8": Format(1, "uint8", ascend="uint8_t"),
    "ui32": Format(4, "uint32", ascend="uint32_t"),
}
FLOATS = tuple(name for name, row in FORMATS.items() if row.fraction_bits)
"""What a tensor or a block may hold. The integers serve only inside AICore kernels."""
TILED = tuple(name for name in FLOATS if FORMATS[name].data_format)
"""What a tile may hold."""


def listed(names: tuple[DType, ...], conjunction: str = "and") -> str:
    """`bf16, f16 and f32`."""
    return f"{', '.join(names[:-1])} {conjunction} {names[-1]}"
