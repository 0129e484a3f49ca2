"""The sizes that users bring, for `make test-large`. They take minutes and up to 5 GB, and need Linux."""

import os
import subprocess
import sysconfig
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

from support.commands import GATED, output
from support.running import ROOT
from ttl_compiler.driver.folder import load_folder

TARGETS = ["ttmetal", "ascendc"]
ELEMENTS = 40_960_000
IN_PLACE = """import ttl

@ttl.operation(grid=(1, 8))
def double(x):
    given, made = (ttl.make_dataflow_buffer_like(x, shape=(1, 4)) for _ in "12")
    rows, columns = (-(-size // 32) for size in x.shape)

    @ttl.datamovement()
    def reader():
        for row in range(ttl.node(dims=1), rows, 8):
            for at in range(0, columns, 4):
                ttl.copy(x[row, at : at + 4], given.reserve())

    @ttl.compute()
    def compute():
        for _ in range(ttl.node(dims=1), rows, 8):
            for _ in range(0, columns, 4):
                block = given.wait()
                made.reserve().store(block + block)

    @ttl.datamovement()
    def writer():
        for row in range(ttl.node(dims=1), rows, 8):
            for at in range(0, columns, 4):
                ttl.copy(made.wait(), x[row, at : at + 4])
"""
LAST_COLUMN = """import ttl

@ttl.operation(grid=(1, 1))
def last_column(x, out):
    blocks = ttl.make_dataflow_buffer_like(x, shape=(1, 1))
    rows, columns = (size // 32 for size in x.shape)

    @ttl.datamovement()
    def reader():
        for row in range(rows):
            ttl.copy(x[row, columns - 1], blocks.reserve())

    @ttl.compute()
    def compute():
        pass

    @ttl.datamovement()
    def writer():
        for row in range(rows):
            ttl.copy(blocks.wait(), out[row, 0])
"""


def tree(process):
    children = Path(f"/proc/{process}/task").glob("*/children")
    return [
        process,
        *(each for file in children for child in file.read_text().split() for each in tree(child)),
    ]


def memory(root):
    """What a process and those under it have resident, with all that they share, mapped or not."""
    total, shared = 0, {}
    for process in tree(root):
        status = dict(line.split(":", 1) for line in Path(f"/proc/{process}/status").read_text().splitlines())
        total += sum(int(status.get(kind, "0").split()[0]) << 10 for kind in ("RssAnon", "RssFile"))
        files = (file for file in Path(f"/proc/{process}/fd").iterdir() if "memfd:" in os.readlink(file))
        shared |= {each.st_ino: 512 * each.st_blocks for each in map(os.stat, files)}
    return total + sum(shared.values())


def check_within_bound(folder, target, elements, shapes, *arguments):
    noise = np.random.default_rng(0)
    np.savez(folder / "in.npz", **{f"arg{n}": noise.random(shape, "f4") for n, shape in enumerate(shapes)})
    options = ["--target", target, "--check", "--inputs", folder / "in.npz", "-o", folder / "out.npz"]
    command = [Path(sysconfig.get_path("scripts"), "ttl-run"), *arguments, *options]
    peak, start = 0, time.monotonic()
    with subprocess.Popen(command) as process:
        while process.poll() is None:
            with suppress(OSError):
                peak = max(peak, memory(process.pid))
            time.sleep(0.01)
    for file in folder.glob("*.npz"):
        file.unlink()
    print(f"{4 * elements / 1e6:.0f} MB of tensors: {peak / 1e6:.0f} MB, {time.monotonic() - start:.0f} s")
    assert process.returncode == 0
    assert 4 * elements < peak <= 3 * 4 * elements + 200e6


@pytest.mark.parametrize("target", TARGETS)
def test_memory_of_an_elementwise_function(tmp_path, target):
    check_within_bound(tmp_path, target, 3 * ELEMENTS, [ELEMENTS] * 2, GATED)


@pytest.mark.parametrize("target", TARGETS)
def test_memory_of_a_kernel_that_updates_a_ragged_tensor(tmp_path, target):
    (kernel := tmp_path / "double.py").write_text(IN_PLACE)
    check_within_bound(tmp_path, target, 6399**2, [(6399, 6399)], kernel, "--tensor", "6399x6399xf32")


@pytest.mark.parametrize("target", TARGETS)
def test_memory_of_a_tensor_program(tmp_path, target):
    shape = ELEMENTS // 1000, 1000
    check_within_bound(tmp_path, target, 2 * ELEMENTS, [shape], ROOT / "test/driver/Inputs/softmax.mlir")


@pytest.mark.parametrize("target", TARGETS)
def test_offsets_of_nearly_4_gib(tmp_path, target):
    (kernel := tmp_path / "last_column.py").write_text(LAST_COLUMN)
    tensors = "--tensor", "32704x32768xf32", "--tensor", "32704x32xf32"
    output("ttl-compile", kernel, *tensors, "--target", target, "-o", tmp_path / "built")
    x, column = np.zeros((32704, 32768), "f4"), np.arange(32704 * 32, dtype="f4").reshape(-1, 32)
    x[:, -32:] = column
    written = load_folder(tmp_path / "built").run([x, np.zeros_like(column)], None).written
    np.testing.assert_array_equal(written[1], column)
