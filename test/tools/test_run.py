"""ttl-run on files and on folders."""

import json

import pytest

from support.commands import GATED, SWAP, failure, output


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
