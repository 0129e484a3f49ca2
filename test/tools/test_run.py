"""ttl-run on files and on folders."""

import json
import os
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import ttl_compiler as ttl
from support.builder import Kernel
from support.commands import GATED, SWAP, contents, failure, output
from ttl_compiler.driver.compare import compare
from ttl_compiler.driver.folder import has_fast_math


@pytest.fixture
def folder(tmp_path):
    output("ttl-compile", SWAP, "--target", "ttmetal", "-o", tmp_path / "swap")
    return tmp_path / "swap"


def test_noise_is_seeded_and_every_engine_prints_the_same_values(folder):
    printed = output("ttl-run", SWAP)
    assert printed.startswith("arg1: 32x256: ")
    assert output("ttl-run", folder) == output("ttl-run", folder, "--target", "interp") == printed


def test_stats_count_the_calls(folder, tmp_path):
    output("ttl-run", folder, "--stats", tmp_path / "stats.json")
    stats = json.loads((tmp_path / "stats.json").read_text())
    assert stats["dst_sections"] == 8
    assert all(stats[key] > 0 for key in ("run_seconds", "cb_calls", "noc_barriers", "inits", "model_cycles"))


def test_check_finds_a_wrong_kernel(folder):
    kernel = folder / "compute.cpp"
    kernel.write_text(kernel.read_text().replace("copy_tile(x_buf, 1,", "copy_tile(x_buf, 0,"))
    assert "arg1 differs from the interpreter's in" in failure("ttl-run", folder, "--check")


def test_check_needs_something_to_compare(folder):
    assert "give --target to check compiled code" in output("ttl-run", SWAP, "--check")
    (folder / "source.mlir").unlink()
    assert "the folder has no source.mlir" in failure("ttl-run", folder, "--check")


@pytest.mark.parametrize(
    ("options", "message"),
    [(["--target", "ascendc"], "was compiled for ttmetal, not ascendc"), (["-O0"], "compiled already")],
)
def test_a_folder_takes_no_options_for_compiling(folder, options, message):
    assert message in failure("ttl-run", folder, *options, status=2)


def test_a_folder_remembers_the_length_of_its_tiling(tmp_path):
    output("ttl-compile", GATED, "--target", "ascendc", "--length", 77, "-o", tmp_path)
    assert "77 elements" in output("ttl-run", tmp_path, "--check")


def test_a_negative_length_is_a_wrong_call():
    assert "-1 is negative" in failure("ttl-run", GATED, "--length", -1, status=2)


@pytest.mark.parametrize("flag", ["-o", "--stats", "--trace", "--timeline"])
def test_no_output_replaces_the_kernel_under_any_name(flag, folder, tmp_path):
    kernel = shutil.copy(SWAP, tmp_path / "k.mlir")
    (tmp_path / "soft").symlink_to(kernel)
    (tmp_path / "hard").hardlink_to(kernel)
    (tmp_path / "there").symlink_to(folder)
    before = contents(tmp_path)
    for name in ("k.mlir", "soft", "hard", "swap/../k.mlir", "missing/../k.mlir"):
        said = failure("ttl-run", kernel, "--target", "ttmetal", flag, tmp_path / name, status=2)
        assert f"{flag} {tmp_path / name} would overwrite the kernel" in said
    for name in ("program.json", "compute.cpp", "source.mlir", "launch.py"):
        assert f"the folder's {name}" in failure("ttl-run", folder, flag, tmp_path / "there" / name, status=2)
    assert contents(tmp_path) == before


def test_no_output_replaces_another(folder, tmp_path):
    (tmp_path / "link").symlink_to("new")
    said = failure("ttl-run", SWAP, "-o", tmp_path / "new", "--stats", tmp_path / "link", status=2)
    assert "would overwrite the output of -o" in said
    assert not (tmp_path / "new").exists()
    output("ttl-run", SWAP, "-o", os.devnull, "--stats", os.devnull)
    for _ in range(2):
        output("ttl-run", folder, "--target", "interp", "-o", folder / "out.npz")


def test_the_inputs_are_replaced_only_by_their_own_next_state(tmp_path):
    arrays, x = tmp_path / "in.npz", np.ones((32, 256), np.float32)
    np.savez(arrays, arg0=x)
    assert "the inputs, and lose arg0" in failure("ttl-run", SWAP, "--inputs", arrays, "-o", arrays, status=2)
    assert "overwrite the inputs" in failure("ttl-run", SWAP, "--inputs", arrays, "--stats", arrays, status=2)
    k = Kernel()
    block, tensor, r = k.buffer(), k.tensor(x.shape), k.reader
    r.read(tensor, [0, 0], r.reserve(block))
    r.write(r.wait(block), tensor, [0, 1])
    x[:, :32] = 2
    np.savez(arrays, arg0=x)
    output("ttl-run", "-", "--inputs", arrays, "-o", arrays, stdin=k.text())
    assert np.load(arrays)["arg0"][0, ::32].tolist() == [2, 2, 1, 1, 1, 1, 1, 1]


@pytest.mark.parametrize(
    ("case", "target", "fast_math", "tolerance"),
    [
        ("transpose", "ttmetal", False, "0.0002"),
        ("transpose", "ttmetal", True, "0.01"),
        ("matmul", "ttmetal", False, "0.01"),
        ("matmul", "ascendc", False, "0.0002"),
    ],
)
def test_f32_is_checked_loosely_only_where_it_is_known_to_lose_bits(case, target, fast_math, tolerance):
    k = Kernel()
    x, out, c = k.buffer(dtype="f32"), k.buffer(dtype="f32"), k.compute
    k.feed(x, blocks=1)
    k.drain(out, blocks=1)
    block = c.wait(x)
    c.store(c.matmul(block, block) if case == "matmul" else c.transpose(block), c.reserve(out))
    module = ttl.parse(k.text())
    result = ttl.run(module)
    with pytest.raises(ttl.RunError, match=rf"tolerance {tolerance}\)"):
        compare(module, replace(result, outputs={}), target, fast_math=fast_math)


def test_a_folder_is_checked_by_the_accuracy_that_it_was_compiled_for(tmp_path):
    for options in ([], ["--fast-math"]):
        output("ttl-compile", GATED, "--target", "ttmetal", *options, "-o", tmp_path)
        assert has_fast_math(tmp_path) == bool(options)
    assert has_fast_math(Path(__file__).parent / "Inputs/format1/gated-ttmetal")
