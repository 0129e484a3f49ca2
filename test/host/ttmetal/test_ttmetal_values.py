"""What the tt-metal model computes, and what its cycle model charges."""

import math

import numpy as np
import pytest

import ttl_compiler as ttl
from support.metal import Bench
from ttl_compiler.arrays import round_to

erf, erfc = np.vectorize(math.erf), np.vectorize(math.erfc)

UNARY = {
    **{
        name: getattr(np, name)
        for name in ["exp", "exp2", "expm1", "log", "tanh", "sin", "cos", "tan", "sqrt", "abs"]
    },
    **{
        name: getattr(np, name)
        for name in ["floor", "ceil", "trunc", "sign", "signbit", "square", "negative"]
    },
    "asin": np.arcsin,
    "acos": np.arccos,
    "atan": np.arctan,
    "erf": erf,
    "gelu": lambda x: x * erfc(-x / math.sqrt(2)) / 2,
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "silu": lambda x: x / (1 + np.exp(-x)),
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "recip": lambda x: 1 / x,
    "relu": lambda x: np.maximum(x, 0),
    "frac": lambda x: x - np.trunc(x),
    "softsign": lambda x: x / (1 + abs(x)),
    "hardsigmoid": lambda x: np.clip(x / 6 + 0.5, 0, 1),
    "gez": lambda x: x >= 0,
}


def unary_case(name):
    exact = "<false>" * (name in ("gelu", "erf", "recip"))
    init = "rounding_op" if name in ("floor", "ceil", "trunc", "frac") else name
    loop = f"for (int i = 0; i < 4; ++i) {{ copy_tile(DIRECT, i, i); {name}_tile{exact}(i); }}"
    compute = f"begin(DIRECT, FOUT, 4); {init}_tile_init{exact}(); {loop} end(FOUT, 4);"
    return "load(DIRECT, f, 4);", compute, "save(FOUT, fout, 4);"


def only(values, where, elsewhere=0.0):
    result = np.full((32, 32), elsewhere)
    result[where] = values
    return result


def reduction(pool, dim):
    """Reduces tiles 0 and 1 with a scaler of 2, made in OUT."""
    form = f"<PoolType::{pool}, ReduceDim::REDUCE_{dim}>"
    return (
        "fill_tile_init(); fill_tile(0, 2); pack_reconfig_data_format(OUT); end(OUT); cb_wait_front(OUT, 1);"
        f"pack_reconfig_data_format(FOUT); tile_regs_acquire(); reduce_init{form}(X, OUT, FOUT);"
        f"reduce_tile{form}(X, OUT, 0, 0, 0); reduce_tile{form}(X, OUT, 1, 0, 0);"
    )


def sfpu_reduction(pool, dim, tiles=""):
    form = f"PoolType::{pool}, DataFormat::Float32"
    return f"{COPY_TWO} sfpu_reduce_init<{form}>(); sfpu_reduce<{form}, ReduceDim::REDUCE_{dim}>(0{tiles});"


REUSE = "<EltwiseBinaryType::ELWSUB, EltwiseBinaryReuseDestType::DEST_TO_SRCB>"
COPY_TWO = "copy_tile(X, 0, 0); copy_tile(X, 1, 1);"

