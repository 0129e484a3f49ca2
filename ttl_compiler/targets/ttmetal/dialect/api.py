"""The functions of tt-metal's kernel API that kernels call, one row each, as in ttnn 0.74.0."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from ttl_compiler.formats import FORMATS, INTEGER_CASTS, TILED


class Function(NamedTuple):
    name: str
    header: str
    """Below `api/`."""
    parameters: str = ""
    """A letter each: `b` buffer, `t` tensor accessor, `p` pipe, `k` counter, `i` integer, `c` bool,
    `f` float, `h` float as bits.
    """
    templates: tuple[str, ...] = ("",)
    """The template arguments that it may have."""
    result: str = ""
    """A letter as for the parameters, or `n` for a NoC address."""
    unit: Literal["fpu", "sfpu", "pack"] | None = None
    """The part of the compute engine that must be set up for it. `fpu` includes the unpacker."""
    init: str = ""
    """The function that sets it up. That takes this call's buffers, and as much of its template as it can."""


def cpp_type(letter: str) -> str:
    """Of a parameter or a result that is a number or a tensor accessor."""
    return {"c": "bool", "f": "float", "t": "const auto&"}.get(letter, "uint32_t")


_DATAFLOW = "dataflow/dataflow_api.h"
_COMMON = "compute/common.h"
_KERNEL_API = "compute/compute_kernel_api.h"
_BINARY = "compute/eltwise_binary.h"
_BCAST = "compute/bcast.h"
_MATMUL = "compute/matmul.h"
_REDUCE = "compute/reduce.h"

PRINT_HEADER = "debug/dprint.h"
FPU_KINDS = ("add", "sub", "mul")
COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge")
DATA_FORMATS = {dtype: str(FORMATS[dtype].data_format) for dtype in TILED}
_WIDE_INTEGERS = DATA_FORMATS["i32"], DATA_FORMATS["u32"]
CASTS = {
    dtypes: ", ".join(f"static_cast<uint32_t>({DATA_FORMATS[dtype]})" for dtype in dtypes)
    for dtypes in (("f32", "bf16"), *INTEGER_CASTS)
}

# These three are keyed by the axes of the tile that are spread or reduced.
BROADCASTS: dict[tuple[int, ...], str] = {
    (0,): "BroadcastType::ROW",
    (1,): "BroadcastType::COL",
    (0, 1): "BroadcastType::SCALAR",
}
_BROADCAST_NAMES = {(0,): "rows", (1,): "cols", (0, 1): "scalar"}
_REDUCE_DIMS = {(0,): "REDUCE_COL", (1,): "REDUCE_ROW", (0, 1): "REDUCE_SCALAR"}

REDUCTIONS: dict[tuple[str, tuple[int, ...]], str] = {
    (kind, axes): f"PoolType::{kind.upper()}, ReduceDim::{dim}"
    for kind in ("sum", "max")
    for axes, dim in _REDUCE_DIMS.items()
}
SFPU_POOLS = {kind: f"PoolType::{kind.upper()}, {DATA_FORMATS['f32']}" for kind in ("sum", "max")}
SFPU_REDUCTIONS = {
    (kind, axis): f"{pool}, ReduceDim::{_REDUCE_DIMS[axis,]}"
    for kind, pool in SFPU_POOLS.items()
    for axis in (0, 1)
}
REUSES = {
    (kind, side): f"EltwiseBinaryType::ELW{kind.upper()}, EltwiseBinaryReuseDestType::DEST_TO_SRC{'AB'[side]}"
    for kind in FPU_KINDS
    for side in (0, 1)
}
"""By the op, and by which of its operands is in DST."""

BROADCAST_INITS = {
    (f"{kind}_tiles_bcast", BROADCASTS[axes]): (
        f"{kind}{'_tiles' if name == 'scalar' and kind != 'add' else ''}_bcast_{name}_init_short"
    )
    for kind in FPU_KINDS
    for axes, name in _BROADCAST_NAMES.items()
}
"""These inits name the direction, which their ops take as a template argument."""


def _fpu(name: str, header: str, parameters: str, init: str, *templates: str) -> list[Function]:
    choices = templates or ("",)
    return [
        Function(name, header, parameters, choices, unit="fpu", init=init),
        Function(init, header, "b" * parameters.count("b"), choices),
    ]


