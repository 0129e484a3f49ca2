"""Integer tiles, block floats, placement and single elements, on every target that has them."""

import json
import re
from itertools import product

import numpy as np
import pytest

import ttl_compiler as ttl
from support import snippets
from support.cases import rounded
from support.commands import python_module
from support.running import refusal

TARGETS = ["interp", "ttmetal", "ascendc"]
READER = "for i in range(2): ttl.copy(source[0:2, 2 * i : 2 * i + 2], given.reserve()).wait()"
WRITER = "ttl.copy(made.wait(), out[0:2, 0:2]).wait()"


def module(types, compute="", reader=READER, writer=WRITER, shapes=("50x128", "50x64"), **rest):
    source = snippets.source(
        reader=reader, compute=compute, writer=writer, **{"grid": (1, 1), "shape": (2, 2)} | rest
    )
    return python_module(source, *(f"{shape}x{dtype}" for shape, dtype in zip(shapes, types, strict=True)))


def stored(expression):
    return f"a, b = given.wait(), given.wait()\nmade.reserve().store({expression})"


def result(kernel, target, source, **options):
    with ttl.collect_diagnostics() as messages:
        done = ttl.run(
            kernel if target == "interp" else ttl.compile(kernel, target, **options), {"arg0": source}
        )
    assert options or not [str(message) for message in messages if message.severity == "warning"]
    return done.outputs["arg1"]


def noise(low, high, dtype):
    return rounded(np.random.default_rng(0).uniform(low, high, (50, 128)), dtype)


INTEGERS = {
    "i32": (
        stored("ttl.math.max(a * b, -b) - ttl.math.min(abs(a), b * 3) + ttl.math.relu(a) - 7"),
        lambda a, b: np.maximum(a * b, -b) - np.minimum(abs(a), b * 3) + np.maximum(a, 0) - 7,
    ),
    "u32": (
        "a, b, o = given.wait(), given.wait(), made.reserve()\no.store(a * b + 16777217)\n"
        "for _ in range(3): o += b - a",
        lambda a, b: a * b + 16777217 + 3 * (b - a),
    ),
}


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("dtype", INTEGERS)
def test_integers_are_exact_and_wrap_round(dtype, target):
    (compute, reference), least = INTEGERS[dtype], -(2**31) * (dtype == "i32")
    source = noise(least + 1, least + 2**32 - 1, dtype)
    got = result(module([dtype] * 2, compute), target, source)
    np.testing.assert_array_equal(got, reference(source[:, :64], source[:, 64:]), strict=True)


@pytest.mark.parametrize("target", TARGETS)
def test_bytes_are_moved_and_printed_at_a_ragged_edge(target, capfd):
    writer = "block = given.wait(); print(block); ttl.copy(block, out[0:2, 0:2]).wait(); given.wait().pop()"
    source = noise(0, 255, "u8")[:, :121]
    got = result(module(["u8"] * 2, writer=writer, shapes=("50x121", "50x64")), target, source)
    np.testing.assert_array_equal(got, source[:, :64], strict=True)
    assert " ".join(map(str, source[1, :32])) in capfd.readouterr().out


@pytest.mark.parametrize("target", TARGETS[:2])
def test_a_block_float_keeps_seven_bits_of_its_largest_neighbour(target):
    source = noise(-2, 2, "bfp8")
    source[:, ::16] = 0
    source = rounded(source, "bfp8")
    compute = "a, b, o = given.wait(), given.wait(), made.reserve()\no.store(a)\nfor _ in range(4): o += b"
    want = source[:, :64] + 4 * source[:, 64:]
    got = result(module(["bfp8"] * 2, compute), target, source)
    assert np.array_equal(got, rounded(got, "bfp8"))
    np.testing.assert_allclose(got, want, atol=0.2)


