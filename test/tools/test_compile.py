"""ttl-compile writes a whole folder or nothing, and keeps what is not its own."""

import json
import os
import signal
import subprocess
import sys

import pytest

from support.commands import GATED, SWAP, call, contents, failure, output
from support.running import CASES


def compile_to(folder, source=SWAP, target="ttmetal", *options):
    output("ttl-compile", source, "--target", target, "-o", folder, *options)
    return contents(folder)


def refusal(folder, source=SWAP, target="ttmetal"):
    return failure("ttl-compile", source, "--target", target, "-o", folder)


@pytest.mark.parametrize("target", ["ttmetal", "ascendc"])
def test_program_json_lists_the_folder(tmp_path, target):
    files = compile_to(tmp_path / "new" / "deep", GATED, target)
    program = json.loads(files.pop("program.json"))
    assert (program["format"], program["target"], program["files"]) == (1, target, sorted(files))
    assert files["source.mlir"] == GATED.read_bytes()


def test_options_reach_the_folder(tmp_path):
    options = ["--chip", "910b3", "--cores", 8, "--ub-blocks", 12, "--length", 1999]
    program = json.loads(compile_to(tmp_path, GATED, "ascendc", *options)["program.json"])
    tiling = program["tiling"]
    assert program["chip"] == "Ascend910B3"
    assert (tiling["totalLength"], tiling["blockDim"], tiling["formerTileLength"]) == (1999, 8, 96)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--chip", "Ascend910B1"], "there is no ttmetal chip 'Ascend910B1': the chips are wormhole"),
        (["--cores", "0"], "cores is 0, but must be at least 1"),
        (["--ub-blocks", "-1"], "ub-blocks is -1, but must be at least 1"),
        (["--length", "-1"], "argument --length: -1 is negative"),
        (["--length", "long"], "invalid count value"),
        (["-O2"], "invalid choice"),
        (["-o", ""], "the name of the folder is empty"),
    ],
)
def test_a_wrong_call_has_status_2(tmp_path, monkeypatch, options, message):
    monkeypatch.chdir(tmp_path)
    assert message in failure("ttl-compile", GATED, "--target", "ttmetal", "-o", "out", *options, status=2)
    assert not list(tmp_path.iterdir())


def test_a_kernel_of_threads_has_its_own_grid(tmp_path):
    messages = failure("ttl-compile", SWAP, "--target", "ttmetal", "-o", tmp_path, "--cores", 2)
    assert "cores, ub-blocks and length are for functions over tensors" in messages


def test_a_failed_compile_changes_nothing(tmp_path):
    earlier = compile_to(tmp_path)
    for folder in (tmp_path, tmp_path / "new"):
        assert "deadlock" in refusal(folder, CASES / "reject" / "crossed_order.mlir")
    assert contents(tmp_path) == earlier
    assert not (tmp_path / "new").exists()


def test_a_second_compile_removes_only_the_files_of_the_first(tmp_path):
    folder = tmp_path / "out"
    compile_to(folder, GATED, "ascendc")
    (folder / "notes.txt").write_text("mine")
    assert compile_to(folder) == compile_to(tmp_path / "fresh") | {"notes.txt": b"mine"}
    assert not (folder / "operator").exists()


def test_a_file_of_the_users_is_not_overwritten(tmp_path):
    (tmp_path / "compute.cpp").write_text("mine")
    assert "compute.cpp:1:1: error: no earlier compile wrote this, so it is kept" in refusal(tmp_path)
    assert contents(tmp_path) == {"compute.cpp": b"mine"}


def test_the_folder_cannot_be_a_file(tmp_path):
    (tmp_path / "out").write_text("mine")
    assert "cannot write the folder" in refusal(tmp_path / "out")
    assert contents(tmp_path) == {"out": b"mine"}


def test_links_and_listed_names_do_not_lead_out_of_the_folder(tmp_path):
    folder, outside = tmp_path / "out", tmp_path / "outside"
    program = json.loads(compile_to(folder)["program.json"])
    outside.mkdir()
    (outside / "keep").write_text("mine")
    program["files"] += ["../outside/keep", str(outside / "keep"), "operator/keep"]
    (folder / "program.json").write_text(json.dumps(program))
    (folder / "operator").symlink_to(outside)
    (folder / "reader.cpp").unlink()
    (folder / "reader.cpp").symlink_to(outside / "keep")
    assert "would be written outside the output folder" in refusal(folder, GATED, "ascendc")
    compile_to(folder)
    assert contents(outside) == {"keep": b"mine"}


@pytest.mark.parametrize("problem", [OSError(28, "No space left on device"), KeyboardInterrupt()])
def test_a_stop_while_writing_leaves_the_earlier_folder(tmp_path, monkeypatch, problem):
    earlier = compile_to(tmp_path)
    before = sorted(tmp_path.rglob("*"))
    write = type(tmp_path).write_bytes

    def write_some(path, data):
        if data.startswith(b'{\n  "format"'):
            raise problem
        return write(path, data)

    monkeypatch.setattr(type(tmp_path), "write_bytes", write_some)
    for folder in (tmp_path, tmp_path / "new"):
        assert call("ttl-compile", GATED, "--target", "ascendc", "-o", folder).status in (1, 130)
    assert (contents(tmp_path), sorted(tmp_path.rglob("*"))) == (earlier, before)


def test_ctrl_c_waits_until_every_file_is_in_place(tmp_path, monkeypatch):
    wanted = compile_to(tmp_path / "whole", GATED)
    compile_to(tmp_path / "out")
    replace = os.replace
    monkeypatch.setattr(os, "replace", lambda *paths: (replace(*paths), signal.raise_signal(signal.SIGINT)))
    assert call("ttl-compile", GATED, "--target", "ttmetal", "-o", tmp_path / "out").status == 130
    assert contents(tmp_path / "out") == wanted


@pytest.mark.parametrize("target", ["ttmetal", "ascendc"])
def test_compiling_does_not_wait_for_numpy_or_linalg(target, tmp_path):
    """Only the values of the folder's test need NumPy, and they come last."""
    code = "import sys; from ttl_compiler.tools.compile import main; main(); print(*sys.modules)"
    command = [sys.executable, "-c", code, CASES / "math/softmax.mlir", "--target", target, "-o", tmp_path]
    loaded = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    assert "ttl_compiler.driver.compile" in loaded and "xdsl.dialects.linalg" not in loaded
    assert loaded.index("numpy") > loaded.index(f"ttl_compiler.targets.{target}.emitter")