def _sfpu(header: str, names: str, parameters: str, init: str = "", *templates: str) -> Iterator[Function]:
    for name in names.split():
        own = init or f"{name}_tile_init"
        yield Function(f"{name}_tile", header, parameters, templates or ("",), unit="sfpu", init=own)
        yield Function(own, header, templates=templates or ("",))


def _unary(name: str) -> str:
    return f"compute/eltwise_unary/{name}.h"


class Unary(NamedTuple):
    """The SFPU's routine for a unary op of TTL."""

    header: str = _KERNEL_API
    stem: str = ""
    """Its name before `_tile`, if that is not the op's."""
    templates: tuple[str, ...] = ("",)
    init: str = ""
    rounds_to_nearest: bool = False
    """In a 16-bit DST. The others truncate."""
    loses_nan: bool = False


UNARY = {
    **dict.fromkeys(("abs", "sign", "signbit", "square"), Unary()),
    **dict.fromkeys(("exp2", "expm1", "log", "silu", "tanh"), Unary(rounds_to_nearest=True)),
    "sigmoid": Unary(rounds_to_nearest=True, loses_nan=True),
    **{kind: Unary(_unary(kind), rounds_to_nearest=True) for kind in ("exp", "rsqrt", "sqrt")},
    "neg": Unary(_unary("negative"), "negative"),
    "relu": Unary(_unary("relu"), loses_nan=True),
    # With no template it is an older routine, which only IR from before the template has.
    "recip": Unary(_unary("recip"), templates=("false", ""), rounds_to_nearest=True, loses_nan=True),
    # These two default to a fast approximation.
    "gelu": Unary(_unary("gelu"), templates=("false",)),
    "erf": Unary(_unary("erf_erfc"), templates=("false",), loses_nan=True),
    **dict.fromkeys(
        ("floor", "ceil", "trunc", "frac"), Unary(_unary("rounding"), init="rounding_op_tile_init")
    ),
    **dict.fromkeys(("softsign", "hardsigmoid"), Unary(_unary("activations"))),
    **dict.fromkeys(
        ("sin", "cos", "tan", "asin", "acos", "atan"), Unary(_unary("trigonometry"), rounds_to_nearest=True)
    ),
}
WATCHDOGS = {
    "wait_times_out": "cb_pages_available_at_front",
    "reserve_times_out": "cb_pages_reservable_at_back",
}
"""Functions that the emitter defines, and the call that each polls."""

_HELPERS = [
    *(Function(name, _DATAFLOW, "bi", result="c") for name in WATCHDOGS),
    Function("print_first_tile", PRINT_HEADER, "b"),
    Function("pipe_post", _DATAFLOW, "pi"),
    Function("pipe_wait", _DATAFLOW, "i"),
    Function("pipe_send", _DATAFLOW, "pii"),
    Function("take_turn", _DATAFLOW, "ki", result="i"),
    *(Function(f"read_{dtype}", _DATAFLOW, "i", result="f") for dtype in ("bf16", "f32")),
    *(Function(f"write_{dtype}", _DATAFLOW, "if") for dtype in ("bf16", "f32")),
    Function("read_first_row", _DATAFLOW, "iti", ("uint8_t", "uint16_t", "uint32_t")),
    Function("gather_element", _DATAFLOW, "tiiiiiiiikk", ("uint8_t", "uint16_t", "uint32_t")),
]
HELPERS = {row.name for row in _HELPERS}
"""The functions that the emitter defines."""