# Code that leaves its result in slot 0, and that result in terms of the first three tiles of x.
TILE_OPS = {
    "add overwrites": (COPY_TWO + "add_tiles_init(X, X); add_tiles(X, X, 1, 2, 0);", lambda a, b, c: b + c),
    "add to dest": (
        COPY_TWO + "add_tiles_init(X, X, true); add_tiles(X, X, 1, 2, 0);",
        lambda a, b, c: a + b + c,
    ),
    "mul accumulates": (
        COPY_TWO + "mul_tiles_init(X, X); mul_tiles(X, X, 1, 2, 0);",
        lambda a, b, c: a + b * c,
    ),
    "dest reuse": (
        COPY_TWO + f"binary_dest_reuse_tiles_init{REUSE}(X); binary_dest_reuse_tiles{REUSE}(X, 1, 0);",
        lambda a, b, c: b - a,
    ),
    "columns": (
        "sub_bcast_cols_init_short(X, X); sub_tiles_bcast<BroadcastType::COL>(X, X, 0, 1, 0);",
        lambda a, b, c: a - b[:, :1],
    ),
    "rows": (
        "unary_bcast_init<BroadcastType::ROW>(X, FOUT); unary_bcast<BroadcastType::ROW>(X, 1, 0);",
        lambda a, b, c: 0 * a + b[:1],
    ),
    "transpose": ("transpose_init(X); transpose_tile(X, 2, 0);", lambda a, b, c: c.T),
    "matmul": (COPY_TWO + "matmul_init(X, X, 1); matmul_tiles(X, X, 1, 2, 0);", lambda a, b, c: a + b @ c.T),
    "block row stride": (
        "matmul_block_init(X, X, 0, 1, 2, 2); matmul_block(X, X, 0, 1, 0, 0, 1, 2, 2);"
        "copy_dest_values_init(); copy_dest_values<DataFormat::Float32>(1, 0);",
        lambda a, b, c: c @ b,
    ),
    "row sums": (reduction("SUM", "ROW"), lambda a, b, c: only(2 * (a + b).sum(1), np.s_[:, 0])),
    "column maxima": (reduction("MAX", "COL"), lambda a, b, c: only(2 * np.maximum(a, b).max(0), 0)),
    "scaled twice": (reduction("SUM", "SCALAR"), lambda a, b, c: only(4 * (a + b).sum(), (0, 0))),
    "sfpu row sums": (
        sfpu_reduction("SUM", "ROW", ", 2"),
        lambda a, b, c: only((a + b).sum(1), np.s_[:, 0], np.nan),
    ),
    "sfpu row maxima": (
        sfpu_reduction("MAX", "ROW", ", 1, 2"),
        lambda a, b, c: only(a.max(1), np.s_[:, 0], np.nan),
    ),
    "sfpu column means": (sfpu_reduction("AVG", "COL"), lambda a, b, c: only(a.mean(0), 0, np.nan)),
    "sfpu column minima": (sfpu_reduction("MIN", "COL"), lambda a, b, c: only(a.min(0), 0, np.nan)),
    "div multiplies": (
        COPY_TWO + "binop_with_scalar_tile_init(); div_unary_tile(0, 0x40000000);",
        lambda a, b, c: 2 * a,
    ),
    "where": (
        COPY_TWO + "copy_tile(X, 2, 2); gtz_tile_init(); gtz_tile(0); where_tile_init();"
        "where_tile<DataFormat::Float32>(0, 1, 2, 0);",
        lambda a, b, c: np.where(a > 0, b, c),
    ),
    "a cleared slot packs zeros": ("", lambda a, b, c: 0 * a),
}

OTHERS = {
    "source width": (
        "load(F, f, 1);",
        "begin(F, FOUT); copy_tile(F, 0, 0); end(FOUT);",
        "save(FOUT, fout, 1);",
    ),
    "l1 accumulation": (
        "load(X, x, 1);",
        "begin(X, OUT); copy_tile(X, 0, 0); hand_over(); cb_reserve_back(OUT, 2);"
        "pack_tile<true>(0, OUT, 0); pack_reconfig_l1_acc(1); pack_tile(0, OUT, 1);"
        "tile_regs_release(); cb_push_back(OUT, 2);",
        "save(OUT, out, 2);",
    ),
    "local copy": (
        "load(X, x, 1); cb_wait_front(X, 1); cb_reserve_back(OUT, 1);"
        "noc_async_read(get_noc_addr(get_read_ptr(X)), get_write_ptr(OUT), 2048);"
        "noc_async_read_barrier(); cb_push_back(OUT, 1);",
        "",
        "CircularBuffer cb(OUT); Noc noc; cb.wait_front(1);"
        "noc.async_write(cb, out, 2048, {}, {.page_id = 3}); noc.async_writes_flushed(); cb.pop_front(1);",
    ),
    "one read": ("load(X, x, 1);",),
    "four reads": ("load(X, x, 4);",),
    "two readers": ("load(X, x, 4);", "", "load(OUT, x, 4);"),
    "one section": (
        "load(X, x, 1);",
        "begin(X, OUT); copy_tile(X, 0, 0); tanh_tile_init(); tanh_tile(0); end(OUT);",
    ),
}


