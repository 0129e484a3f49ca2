"""Whole scripts under `ttl-run`, and what reaches a compiled folder from Python."""

import json
import re
import sys
from xml.etree import ElementTree

import pytest

from support import snippets
from support.commands import call, contents

COPY = {
    "reader": "ttl.copy(source[0, x], given.reserve())",
    "compute": "made.reserve().store(given.wait() + 1)",
    "writer": "ttl.copy(made.wait(), out[0, x])",
}
KERNEL = snippets.source(top="import sys, ttnn, numpy as np", **COPY)
HOST = """
device = ttnn.open_device(device_id=0)
tiled = dict(dtype=ttnn.float32, layout=ttnn.TILE_LAYOUT, device=device)
a, b = ttnn.from_torch(np.full((32, 96), 2.0), **tiled), ttnn.zeros((32, 96), **tiled)
"""


def script(folder, lines, *options):
    return snippets.run(folder, KERNEL + HOST + lines, *options, tensors=())


@pytest.mark.parametrize("target", ["interp", "ttmetal", "ascendc"])
def test_a_script_runs_each_call_on_the_target(target, tmp_path):
    lines = "kernel(a, b)\nkernel(b, a)\nprint(__name__, sys.argv[1:], a.to_numpy().mean())"
    done = script(tmp_path, lines, "--target", target, "--stats", tmp_path / "stats.json", "--", "-o", "x")
    assert (done.status, done.out) == (0, "__main__ ['-o', 'x'] 4.0\n")
    assert json.loads((tmp_path / "stats.json").read_text())["launches"] == 2
    assert "ttl" not in sys.modules


@pytest.mark.parametrize(
    ("expression", "want"),
    [
        ("ttnn.matmul(a, ttnn.transpose(a, 0, 1))", "(32, 32) 384.0"),
        ("ttnn.relu(ttnn.add(ttnn.multiply(a, -3), a)) + 1", "(32, 96) 1.0"),
        ("ttnn.concat([a, b], 0)", "(64, 96) 1.0"),
        ("ttnn.pad(ttnn.slice(a, (0, 0), (4, 4)), ((0, 4), (0, 0)), 4)", "(8, 4) 3.0"),
        ("ttnn.repeat(ttnn.reshape(a, (96, 32)), (1, 2))", "(96, 64) 2.0"),
        ("ttnn.typecast(ttnn.clamp(a, max=1.001), ttnn.bfloat16)", "(32, 96) 1.0"),
        ("ttnn.embedding(ttnn.from_torch(np.array([[1, 2]]), ttnn.uint32), a)", "(1, 2, 96) 2.0"),
        ("ttnn.copy(ttnn.to_memory_config(a, ttnn.L1_MEMORY_CONFIG), b)", "(32, 96) 2.0"),
    ],
)
def test_the_ops_of_ttnn(expression, want, tmp_path):
    assert (
        script(tmp_path, f"c = {expression}\nprint(tuple(c.shape), c.to_numpy().mean())").out == want + "\n"
    )


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("def f():\n    1 / 0\nf()", "in f\n    1 / 0.*ZeroDivisionError"),
        ("ttnn.conv2d", "ttl-compiler's ttnn has no 'conv2d'"),
        ("a.tolist", "ttl-compiler's ttnn.Tensor has no 'tolist'"),
        ("ttnn.open_mesh_device(ttnn.MeshShape(1, 2))", "has one device, and this mesh has 2"),
        ("ttnn.deallocate(a)\nkernel(a, b)", "has been deallocated"),
        ("ttnn.copy(a, ttnn.zeros((32, 32)))", "needs equal shapes"),
        ("ttnn.add(1, 2)", "needs a ttnn.Tensor"),
        ("ttnn.from_torch(np.zeros(2, complex))", "has no tensors of complex128"),
        ("kernel(a)", "missing a required argument: 'out'"),
    ],
)
def test_an_exception_has_only_the_users_frames(lines, message, tmp_path):
    done = script(tmp_path, lines)
    assert done.status == 1
    assert re.search(f"(?s)^Traceback.*{message}", done.err)
    assert set(re.findall(r'File ".*/(.*)"', done.err)) == {"kernel.py"}


def test_an_error_in_a_kernel_names_the_call(tmp_path):
    done = script(tmp_path, "kernel(ttnn.to_layout(a, ttnn.ROW_MAJOR_LAYOUT), b)")
    assert re.search(r"(?s)error: .*source is in row-major layout.*called from here\nkernel\(ttnn", done.err)


def test_the_exit_status_is_the_scripts(tmp_path):
    assert script(tmp_path, "sys.exit(7)").status == 7
    assert "remark: the script called no operation" in script(tmp_path, "").err


