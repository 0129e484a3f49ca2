"""Each piece of advice is followed, and must give the same values in fewer cycles."""

import json
import re
import tempfile
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

import ttl_compiler as ttl
from support.commands import GATED, output, tensor_flags
from support.running import CASES
from ttl_compiler.profile.advice import read_outline

on_both = pytest.mark.parametrize("target", ["ttmetal", "ascendc"])

LINEAR = """
import ttl

@ttl.operation(grid="full")
def linear(x, w, out):
    side = 1
    out_buf = ttl.make_dataflow_buffer_like(out, shape=(side, side))
    x_buf = ttl.make_dataflow_buffer_like(x, shape=(side, 4))
    w_buf = ttl.make_dataflow_buffer_like(w, shape=(4, side))
    count = 16 // side

    def own():
        return range(ttl.node(dims=2)[0], count * count, ttl.grid_size(dims=2)[0])

    @ttl.datamovement()
    def reader():
        for n in own():
            i, j = n // count * side, n % count * side
            ttl.copy(x[i : i + side, 0:4], x_buf.reserve())
            ttl.copy(w[0:4, j : j + side], w_buf.reserve())

    @ttl.compute()
    def compute():
        for _ in own():
            out_buf.reserve().store(x_buf.wait() @ w_buf.wait())

    @ttl.datamovement()
    def writer():
        for n in own():
            i, j = n // count * side, n % count * side
            ttl.copy(out_buf.wait(), out[i : i + side, j : j + side])
"""
SHARED_OUT = LINEAR.replace("dims=2)[0]", "dims=1)")
FACTORS = "512x128xbf16", "128x512xbf16", "512x512xbf16"

SCALE = """
import ttl

@ttl.operation(grid=(1, 1))
def scale(x, w, out):
    width = 8
    rows, columns = x.shape[0] // 32, x.shape[1] // 32 // width
    x_buf = ttl.make_dataflow_buffer_like(x, shape=(1, width))
    w_buf = ttl.make_dataflow_buffer_like(w, shape=(1, width))
    out_buf = ttl.make_dataflow_buffer_like(out, shape=(1, width))
    nets = []

    def own():
        return range(ttl.node(dims=1), rows, ttl.grid_size(dims=1))

    @ttl.datamovement()
    def reader():
        for i in own():
            for j in range(columns):
                ttl.copy(w[0, j * width : (j + 1) * width], w_buf.reserve()).wait()
                ttl.copy(x[i, j * width : (j + 1) * width], x_buf.reserve()).wait()

    @ttl.compute()
    def compute():
        for i in own():
            for j in range(columns):
                factor = w_buf.wait()
                out_buf.reserve().store(x_buf.wait() * ttl.block.broadcast(factor, [0], factor.shape))

    @ttl.datamovement()
    def writer():
        for i in own():
            for j in range(columns):
                ttl.copy(out_buf.wait(), out[i, j * width : (j + 1) * width]).wait()
"""
SUM_OF_ALL = """
func.func @total(%x: tensor<1024x1024xf32>) -> tensor<f32> {
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty() : tensor<f32>
  %start = linalg.fill ins(%zero : f32) outs(%empty : tensor<f32>) -> tensor<f32>
  %sum = linalg.generic {
    indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> ()>],
    iterator_types = ["reduction", "reduction"]
  } ins(%x : tensor<1024x1024xf32>) outs(%start : tensor<f32>) {
  ^bb0(%element: f32, %before: f32):
    %after = arith.addf %element, %before : f32
    linalg.yield %after : f32
  } -> tensor<f32>
  return %sum : tensor<f32>
}
"""
READ_W = "ttl.copy(w[0, j * width : (j + 1) * width], w_buf.reserve()).wait()"


def edited(source, *pairs):
    for old, new in zip(pairs[::2], pairs[1::2], strict=True):
        assert old in source
        source = source.replace(old, new)
    return source


def on_grid(source, grid):
    return edited(source, "grid=(1, 1)", f"grid={grid!r}")


def by_columns(source):
    """Each core takes columns, and reads its part of `w` once."""
    return edited(
        source,
        *("dims=1), rows,", "dims=1), columns,"),
        *("for i in own():\n            for j in range(columns):", "for j in own():\n            ROWS"),
        *(f"ROWS\n                {READ_W}", f"{READ_W}\n            ROWS"),
        *("ROWS\n                factor = w_buf.wait()", "factor = w_buf.wait()\n            ROWS"),
        *("ROWS", "for i in range(rows):"),
    )


