"""Runs ttmetal folders through the installed ttnn, on a card or on Tenstorrent's simulator.

ttnn stays in a process of its own, worker.py: it can abort, and the simulator exits when it finds a fault.
"""

import multiprocessing
import os
import runpy
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Generator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import numpy as np
from xdsl.dialects.builtin import ModuleOp

from ttl_compiler.arrays import Array
from ttl_compiler.diagnostics import Diagnostic, InputError, RunError, note
from ttl_compiler.host.manifest import Manifest
from ttl_compiler.host.program import HostProgram, Outcome
from ttl_compiler.targets.ttmetal.chips import chip_of_architecture
from ttl_compiler.targets.ttmetal.device.worker import reason
from ttl_compiler.targets.ttmetal.emitter import launcher
from ttl_compiler.targets.ttmetal.limits import TARGET_ARCH

_SIMULATOR = "TT_METAL_SIMULATOR"
_QUIET = {"TT_LOGGER_LEVEL": "error", "LOGURU_LEVEL": "ERROR", "TT_METAL_INSPECTOR_RPC": "0"}
"""No progress log, and no debug server."""
_FOR_SIMULATOR = {"TT_METAL_SLOW_DISPATCH_MODE": "1", "TT_METAL_DISABLE_SFPLOADMACRO": "1"}
"""What ttsim's README asks for."""
_CLOSING_SECONDS = 30


class Device:
    """An open device. Get one from `open_device`."""

    def __init__(self, worker: subprocess.Popen[bytes], connection: Connection) -> None:
        self._worker, self._connection = worker, connection
        self._reply(
            "ttnn cannot be imported, and a run on a device needs it",
            note(None, f"install it with `{sys.executable} -m pip install ttnn==0.74.0`"),
        )
        simulator = os.environ.get(_SIMULATOR)
        opened: tuple[str, tuple[int, int]] = self._reply(
            f"ttnn cannot open the simulator {simulator}" if simulator else "ttnn cannot open a device",
            note(None, f"it needs a Tenstorrent card, or {_SIMULATOR} set to the path of ttsim's library"),
        )
        self.architecture, self.grid = opened

    def chip_for(self, module: ModuleOp) -> str | None:
        chip = None if TARGET_ARCH in module.attributes else chip_of_architecture(self.architecture)
        return chip and chip.name

    def run(self, program: HostProgram, arrays: Sequence[Array]) -> Outcome:
        """Runs a ttmetal folder with today's launch.py, whichever one the folder holds."""
        start = time.perf_counter()
        with suppress(ConnectionError):
            self._connection.send((launcher(), program.folder.resolve(), arrays))
        results: dict[int, Array] = self._reply("the run on the device failed")
        # A folder from tt-lang does not say which tensors it writes.
        written = {
            index: array
            for index, array in results.items()
            if program.tensors[index].access or not np.array_equal(array, arrays[index], equal_nan=True)
        }
        launches = Manifest.read(program.folder).get("launches")
        stats = {"run_seconds": time.perf_counter() - start}
        return Outcome(
            written, stats | ({"launches": len(launches.items(sys.maxsize))} if launches else {}), None
        )

    def _reply(self, failure: str, *notes: Diagnostic) -> Any:
        """The result of the worker's next step. If there is none, the error starts with `failure`."""
        try:
            succeeded, value = self._connection.recv()
        except (EOFError, ConnectionError):
            if (status := self._worker.wait()) == -signal.SIGINT:
                raise KeyboardInterrupt from None
            ending = (
                f"crashed ({signal.strsignal(-status)})" if status < 0 else f"exited with status {status}"
            )
            succeeded, value = False, f"ttnn's process {ending}"
        if not succeeded:
            raise RunError.at(None, f"{failure}: {value}", *notes)
        return value


@contextmanager
def open_device() -> Generator[Device]:
    """Device 0. Raises RunError, with what is missing, if there is no ttnn or no device."""
    simulator = os.environ.get(_SIMULATOR)
    if simulator and not os.path.exists(simulator):
        raise RunError.at(None, f"{_SIMULATOR} names {simulator}, which does not exist")
    ours, theirs = multiprocessing.Pipe()
    command = [sys.executable, Path(__file__).with_name("worker.py"), str(theirs.fileno())]
    with tempfile.TemporaryDirectory(prefix="ttl-run-") as logs, ours:
        defaults = _QUIET | {"TT_METAL_LOGS_PATH": logs} | (_FOR_SIMULATOR if simulator else {})
        with theirs:
            # What ttnn prints goes to stderr, as stdout may be taking the results.
            worker = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=2,
                env=defaults | dict(os.environ),
                pass_fds=[theirs.fileno()],
            )
        try:
            yield Device(worker, ours)
        except KeyboardInterrupt:
            worker.kill()
            raise
        finally:
            ours.close()
            with suppress(subprocess.TimeoutExpired):
                worker.wait(_CLOSING_SECONDS)
            worker.kill()
            worker.wait()


class Attached:
    """The device of ttnn's tensors in this process."""

    def __init__(self, device: Any) -> None:
        self._device, grid, architecture = device, device.compute_with_storage_grid_size(), device.arch().name
        if (chip := chip_of_architecture(architecture)) is None:
            raise RunError.at(None, f"the tensors are on a {architecture}, which is not supported")
        self.chip, self.grid = chip.name, (grid.x, grid.y)

    def launch(self, folder: Path, tensors: Sequence[Any]) -> None:
        names = _launch_module(folder)
        try:
            names["check_device"](self._device)
            names["launch"](tensors[: len(names["PROGRAM"]["tensors"])])
        except (ValueError, RuntimeError) as problem:
            raise RunError.at(None, f"the run on the device failed: {reason(problem)}") from None


@cache
def _launch_module(folder: Path) -> dict[str, Any]:
    return runpy.run_path(str(folder / "launch.py"))


def attach(tensors: Sequence[Any]) -> Attached:
    devices = [tensor.device() if hasattr(tensor, "buffer_address") else None for tensor in tensors]
    if any(device is None for device in devices):
        raise InputError.at(None, "with one tensor of ttnn's, all of an operation's must be on its device")
    return Attached(devices[0])