@pytest.mark.parametrize(
    ("types", "compute", "target", "message"),
    [
        (
            ["i32"] * 2,
            stored("ttl.math.exp(a)"),
            "ttmetal",
            "ttl.exp is not supported on tiles of i32: only add",
        ),
        (["u32"] * 2, stored("ttl.math.max(a, b)"), "ascendc", "ttl.max is not supported on tiles of u32"),
        (["u16"] * 2, stored("a"), "ttmetal", "only data-movement threads take them"),
        (["u8"] * 2, stored("a + b"), "ttmetal", "ttl.add is not supported on tiles of u8"),
        (["u8"] * 2, stored("ttl.fill(a, 256)"), "ttmetal", "256 is no u8"),
        (["u8"] * 2, "o = made.reserve()\no += given.wait()", "ascendc", "a store cannot add to tiles of u8"),
        (["f32", "i32"], stored("a"), "ttmetal", "a block of f32 becomes one of i32 only by ttl.typecast"),
        (["u32", "f32"], stored("ttl.typecast(a, out.dtype)"), "ascendc", "ttl.typecast is not supported"),
        (["i32"] * 2, stored("a + 0.5"), "ttmetal", "0.5 is no i32"),
        (["bfp8"] * 2, stored("a + b"), "ascendc", "bfp8 is not supported for ascendc: use bf16"),
    ],
)
def test_what_a_format_lacks_is_an_error_at_its_line(tmp_path, types, compute, target, message):
    text = snippets.source(reader=READER, compute=compute, writer=WRITER, grid=(1, 1), shape=(2, 2))
    tensors = [f"64x128x{dtype}" for dtype in types]
    done = snippets.run(tmp_path, text, "--target", target, tensors=tensors)
    assert re.search(rf"kernel.py:\d+:\d+: error: .*{re.escape(message)}", done.err), done.err


def test_padding_that_would_share_an_exponent_warns():
    with ttl.collect_diagnostics() as messages:
        ttl.compile(module(["bfp8"] * 2, stored("b + 100"), shapes=("64x120", "64x56")), "ttmetal")
    assert any("shared exponents" in message.message for message in messages)


@pytest.mark.parametrize("place", ["l1", "height_sharded", "width_sharded", "block_sharded"])
def test_a_tensor_in_l1_takes_room_from_buffers_and_none_of_dram(place):
    kernel = module([f"f32:{place}"] * 2, stored("a + b"), shapes=("64x128", "64x64"))
    compiled = ttl.compile(kernel, "ttmetal")
    manifest = json.loads(compiled.files["program.json"])
    assert (manifest["format"], manifest["tensors"][0]["memory"]) == (2, place)
    assert ttl.run(compiled).stats["dram_bytes"] == 0
    large = module(
        [f"f32:{place}", "f32"],
        stored("a + b"),
        shapes=("4608x4864" if place == "l1" else "576x608", "64x64"),
    )
    assert "beside the tensors in L1" in refusal(large)


SEARCH = """
    with given.wait() as block, made.reserve() as found:
        best, place = -9.0, 0
        for column in range(64):
            value = ttl.raw_element_read(block, 40, column)
            if value > best:
                best, place = value, column
        ttl.copy(source[0:2, 0:2], found).wait()
        ttl.raw_element_write(found, 33, {}, best * 2)
    ttl.copy(made.wait(), out[0:2, 0:2]).wait()
    given.wait().pop()
"""


@pytest.mark.parametrize(
    ("dtype", "target"), [*product(["bf16", "f32"], TARGETS), ("f16", "interp"), ("f16", "ascendc")]
)
def test_an_element_that_the_data_chooses_is_checked_at_run_time(dtype, target):
    source = noise(-2, 2, dtype)
    source[40, 35] = 3
    want = source[:, :64].copy()
    want[33, 35] = 6
    kernel = module([dtype] * 2, writer=SEARCH.format("place"))
    np.testing.assert_array_equal(result(kernel, target, source, checks=True), want)
    if dtype == "f32":
        with pytest.raises(ttl.Error, match=r"out of bounds|stopped itself"):
            result(module([dtype] * 2, writer=SEARCH.format("place + 29")), target, source, checks=True)


def test_an_element_outside_its_block_is_refused():
    assert "index 64 is out of bounds: axis 1 has 64" in refusal(
        module(["f32"] * 2, writer=SEARCH.format(64))
    )
    assert "that this element lies in its block" in refusal(
        module(["f32"] * 2, writer=SEARCH.format("place"))
    )
