"""Matmuls on the cube, alone and beside a vector core. The values are small integers, and so exact."""

import json

import numpy as np
import pytest

import ttl_compiler as ttl
from support import snippets
from support.commands import python_module
from support.running import CASES, assert_same, check, refusal

READER = "for k in range({}): ttl.copy(source[{}], given.reserve()).wait()"
WRITER = "ttl.copy(made.wait(), out[{}]).wait()"


def run(compute, blocks=2, tiles=2, dtype="f32", width=None, lead=(), grid=(1, 1), **options):
    """The kernel gets square blocks from along `source`. Gives the folder, the blocks and the result."""
    shape, side, axes = (*lead, tiles, tiles), 32 * tiles, "".join(f"0:{size}, " for size in lead)
    reader = READER.format(blocks, f"{axes}0:{tiles}, {tiles} * k : {tiles} * k + {tiles}")
    writer = WRITER.format(f"{axes}{tiles} * (8 * y + x) : {tiles} * (8 * y + x + 1), 0:{tiles}")
    text = snippets.source(reader=reader, compute=compute, writer=writer, shape=shape, grid=grid)
    shapes = (*lead, side, width or side * blocks), (*lead, side * grid[0] * grid[1], side)
    source = np.random.default_rng(0).integers(-1, 2, shapes[0]).astype(np.float32)
    kernel = python_module(text, *("x".join(map(str, (*shape, dtype))) for shape in shapes))
    with ttl.collect_diagnostics() as messages:
        compiled = ttl.compile(kernel, "ascendc", **options)
    given = [source[..., k * side : k * side + side] for k in range(blocks)]
    return compiled, given, ttl.run(compiled, {"arg0": source}).outputs["arg1"], messages


def kind(compiled):
    return json.loads(compiled.files["program.json"]).get("kernel_type")


PAIR = "a, b = given.wait(), given.wait()\nmade.reserve().store({})"
EACH = """
    s = t = ttl.block.fill(0.0, shape=(2, 2), dtype=out.dtype)
    for _ in range(3):
        a = given.wait()
        {}
    made.reserve().store(s - t)
"""
CASES_BY_NAME = {
    "both transposed": (
        PAIR.format("ttl.transpose(a) @ ttl.transpose(b)"),
        {},
        "cube",
        lambda a, b: a.T @ b.T,
    ),
    "larger than L0C": (
        PAIR.format("a @ b + b @ a"),
        {"tiles": 9, "dtype": "f16"},
        "cube",
        lambda a, b: a @ b + b @ a,
    ),
    "casts that lose no more than the store": (
        PAIR.format("ttl.math.typecast(ttl.math.typecast(a @ b, 'float32'), out.dtype)"),
        {"dtype": "bf16"},
        "cube",
        lambda a, b: a @ b,
    ),
    "a cast that loses more": (
        PAIR.format("ttl.math.typecast(ttl.math.typecast(a @ b, 'bfloat16'), out.dtype)"),
        {},
        "mix_1_2",
        lambda a, b: a @ b,
    ),
    "a batch": (PAIR.format("a @ b"), {"lead": (2, 3), "tiles": 1}, "cube", lambda a, b: a @ b),
    "rows of over 65,535": (
        PAIR.format("a @ b"),
        {"width": 65_600, "dtype": "bf16"},
        "cube",
        lambda a, b: a @ b,
    ),
    "a chain": (PAIR.format("a @ b @ a @ b"), {}, "mix_1_2", lambda a, b: a @ b @ a @ b),
    "more results than slots": (
        PAIR.format("(a @ b) * (b @ a) - (a @ a) * (b @ b) * a"),
        {},
        "mix_1_2",
        lambda a, b: (a @ b) * (b @ a) - (a @ a) * (b @ b) * a,
    ),
    "large computed operands": (
        PAIR.format("-a @ abs(b) + -b @ a"),
        {"tiles": 5},
        "mix_1_2",
        lambda a, b: -a @ abs(b) - b @ a,
    ),
    "two sums of computed operands": (
        EACH.format("s, t = s + abs(a) @ a, t + a @ -a"),
        {"blocks": 3},
        "mix_1_2",
        lambda *given: sum(abs(a) @ a + a @ a for a in given),
    ),
    "a sum that is read on the way": (
        EACH.format("s = s + a @ a; t = t + s"),
        {"blocks": 3},
        "mix_1_2",
        lambda a, b, c: -2 * a @ a - b @ b,
    ),
    "more cores than the chip": (
        PAIR.format("abs(a) @ b + x"),
        {"grid": (8, 7)},
        "mix_1_2",
        lambda a, b: np.vstack([abs(a) @ b + core % 8 for core in range(56)]),
    ),
}