@pytest.fixture(scope="module")
def bench(tmp_path_factory):
    cases = {name: unary_case(name) for name in UNARY} | OTHERS
    for name, (code, _) in TILE_OPS.items():
        cases[name] = ("load(X, x, 4);", f"begin(X, FOUT, 4); {code} end(FOUT);", "save(FOUT, fout, 1);")
    return Bench(tmp_path_factory.mktemp("values"), cases, fp32_dest_acc_en=True, unpack_to_dest_fp32=[4])


@pytest.mark.parametrize("name", UNARY)
def test_sfpu_ops_have_the_accuracy_of_the_vendors_routines(bench, name):
    sizes = np.concatenate([np.geomspace(1e-30, 6e4, 1023), np.linspace(1e-3, 12, 1024), [86]])
    x = np.concatenate([sizes, -sizes]).astype(np.float32).reshape(32, 128)
    got = bench.run(name, x).written[3]
    with np.errstate(all="ignore"):
        want = np.asarray(UNARY[name](x.astype(np.float64)), np.float32)
    rough = {"gelu": (1e-6, 1e-6), "hardsigmoid": (1e-6, 1e-7), "asin": (6e-6, 0), "acos": (6e-6, 0)}
    rtol, atol = rough.get(name, (1e-6, 2e-36))
    np.testing.assert_allclose(got, want, rtol=rtol, atol=atol)


@pytest.mark.parametrize(
    ("name", "x", "want"),
    [
        ("sqrt", -0.0, math.nan),
        ("sign", -0.0, -1),
        ("sign", math.nan, 1),
        ("recip", math.nan, 0),
        ("recip", 2.0**127, 0),
        ("erf", math.nan, 1),
        ("relu", -math.nan, 0),
        ("gelu", -6.0, 0),
        ("exp", math.nan, math.nan),
        ("exp", -math.inf, 0),
        ("log", math.inf, math.inf),
        ("tanh", -math.inf, -1),
    ],
)
def test_sfpu_ops_at_the_edges_have_the_vendors_faults(bench, name, x, want):
    np.testing.assert_allclose(bench.run(name, x).written[3][0, 0], want, rtol=1e-6)


def integers():
    return np.random.default_rng(0).integers(-9, 10, (32, 128)).astype(np.float32)


@pytest.mark.parametrize("name", TILE_OPS)
def test_tile_ops(bench, name):
    x = integers()
    want = TILE_OPS[name][1](*np.hsplit(x, 4)[:3])
    np.testing.assert_array_equal(bench.run(name, x).written[3][:, :32], want)


def test_f32_keeps_ten_bits_through_the_source_registers(bench):
    assert bench.run("source width", 1 + 2**-10 + 2**-12).written[3][0, 0] == 1 + 2**-10


def test_a_16_bit_dst_narrows_each_result(tmp_path):
    narrow = Bench(tmp_path, {"exp": unary_case("exp")})
    assert narrow.run("exp", 1.0).written[3][0, 0] == round_to(math.e, "bf16")


def test_a_16_bit_dst_truncates_what_the_routine_has_not_rounded(tmp_path):
    code = "begin(X, OUT); copy_tile(X, 0, 0); binop_with_scalar_tile_init(); mul_unary_tile(0, 0x3F7FF000);"
    narrow = Bench(tmp_path, {"scale": ("load(X, x, 1);", code + "end(OUT);", "save(OUT, out, 1);")})
    assert narrow.run("scale", 1.0).written[1][0, 0] == 1 - 2**-8


@pytest.mark.parametrize(
    ("fidelity", "phases", "left", "right"),
    [("LoFi", 1, 1, 1), ("HiFi2", 2, 1 + 2**-7, 1), (None, 4, 1 + 2**-7, 1 + 2**-7)],
)
def test_a_product_has_the_bits_and_the_cost_of_its_fidelity(tmp_path, fidelity, phases, left, right):
    def case(op):
        code = f"begin(X, FOUT); {op}_tiles_init(X, X); {op}_tiles(X, X, 0, 0, 0); end(FOUT);"
        return "load(X, x, 1);", code, "save(FOUT, fout, 1);"

    named = {"math_fidelity": fidelity} if fidelity else {}
    bench = Bench(tmp_path, {op: case(op) for op in ("mul", "add")}, fp32_dest_acc_en=True, **named)
    product, total = (bench.run(op, 1 + 2**-7) for op in ("mul", "add"))
    assert product.written[3][0, 0] == left * right
    assert product.stats["model_cycles"] - total.stats["model_cycles"] == 8 * (phases - 1)


