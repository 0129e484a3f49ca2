"""`ttl-run --device`, launch.py and `make test-device`, with support/mock_ttnn in the place of ttnn."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

from support.commands import GATED, SWAP, call, failure, output
from support.running import ROOT
from support.shipping import CENTRE

STORED = ROOT / "test/tools/Inputs/format1/gated-ttmetal"
RUN = [sys.executable, "-c", "import sys; from ttl_compiler.tools.run import main; sys.exit(main())"]


@pytest.fixture(autouse=True)
def ttnn(tmp_path, monkeypatch):
    """Call it with the mock's settings. That gives a function which reads the mock's log."""
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "test/support/mock_ttnn"), prepend=os.pathsep)
    for name in [name for name in os.environ if name.startswith("TT_METAL")]:
        monkeypatch.delenv(name)
    log = tmp_path / "log"
    log.touch()

    def configure(**settings):
        monkeypatch.setenv("MOCK_TTNN", json.dumps(settings | {"log": str(log)}))
        return lambda: {k: v for line in log.read_text().splitlines() for k, v in json.loads(line).items()}

    return configure


@pytest.fixture
def folder(tmp_path):
    output("ttl-compile", SWAP, "--target", "ttmetal", "-o", tmp_path / "swap")
    return tmp_path / "swap"


def edit(folder, change):
    program = json.loads((folder / "program.json").read_text())
    change(program)
    (folder / "program.json").write_text(json.dumps(program))


def test_a_file_is_compiled_for_the_chip_that_is_there(ttnn, tmp_path, capfd):
    seen = ttnn(arch="BLACKHOLE")
    x, gate = np.random.default_rng(0).normal(size=(2, 1500)).astype(np.float32)
    np.savez(tmp_path / "in.npz", arg0=x, arg1=gate)
    files = ["--inputs", tmp_path / "in.npz", "-o", tmp_path / "out.npz", "--stats", tmp_path / "s.json"]
    assert "arg2 matches the interpreter" in output("ttl-run", GATED, "--device", "--check", *files)
    np.testing.assert_allclose(np.load(tmp_path / "out.npz")["arg2"], x * np.tanh(gate), rtol=1e-5)
    assert json.loads((tmp_path / "s.json").read_text()).keys() == {"launches", "run_seconds"}
    assert seen()["closed"]
    assert capfd.readouterr() == ("", "a line of ttnn's log\n")


def test_a_tensor_program_runs_and_its_launches_are_counted(tmp_path):
    output("ttl-compile", CENTRE, "--target", "ttmetal", "--cores", 4, "-o", tmp_path / "centre")
    printed = output("ttl-run", tmp_path / "centre", "--device", "--check", "--stats", tmp_path / "s.json")
    assert printed.count("matches the interpreter") == 2
    launches = json.loads((tmp_path / "centre/program.json").read_text())["launches"]
    assert json.loads((tmp_path / "s.json").read_text())["launches"] == len(launches) > 1


def test_a_stored_folder_runs_at_hifi4_with_no_launcher_of_its_own(ttnn):
    seen = ttnn()
    assert output("ttl-run", STORED, "--device") == output("ttl-run", STORED)
    assert seen()["program"]["kernels"][1]["math_fidelity"] == "HiFi4"


def test_launch_py_passes_the_fidelity(ttnn, folder, tmp_path):
    seen = ttnn()
    edit(folder, lambda program: program["kernels"][1].update(math_fidelity="HiFi2"))
    x = np.arange(32 * 256, dtype=np.float32).reshape(32, 256) % 251
    np.savez(tmp_path / "in.npz", arg0=x)
    subprocess.run([sys.executable, folder / "launch.py", "in.npz", "out.npz"], cwd=tmp_path, check=True)
    swapped = x.reshape(32, 4, 2, 32)[:, :, ::-1].reshape(x.shape)
    np.testing.assert_array_equal(np.load(tmp_path / "out.npz")["arg1"], swapped)
    assert seen()["program"]["kernels"][1]["math_fidelity"] == "HiFi2"


def test_a_folder_that_names_no_outputs_gives_the_tensors_that_changed(folder):
    edit(folder, lambda program: [tensor.pop("access") for tensor in program["tensors"]])
    assert output("ttl-run", folder, "--device") == output("ttl-run", folder)


def test_check_finds_a_wrong_kernel(folder):
    kernel = folder / "compute.cpp"
    kernel.write_text(kernel.read_text().replace("copy_tile(x_buf, 1,", "copy_tile(x_buf, 0,"))
    assert "arg1 differs from the interpreter's" in failure("ttl-run", folder, "--device", "--check")


def test_the_simulator_gets_its_settings_unless_the_user_has_others(ttnn, folder, monkeypatch):
    seen = ttnn(fault="exit")
    monkeypatch.setenv("TT_METAL_SIMULATOR", str(folder / "libttsim.so"))
    assert "libttsim.so, which does not exist" in failure("ttl-run", folder, "--device")
    (folder / "libttsim.so").touch()
    monkeypatch.setenv("TT_METAL_DISABLE_SFPLOADMACRO", "0")
    call("ttl-run", folder, "--device")
    names = ["SLOW_DISPATCH_MODE", "DISABLE_SFPLOADMACRO", "INSPECTOR_RPC"]
    assert [seen()["environment"][f"TT_METAL_{name}"] for name in names] == ["1", "0", "0"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"fault": "import"}, "ttnn cannot be imported, and a run on a device needs it: libtt_metal.so"),
        ({"fault": "open"}, "cannot open a device: No chips detected in the cluster\nnote: it needs a Tens"),
        ({"fault": "launch"}, "the run on the device failed: Out of Memory\n"),
        ({"fault": "exit"}, "ttnn's process exited with status 1"),
        ({"fault": "crash"}, "ttnn's process crashed (Abort"),
        ({"arch": "BLACKHOLE"}, "compiled for wormhole, but the device is a blackhole"),
        ({"arch": "QUASAR"}, "compiled for wormhole, but the device is a quasar"),
        ({"grid": [8, 6]}, "needs 8x7 cores, but the device has 8x6"),
    ],
)
def test_what_is_missing_or_goes_wrong_is_said(ttnn, tmp_path, settings, message):
    ttnn(**settings)
    source = shutil.copytree(STORED, tmp_path / "gated")
    edit(source, lambda program: program.update(grid=[8, 7]))
    assert message in failure("ttl-run", source, "--device", "-o", tmp_path / "out.npz")
    assert not (tmp_path / "out.npz").exists()


def test_a_chip_that_is_named_is_not_replaced_by_the_devices(ttnn):
    message = "compiled for blackhole, but the device is a wormhole"
    assert message in failure("ttl-run", SWAP, "--device", "--chip", "blackhole")
    named = f'module attributes {{ttl.target_arch = "blackhole"}} {{{GATED.read_text()}}}'
    assert message in failure("ttl-run", "-", "--device", stdin=named)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([SWAP, "--target", "ascendc"], "for ttmetal, not for ascendc"),
        ([SWAP, "--target", "interp"], "for ttmetal, not for interp"),
        ([STORED.with_name("gated-ascendc")], "was compiled for ascendc"),
        ([SWAP, "--profile"], "cannot be profiled"),
        ([STORED, "--trace", "t.json"], "cannot be profiled"),
    ],
)
def test_wrong_calls(arguments, message):
    assert message in failure("ttl-run", "--device", *arguments, status=2)


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/cmdline").read_bytes() != b""
    except OSError:
        return False


@pytest.mark.skipif(sys.platform != "linux", reason="ttnn runs only on Linux")
@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGKILL, -signal.SIGKILL)])
def test_a_hung_kernel_ends_with_the_command(ttnn, number, status):
    seen = ttnn(fault="hang")
    with subprocess.Popen(
        [*RUN, STORED, "--device"], preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    ) as process:
        wait_until(lambda: "hanging" in seen())
        process.send_signal(number)
    assert process.returncode == status
    wait_until(lambda: not is_running(seen()["hanging"]))


@pytest.mark.long
@pytest.mark.parametrize(
    ("fault", "status", "message"),
    [(None, 0, "1 passed"), ("import", 1, "ttnn cannot be imported"), ("open", 1, "cannot open a device")],
)
def test_the_device_tests_run_or_say_what_is_missing(ttnn, fault, status, message):
    ttnn(fault=fault)
    tests = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "test/targets/ttmetal/on_device.py",
        "-k",
        "math/ragged_shape",
    ]
    done = subprocess.run(tests, cwd=ROOT, capture_output=True, text=True)
    assert (done.returncode, "Traceback" in done.stdout + done.stderr) == (status, False)
    assert message in done.stdout