def compiled(folder, text, *options):
    done = snippets.run(folder, text, *options, "-o", folder / "out", command="ttl-compile")
    assert done.status == 0, done.err
    return done.err, json.loads((folder / "out/program.json").read_text())


@pytest.mark.parametrize(
    ("options", "grid"),
    [
        (["--target=ttmetal"], "8 8"),
        (["--target=ttmetal", "--chip=blackhole"], "13 10"),
        (["--target=ascendc"], "8 6"),
    ],
)
def test_the_full_grid_is_the_chips(options, grid, tmp_path):
    text = snippets.source(grid='"auto"', body="print(*ttl.grid_size(dims=2))")
    done = snippets.run(tmp_path, text, *options, "-o", tmp_path / "out", command="ttl-compile")
    assert done.out.splitlines()[0] == grid


def test_options_reach_the_folder_or_get_a_remark(tmp_path):
    options = "(3, 1), fp32_dest_acc_en=True, dst_full_sync_en=True, options='--no-ttl-block-matmul'"
    text = snippets.source(grid=options, **COPY)
    done = snippets.run(
        tmp_path,
        text,
        "--target=ttmetal",
        "-o",
        tmp_path / "out",
        command="ttl-compile",
        tensors=["32x96xbf16"] * 2,
    )
    (compute,) = (
        k for k in json.loads((tmp_path / "out/program.json").read_text())["kernels"] if k["kind"] != "dm"
    )
    assert (compute["fp32_dest_acc_en"], compute["dst_full_sync_en"]) == (True, True)
    assert "remark: --no-ttl-block-matmul is ignored" in done.err


def test_a_narrow_dst_is_overridden_where_it_would_lose_bits(tmp_path):
    text = snippets.source(grid="(3, 1), fp32_dest_acc_en=False", **COPY)
    messages, program = compiled(tmp_path, text, "--target=ttmetal")
    assert re.search("remark: .*fp32_dest_acc_en", messages)
    assert [kernel.get("fp32_dest_acc_en") for kernel in program["kernels"]].count(True) == 1


def test_a_dump_of_dst_gets_a_remark(tmp_path):
    text = snippets.source(compute="print(_dump_dst_registers=True, label='here')")
    assert "remark: DST is not printed" in compiled(tmp_path, text, "--target=ttmetal")[0]


@pytest.mark.parametrize("target", ["ttmetal", "ascendc"])
def test_names_and_labels_stay_text(target, tmp_path):
    label = '*/ "%s{}??/ <&> \\'
    compute = f"with ttl.signpost({label!r}):  # ends in \\\n    print({label!r})\n    {COPY['compute']}"
    text = snippets.source(**COPY | {"compute": compute}).replace("given", "größe").replace("made", "int")
    text = text.replace("def reader", "def 読む").replace("def writer", "def main")
    reports = "--trace", tmp_path / "t.json", "--timeline", tmp_path / "t.svg", "--profile", "--check"
    done = snippets.run(tmp_path, text, "--target", target, *reports)
    assert done.out.startswith(f"{label}\n" * 3 + "arg1 matches"), done.err
    assert any(
        label in event["name"] for event in json.loads((tmp_path / "t.json").read_text())["traceEvents"]
    )
    ElementTree.parse(tmp_path / "t.svg")


@pytest.mark.parametrize("target", ["ttmetal", "ascendc"])
def test_the_cpp_and_the_profile_speak_of_the_python(target, tmp_path):
    compiled(tmp_path, KERNEL, "--target", target)
    line = KERNEL[: KERNEL.index(COPY["compute"])].count("\n") + 1
    code = b"".join(contents(tmp_path / "out").values()).decode()
    assert f"// kernel.py:{line}: {COPY['compute']}" in code
    report = call("ttl-run", tmp_path / "out", "--profile").out
    assert "kernel.py:" in report
    assert "given" in report


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "latin-1"])
def test_a_file_as_editors_save_it(encoding, tmp_path):
    text = "# coding: latin-1\n" * (encoding == "latin-1") + snippets.source(reader="print('é')")
    (tmp_path / "my kernel.py").write_bytes(text.replace("\n", "\r\n").encode(encoding))
    assert call("ttl-run", tmp_path / "my kernel.py", *["--tensor=32x32xf32"] * 2).out == "é\n" * 3


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["k.py", "--tensor=32x32"], "is not SHAPExDTYPE"),
        (["k.mlir", "--kernel=k"], "are for a Python file"),
    ],
)
def test_wrong_calls(arguments, message):
    done = call("ttl-run", *arguments)
    assert (done.status, message in done.err) == (2, True)


def test_a_nul_byte_is_an_error_at_its_line(tmp_path):
    (file := tmp_path / "script.py").write_bytes(b"x = 1\ny = 2\0\n")
    done = call("ttl-run", file)
    assert done.status == 1
    assert "script.py:2:1: error: this line has a NUL byte" in done.err