@pytest.mark.parametrize(("start", "last_bit"), [(1, 2**-14), (512, 2**-14), (1024, 2**-13)])
def test_a_product_that_is_added_to_dst_rounds_its_ties_upwards(tmp_path, start, last_bit):
    code = f"fill_tile_init(); fill_tile(0, {start}); mul_tiles_init(X, X); mul_tiles(X, X, 0, 0, 0);"
    case = "load(X, x, 1);", f"begin(X, FOUT); {code} end(FOUT);", "save(FOUT, fout, 1);"
    result = Bench(tmp_path, {"add": case}, fp32_dest_acc_en=True).run("add", 1 + 2**-7)
    assert (result.written[3][:, :32] == start + 1 + 2**-6 + last_bit).all()


def test_the_vendors_assert_and_hardware_fault_are_warnings(tmp_path):
    form = "<PoolType::SUM, ReduceDim::REDUCE_ROW>"
    cases = {
        "hardware fault": "mm_init(X, X, FOUT); matmul_tiles(X, X, 0, 0, 0); end(FOUT);",
        "trips an assert": f"reduce_init{form}(X, X, FOUT); pack_reconfig_data_format(OUT); end(OUT);",
    }
    bodies = {name: ("load(X, x, 1);", f"begin(X, FOUT); {code}") for name, code in cases.items()}
    bench = Bench(tmp_path, bodies, fp32_dest_acc_en=True)
    for name in cases:
        with ttl.collect_diagnostics() as seen:
            bench.run(name, 1.0)
        assert [(each.severity, name in each.message) for each in seen] == [("warning", True)]


def test_the_packers_mask_for_rows_keeps_the_first_column_of_every_face(tmp_path):
    mask = "reduce_init<PoolType::SUM, ReduceDim::REDUCE_ROW>(X, X, OUT);"
    code = f"begin(X, OUT); copy_tile(X, 0, 0); {mask} end(OUT); reduce_uninit();"
    got = (
        Bench(tmp_path, {"mask": ("load(X, x, 1);", code, "save(OUT, out, 1);")}).run("mask", 1.0).written[1]
    )
    assert list(np.flatnonzero(got[:, :32].sum(0))) == [0, 16]


def test_l1_accumulation_adds_and_an_unwritten_tile_is_nan(bench):
    got = bench.run("l1 accumulation", 3.0).written[1]
    assert (got[:, :32] == 6).all() and np.isnan(got[:, 32:64]).all()


def test_a_local_copy_and_the_object_api(bench):
    written = bench.run("local copy", integers()).written
    assert list(written) == [1]
    np.testing.assert_array_equal(written[1][:, 96:], integers()[:, :32])


# Accessor, reserve, issue and latency. A bf16 tile then takes 73 cycles, and the push 20.
FIRST_BYTE = 30 + 20 + 30 + 500


@pytest.mark.parametrize(
    "name, cycles",
    [
        ("one read", FIRST_BYTE + 69 + 20),
        ("four reads", FIRST_BYTE + 4 * 69 + 20),
        # Each has its own NoC, and one waits for the other's first page at DRAM.
        ("two readers", FIRST_BYTE + 4 * 69 + 7 + 20),
        # Wait, full init, unpack; copy, init, tanh, commit; wait, reserve, pack, release, push.
        ("one section", FIRST_BYTE + 69 + 20 + (20 + 100 + 32) + (8 + 30 + 767 + 20) + (4 * 20 + 32)),
    ],
)
def test_modelled_cycles(bench, name, cycles):
    assert bench.run(name).stats["model_cycles"] == cycles


def test_cores_share_dram_and_counts_are_summed(tmp_path):
    stats = Bench(tmp_path, OTHERS, grid=(8, 8)).run("one section").stats
    assert stats.pop("run_seconds") > 0
    assert stats.pop("model_cycles") == FIRST_BYTE + 63 * 2048 // 288 + 69 + 20 + 152 + 825 + 112
    assert stats.pop("dram_bytes") == 64 * 2048
    assert stats == {"cb_calls": 5 * 64, "noc_barriers": 64, "inits": 2 * 64, "dst_sections": 64}