@pytest.mark.parametrize("name", CASES_BY_NAME)
def test_a_product_is_exact(name):
    compute, options, expected, reference = CASES_BY_NAME[name]
    compiled, given, got, _ = run(compute, **options)
    assert kind(compiled) == expected
    np.testing.assert_array_equal(got, reference(*given))


def test_a_tiny_product_on_many_cores_stays_on_the_vector_unit():
    compute = PAIR.format("abs(a @ b)")
    compiled, (a, b), got, (message,) = run(compute, tiles=1, grid=(8, 6))
    assert kind(compiled) is None
    assert "the cube would be slower" in message.message
    np.testing.assert_array_equal(got[-32:], abs(a @ b))


def test_the_benchmark_needs_no_vector_core():
    compiled = ttl.compile(ttl.load(CASES / "bench/matmul.mlir"), "ascendc")
    assert compiled.summary == "64 cores on 24 cube cores"
    assert ttl.run(compiled).stats["model_cycles"] <= 45_000


def test_f16_tiles_are_refused_for_tensix(tmp_path):
    text = snippets.source(reader=READER.format(1, "0, 0"), writer="given.wait().pop()")
    done = snippets.run(tmp_path, text, "--target=ttmetal", tensors=["32x32xf16"] * 2)
    assert "f16 is not supported for ttmetal" in done.err


ODD = {
    "a carried operand": """
        last, s = given.wait(), ttl.block.fill(0.0, shape=(2, 2), dtype=out.dtype)
        for _ in range(3):
            a = given.wait()
            s = s + last @ a
            last.pop()
            last = a
        made.reserve().store(s)
    """,
    "operands out of order": """
        a, b, c, d = (given.wait() for _ in "abcd")
        made.reserve().store(d @ a + c @ b)
    """,
    "a first step of its own": """
        s = ttl.block.fill(1.0, shape=(2, 2), dtype=out.dtype)
        for k in range(4):
            a = given.wait()
            s = a @ a if k == x else s + a @ a
        made.reserve().store(s)
    """,
    "a power": """
        s = +given.wait()
        for _ in range(3):
            s = ttl.math.sign(s @ given.wait())
            print(s)
        made.reserve().store(s)
    """,
    "steps that differ between cores": """
        with made.reserve() as s:
            for k in range(4):
                a = given.wait()
                if k <= x:
                    s += a @ ttl.transpose(a)
    """,
}


@pytest.mark.parametrize("name", ODD)
def test_any_order_of_blocks_gives_the_interpreters_result(name):
    reader = READER.format(4, "0:2, 2 * k : 2 * k + 2")
    text = snippets.source(
        reader=reader, compute=ODD[name], writer=WRITER.format("0:2, 2 * x : 2 * x + 2"), shape=(2, 2)
    )
    kernel = python_module(text.replace("block_count=3", "block_count=4"), "50x250xf32", "50x192xf32")
    check(kernel, "ascendc", {"arg0": np.random.default_rng(0).integers(-1, 2, (50, 250)) * 1.0}, tolerance=0)


@pytest.mark.parametrize("checks", [False, True])
def test_a_reader_that_looks_at_elements_keeps_its_blocks(checks):
    reader = f"""
        with given.reserve() as a:
            ttl.copy(source[0:2, 0:2], a).wait()
            place = 2 if ttl.raw_element_read(a, 0, 0) > 0 else 0
            if place: ttl.raw_element_write(a, 1, 1, 2.0)
        ttl.copy(source[0:2, {"place : place + 2" if checks else "2:4"}], given.reserve()).wait()
    """
    text = snippets.source(
        reader=reader,
        compute=PAIR.format("a @ b"),
        writer=WRITER.format("0:2, 0:2"),
        shape=(2, 2),
        grid=(1, 1),
    )
    kernel, inputs = python_module(text, "64x128xf32", "64x64xf32"), {"arg0": np.ones((64, 128))}
    with ttl.collect_diagnostics():
        got = ttl.run(ttl.compile(kernel, "ascendc", checks=checks), inputs).outputs["arg1"]
    assert (got[:3, 0] == [64, 65, 64]).all()


def test_ir_that_was_printed_after_the_split_compiles_for_aicore_alone():
    kernel = ttl.load(CASES / "math/attention.mlir")
    split = ttl.parse(ttl.to_text(ttl.run_passes(kernel.clone(), "ttl-auto-sync", "ttl-split-cube")))
    reference = ttl.run(kernel)
    assert_same(ttl.run(ttl.compile(split, "ascendc"), reference.inputs), reference, 5e-2)
    assert "split for another target" in refusal(split, "ttmetal")
    with pytest.raises(ttl.Error, match="split for another target"):
        ttl.run(split)