def scaled(rows, columns, dtype="bf16"):
    return tuple(f"{32 * height}x{32 * columns}x{dtype}" for height in (rows, 1, rows))


SPREAD = on_grid(SCALE, (8, 6))
NARROW = edited(SPREAD, "width = 8", "width = 4")
SMALL, WIDE = scaled(48, 8), scaled(48, 192)


class Seen(NamedTuple):
    source: str
    result: np.ndarray
    report: str

    @property
    def cycles(self):
        return int(self.report.split()[0].replace(",", ""))

    @property
    def advice(self):
        return {text: self.source.split("\n")[int(line) - 1] for line, text in advice_in(self.report)}

    def line_of(self, pattern):
        (line,) = [line for text, line in self.advice.items() if re.search(pattern, text)] or [self.report]
        return line


def advice_in(report):
    return re.findall(r"(?m)^\S+:(\d+): (.*)", report.replace("\n  ", " "))


def compiled(module, target, **options):
    with ttl.collect_diagnostics():
        return ttl.compile(module, target, **options)


@cache
def seen(source, target, tensors):
    with tempfile.TemporaryDirectory() as folder:
        file, out = Path(folder, "kernel.py"), Path(folder, "out.npz")
        file.write_text(source)
        report = output("ttl-run", file, *tensor_flags(tensors), "--target", target, "--profile", "-o", out)
        with np.load(out) as arrays:
            return Seen(source, arrays["arg2"], report)


def gain(before, after):
    assert np.allclose(before.result, after.result, rtol=0.02, atol=0.02)
    return before.cycles / after.cycles


@on_both
def test_cores_that_do_the_same_work_are_told_to_share_it(target):
    before, after = (seen(source, target, FACTORS) for source in (LINEAR, SHARED_OUT))
    times = 8 if target == "ttmetal" else 6
    assert "ttl.node" in before.line_of(f"each other's work.* {times} times.*ttl.node.dims=1")
    assert "each other's work" not in after.report
    assert gain(before, after) > 2
    assert all(f" {512 * 128 * 512:,} multiply-adds" in each.report for each in (before, after))


@on_both
def test_a_product_that_reads_its_operands_often_gets_larger_blocks(target):
    source, factors = SHARED_OUT, FACTORS
    if target == "ascendc":  # The cube is through a shallow product too soon for any advice.
        source, factors = source.replace("4", "64"), ("512x2048xbf16", "2048x512xbf16", FACTORS[2])
    before = seen(source, target, factors)
    after = seen(edited(source, "side = 1", "side = 2"), target, factors)
    assert "out_buf = " in before.line_of("is read 16 times over. Give buffer out_buf blocks of 2x2 tiles")
    assert ("DRAM is saturated" in before.report) == (target == "ttmetal")
    assert gain(before, after) > 1.3


@on_both
def test_small_blocks_are_told_to_grow(target):
    before, after = (seen(s, target, SMALL) for s in (edited(SCALE, "width = 8", "width = 1"), SCALE))
    assert "_buf = " in before.line_of("blocks are too small: a core moves 384 of 1 tile each.* 4 to 8 tiles")
    assert "too small" not in after.report
    assert gain(before, after) > 1.4


@on_both
def test_a_block_that_is_read_again_is_kept(target):
    before, after = (seen(source, target, SMALL) for source in (SCALE, by_columns(SCALE)))
    assert READ_W in before.line_of("tensor w is read 48 times over. Copy each block once.* 16 KiB")
    assert "times over" not in after.report
    assert gain(before, after) > 1.15


@on_both
def test_a_small_grid_is_told_to_grow(target):
    before, after = (seen(source, target, SMALL) for source in (SCALE, SPREAD))
    assert "grid=" in before.line_of("cores idle: the kernel runs on 1 of (64|48). Use a grid of up to 48")
    assert not after.advice
    assert gain(before, after) > 5


@on_both
def test_uneven_work_is_told_to_be_shared_evenly(target):
    uneven = edited(SPREAD, "rows, ttl.grid_size(dims=1))", "rows if ttl.node(dims=1) < 4 else 0, 4)")
    before, after = (seen(source, target, SMALL) for source in (uneven, SPREAD))
    assert "out[i" in before.line_of("cores idle: the busiest writes (16|12) times its share")
    assert gain(before, after) > 2