_ROWS = [
    *(Function(f"cb_{name}", "", "bi") for name in ("reserve_back", "push_back", "wait_front", "pop_front")),
    *(Function(f"get_absolute_logical_{axis}", "", result="i") for axis in "xy"),
    *_HELPERS,
    Function("get_common_arg_val", "", "i", ("uint32_t", "int32_t"), result="i"),
    *(Function(f"get_{side}_ptr", _DATAFLOW, "b", result="i") for side in ("read", "write")),
    Function("get_noc_addr", _DATAFLOW, "i", result="n"),
    Function("noc_async_read", _DATAFLOW, "nii"),
    *(Function(f"noc_async_{way}_page", _DATAFLOW, "iti") for way in ("read", "write")),
    *(
        Function(f"noc_async_{name}", _DATAFLOW)
        for name in ("read_barrier", "write_barrier", "writes_flushed", "atomic_barrier")
    ),
    Function("compute_kernel_hw_startup", _COMMON, "bbb"),
    *(Function(f"tile_regs_{step}", _COMMON) for step in ("acquire", "commit", "wait", "release")),
    Function("tensix_sync", _COMMON),
    Function("reconfig_data_format", _COMMON, "bb", ("", "true")),
    *(Function(f"reconfig_data_format_src{side}", _COMMON, "b", ("", "true")) for side in "ab"),
    Function("pack_reconfig_data_format", _COMMON, "b"),
    Function("pack_reconfig_l1_acc", _COMMON, "c"),
    Function("pack_tile", _COMMON, "ibi", ("true",), unit="pack"),
    *_fpu("copy_tile", "compute/tile_move_copy.h", "bii", "copy_tile_init"),
    *_fpu("transpose_tile", "compute/transpose.h", "bii", "transpose_init"),
    *(row for kind in FPU_KINDS for row in _fpu(f"{kind}_tiles", _BINARY, "bbiii", f"{kind}_tiles_init")),
    *_fpu("binary_dest_reuse_tiles", _BINARY, "bii", "binary_dest_reuse_tiles_init", *REUSES.values()),
    *(
        Function(f"{kind}_tiles_bcast", _BCAST, "bbiii", (*BROADCASTS.values(),), unit="fpu")
        for kind in FPU_KINDS
    ),
    *(Function(init, _BCAST, "bb") for init in BROADCAST_INITS.values()),
    Function("matmul_block", _MATMUL, "bbiiiiiii", unit="fpu", init="matmul_block_init"),
    Function("matmul_block_init", _MATMUL, "bbiiii"),
    Function("reduce_tile", _REDUCE, "bbiii", (*REDUCTIONS.values(),), unit="fpu", init="reduce_init"),
    Function("reduce_init", _REDUCE, "bbb", (*REDUCTIONS.values(),)),
    Function("reduce_uninit", _REDUCE),
    Function(
        "sfpu_reduce", _KERNEL_API, "i", (*SFPU_REDUCTIONS.values(),), unit="sfpu", init="sfpu_reduce_init"
    ),
    Function("sfpu_reduce_init", _KERNEL_API, "", (*SFPU_POOLS.values(),)),
    # Its init is a full one, which nothing in DST survives, so the lowering places all three.
    *(
        Function(f"unary_bcast{suffix}", _BCAST, parameters, (*BROADCASTS.values(),))
        for suffix, parameters in (("_init", "bb"), ("", "bii"), ("_uninit", "b"))
    ),
    *(
        call
        for kind, row in UNARY.items()
        for call in _sfpu(row.header, row.stem or kind, "i", row.init, *row.templates)
    ),
    *_sfpu(_KERNEL_API, "unary_max unary_min", "ih"),
    *_sfpu(_unary("comp"), " ".join(f"unary_{kind}" for kind in COMPARISONS), "ih"),
    *_sfpu(
        _unary("binop_with_scalar"),
        "add_unary sub_unary rsub_unary mul_unary",
        "ih",
        "binop_with_scalar_tile_init",
    ),
    *_sfpu(_unary("fill"), "fill", "if"),
    *_sfpu(_unary("typecast"), "typecast", "i", "", *CASTS.values()),
    *_sfpu(
        "compute/eltwise_binary_sfpu.h",
        " ".join(f"{kind}_binary" for kind in (*FPU_KINDS, "div", *COMPARISONS)),
        "iii",
    ),
    *_sfpu("compute/binary_max_min.h", "binary_max binary_min binary_max_int32 binary_min_int32", "iii"),
    Function(
        "fill_tile_int", _unary("fill"), "ii", (DATA_FORMATS["i32"],), unit="sfpu", init="fill_tile_init"
    ),
    *(
        row
        for kind in FPU_KINDS
        for name, header in [(f"{kind}_int_tile", f"compute/{kind}_int_sfpu.h")]
        for row in (
            Function(name, header, "iii", _WIDE_INTEGERS, unit="sfpu", init=f"{name}_init"),
            Function(f"{name}_init", header, templates=_WIDE_INTEGERS if kind == "mul" else ("",)),
        )
    ),
    *(
        row
        for name, header, parameters, dtypes in (
            ("where_tile", _unary("where"), "iiii", ("bf16", "f32")),
            ("copy_dest_values", "compute/copy_dest_values.h", "ii", ("bf16", "f32", "i32")),
        )
        for row in (
            Function(
                name,
                header,
                parameters,
                tuple(DATA_FORMATS[dtype] for dtype in dtypes),
                unit="sfpu",
                init=f"{name}_init",
            ),
            Function(f"{name}_init", header),
        )
    ),
]

FUNCTIONS = {row.name: row for row in _ROWS}
