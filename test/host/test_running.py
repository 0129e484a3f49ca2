"""Loading a folder, and runs that go wrong."""

import json
import os
import select
import signal
import subprocess
import sys
import time
from subprocess import PIPE

import pytest

from support.metal import Bench
from ttl_compiler.diagnostics import InputError, RunError
from ttl_compiler.driver.folder import load_folder
from ttl_compiler.host.progress import Progress

CASES = {
    "copy": ("load(X, x, 4);", "", "save(X, out, 4);"),
    "wild pointer": ("*(volatile int*)8 = 1;",),
    "full stack": (
        "struct A { static void go() { volatile char a[999]; a[0] = 0; go(); a[1] = 0; } }; A::go();",
    ),
    "exit": ("exit(0);",),
    "spin": ('puts("spinning"); fflush(nullptr); for (volatile int i = 1; i;) {}',),
}


@pytest.fixture
def bench(tmp_path):
    (folder := tmp_path / "a folder").mkdir()
    made = Bench(folder, CASES)
    prepend(made, "#include <stdio.h>\n#include <stdlib.h>\n")
    return made


def prepend(bench, text):
    reader = bench.folder / "reader.cpp"
    reader.write_text(text + reader.read_text())


@pytest.mark.parametrize(
    "change, message",
    [
        ({"format": 3}, "has format 3"),
        ({"format": True}, "format is true, but must be an integer"),
        ({"target": "gpu"}, "must be one of ttmetal, ascendc"),
        ({"grid": [1]}, "must have two sizes"),
        ({"grid": None}, "has no 'grid'"),
        ({"flat": 1}, "must be true or false"),
        ({"tensors": [{"shape": [-1], "dtype": "f32"}]}, r"tensors\[0\].shape\[0\] is -1"),
        ({"tensors": [{"shape": [2**40] * 2, "dtype": "f32"}]}, "more elements than any memory"),
        ({"tensors": [{"shape": [1], "dtype": "f16"}]}, "an f16 tensor"),
        ({"tensors": []}, r"kernels\[0\].tensors\[0\] is 4"),
        ({"buffers": [{"index": 0, "tiles": 999, "dtype": "f32"}]}, "take 4091904 bytes"),
        ({"buffers": [{"index": 0, "tiles": 1, "dtype": "f32"}] * 2}, "declares buffer 0 again"),
        *[
            ({"kernels": [{"file": name}]}, "a file inside the folder")
            for name in ("../outside.cpp", "link.cpp", "missing.cpp", __file__)
        ],
    ],
)
def test_a_damaged_manifest_is_refused(bench, change, message):
    (outside := bench.folder.parent / "outside.cpp").touch()
    (bench.folder / "link.cpp").symlink_to(outside)
    (bench.folder / "program.json").write_text(json.dumps(bench.manifest | change))
    with pytest.raises(InputError, match=message):
        load_folder(bench.folder)


@pytest.mark.parametrize("content", [b'{"format": 1,', b"\xff\xfe\x00", b"[]", b"[" * 100_000], ids=range(4))
def test_a_manifest_that_is_not_an_object_is_refused(tmp_path, content):
    with pytest.raises(InputError, match="not a compiled folder"):
        load_folder(tmp_path)
    (tmp_path / "program.json").write_bytes(content)
    with pytest.raises(InputError, match=r"program\.json is damaged"):
        load_folder(tmp_path)


@pytest.mark.parametrize("case", ["wild pointer", "full stack"])
def test_a_crash_is_an_error(bench, case):
    with pytest.raises(RunError, match=r"reader.cpp on core \(0, 0\) crashed"):
        bench.run(case)


def test_an_early_exit_is_an_error(bench):
    with pytest.raises(RunError, match="before the run was over"):
        bench.run("exit")


def test_a_python_without_memfd_create(bench, monkeypatch):
    monkeypatch.delattr(os, "memfd_create", raising=False)
    assert (bench.run("copy", 2.0).written[1] == 2).all()


def test_an_op_needs_its_own_header(bench):
    text = '#include "api/compute/common.h"\nvoid kernel_main() {\n  exp_tile(0);\n}\n'
    (bench.folder / "compute.cpp").write_text(text)
    with pytest.raises(RunError, match=r"compute.cpp:3:3: error: compute.cpp does not build: .*exp_tile"):
        bench.run("copy")


def test_a_changed_header_is_built_again(bench):
    prepend(bench, '#include "extra.h"\n')
    (bench.folder / "extra.h").touch()
    assert (bench.run("copy", 2.0).written[1] == 2).all()
    (bench.folder / "extra.h").write_text("#error changed\n")
    with pytest.raises(RunError, match=r"extra.h:1:.*changed"):
        bench.run("copy")


@pytest.mark.parametrize("compiler", ["", "no-such-compiler"])
def test_without_a_compiler_the_interpreter_is_named(bench, monkeypatch, compiler):
    monkeypatch.setenv("CXX", compiler)
    monkeypatch.setenv("PATH", str(bench.folder))
    with pytest.raises(RunError, match=r"needs a C\+\+ compiler.*--target interp"):
        bench.run("copy")


INTERRUPTED = """
import os, pathlib, signal, sys, numpy as np
from ttl_compiler.driver.run import load_folder
signal.signal(signal.SIGINT, signal.default_int_handler)
try:
    load_folder(pathlib.Path(sys.argv[1])).run([np.zeros((32, 128), "f4")] * 4 + [np.array(4, "f4")], None)
finally:
    os.close(1)
    sys.stdin.read()
"""


def test_an_interrupt_stops_the_runner_while_python_goes_on(bench):
    command = [sys.executable, "-c", INTERRUPTED, bench.folder]
    with subprocess.Popen(command, stdin=PIPE, stdout=PIPE, stderr=PIPE) as process:
        assert process.stdout.readline() == b"spinning\n"
        process.send_signal(signal.SIGINT)
        # The runner has the same stdout, which ends only when the runner does.
        assert select.select([process.stdout], [], [], 60)[0]
        assert process.stdout.read() == b""
        assert process.poll() is None
        assert b"KeyboardInterrupt" in process.communicate()[1]


@pytest.mark.parametrize("terminal", [True, False])
def test_progress_shows_only_on_a_terminal(capsys, monkeypatch, terminal):
    monkeypatch.setattr("ttl_compiler.host.progress._QUIET_SECONDS", 0)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    with Progress("building"):
        time.sleep(0.3)
    assert ("building, 0 s" in capsys.readouterr().err) == terminal