@on_both
def test_cores_that_saturate_the_memory_with_the_same_reads_take_other_blocks(target):
    before, after = (seen(source, target, WIDE) for source in (NARROW, by_columns(NARROW)))
    assert re.search(r"(DRAM|GM) is saturated, at \d+% of its rate: it moves 1.5 times", before.report)
    assert READ_W in before.line_of("each other's reads: tensor w is read 48 times over.*hare out the work")
    assert gain(before, after) > 1.2
    assert not after.advice
    rate, needed = 288 if target == "ttmetal" else 1.6e12 / 1850e6, (48 + 1 + 48) * 192 * 2048
    for each in (before, after):
        share, least = f"{needed / rate / each.cycles:.0%}", f"{needed / rate:,.0f}"
        assert (
            f"Roofline: {share} reached. The chip needs {least} cycles to move {needed:,} bytes"
            in each.report
        )


def test_cores_that_saturate_dram_with_the_same_reads_use_a_pipe():
    piped = edited(
        NARROW,
        *("nets = []", "net = ttl.PipeNet([ttl.Pipe(src=(0, y), dst=(slice(1, 8), y)) for y in range(6)])"),
        READ_W,
        """block = w_buf.reserve()
                if net.is_src():
                    ttl.copy(w[0, j * width : (j + 1) * width], block).wait()
                net.if_src(lambda pipe: ttl.copy(block, pipe).wait())
                net.if_dst(lambda pipe: ttl.copy(pipe, block).wait())""",
    )
    before, after = (seen(source, "ttmetal", WIDE) for source in (NARROW, piped))
    assert READ_W in before.line_of("each other's reads.*through a pipe")
    assert gain(before, after) > 1.1


def test_a_grid_that_takes_turns_is_told_to_fit_the_chip():
    slow = edited(SCALE, "x_buf.wait() *", "ttl.math.tanh(x_buf.wait()) *")
    before, after = (seen(on_grid(slow, grid), "ascendc", scaled(96, 8)) for grid in ((7, 7), (8, 6)))
    assert "grid=" in before.line_of("a grid of 49 takes 2 turns on the chip's 48. Use a grid of 48")
    assert gain(before, after) > 1.3


def test_a_saturated_memory_moves_a_narrower_type_faster():
    before, after = (seen(by_columns(NARROW), "ascendc", scaled(48, 192, dtype)) for dtype in ("f32", "bf16"))
    assert "only fewer bytes would help, from a narrower type" in before.report
    assert gain(before, after) > 1.5


def report_of(kernel):
    return ttl.run(kernel, profile=True).profile.report()


def test_a_product_with_blocks_as_large_as_the_cube_s_gets_no_advice():
    report = report_of(compiled(ttl.load(CASES / "bench/matmul.mlir"), "ascendc"))
    assert "Roofline: " in report
    assert not advice_in(report)


@on_both
def test_blocks_that_the_compiler_chose_get_no_advice(target):
    report = report_of(compiled(ttl.load(GATED), target, cores=1, length=1 << 18))
    assert re.search(r"Roofline: \d+\.?\d?% reached.*\n$", report)


@pytest.mark.parametrize(
    "outline", [3, ["", [], [[0]]], ["", [], [[2, 1, "", "", "", "", 1, 1, 0, 0]]], ["", [], [[1e999] * 10]]]
)
def test_a_damaged_outline_costs_only_the_advice(tmp_path, outline):
    (tmp_path / "lines.json").write_text(json.dumps({"outline": outline}))
    assert read_outline(tmp_path) is None


def test_cpp_that_no_compile_wrote_gets_advice_at_its_own_lines(tmp_path):
    (tmp_path / "kernel.py").write_text(SCALE)
    output(
        "ttl-compile", tmp_path / "kernel.py", *tensor_flags(SMALL), "--target=ttmetal", "-o", tmp_path / "k"
    )
    for name in ("source.mlir", "lines.json"):
        (tmp_path / "k" / name).unlink()
    report = report_of(tmp_path / "k")
    assert "program.json: cores idle" in report
    line = int(re.search(r"reader.cpp:(\d+): a core reads the same blocks again: arg1", report)[1])
    assert "noc_async_read" in (tmp_path / "k/reader.cpp").read_text().split("\n")[line - 1]


@on_both
def test_the_roofline_of_several_launches_leaves_out_their_workspace(target):
    result = ttl.run(compiled(ttl.parse(SUM_OF_ALL), target), profile=True)
    report = result.profile.report()
    needed = 4 * 1024 * 1024 + (4096 if target == "ttmetal" else 4)
    assert result.stats["launches"] > 1
    assert result.stats["dram_bytes"] > needed
    assert re.search(f"Roofline of all launches: .* to move {needed:,} bytes of \\w+\\.\n$", report)
