"""Matmuls on the cube, alone and beside a vector core. The values are small integers, and so exact."""

import json

import numpy as np
import pytest

import ttl_compiler as ttl
from support import snippets
from support.commands import python_module
from support.running import CASES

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
    "a batch": (PAIR.format("a @ b"), {"lead": (2, 3), "tiles": 1}, "cube", lambda a, b: a @ b),
    "rows of over 65,535": (
        PAIR.format("a @ b"),
        {"width": 65_600, "dtype": "bf16"},
        "cube",
        lambda a, b: a @ b,
    ),
    "a chain": (PAIR.format("a @ b @ a @ b"), {}, "mix_1_1", lambda a, b: a @ b @ a @ b),
    "more results than slots": (
        PAIR.format("(a @ b) * (b @ a) - (a @ a) * (b @ b) * a"),
        {},
        "mix_1_1",
        lambda a, b: (a @ b) * (b @ a) - (a @ a) * (b @ b) * a,
    ),
    "large computed operands": (
        PAIR.format("-a @ abs(b) + -b @ a"),
        {"tiles": 5},
        "mix_1_1",
        lambda a, b: -a @ abs(b) - b @ a,
    ),
    "two sums of computed operands": (
        EACH.format("s, t = s + abs(a) @ a, t + a @ -a"),
        {"blocks": 3},
        "mix_1_1",
        lambda *given: sum(abs(a) @ a + a @ a for a in given),
    ),
    "a sum that is read on the way": (
        EACH.format("s = s + a @ a; t = t + s"),
        {"blocks": 3},
        "mix_1_1",
        lambda a, b, c: -2 * a @ a - b @ b,
    ),
    "more cores than the chip": (
        PAIR.format("abs(a) @ b + x"),
        {"grid": (8, 7)},
        "mix_1_1",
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
