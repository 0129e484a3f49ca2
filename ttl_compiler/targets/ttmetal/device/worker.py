"""The process that holds ttnn. Its argument is the descriptor of a connection to `Device`.

It imports ttnn, opens the device, and then runs folders until the connection closes. It answers each of
these steps with `(True, result)`, or with `(False, reason)` and stops.
"""

import ctypes
import importlib
import signal
import sys
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

_PR_SET_PDEATHSIG = 1


def serve(connection: Connection) -> None:
    ttnn = importlib.import_module("ttnn")
    connection.send((True, None))
    device = ttnn.open_device(device_id=0)
    try:
        grid = device.compute_with_storage_grid_size()
        connection.send((True, (device.arch().name.lower(), (grid.x, grid.y))))
        with suppress(EOFError):
            while True:
                launcher, folder, arrays = connection.recv()
                names: dict[str, Any] = {"FOLDER": folder, "__name__": "launch"}
                exec(compile(launcher, "launch.py", "exec"), names)
                connection.send((True, names["run"](arrays, device)))
    finally:
        ttnn.close_device(device)


def reason(problem: Exception) -> str:
    """Its text, less the C++ source position and backtrace that tt-metal puts around a message."""
    message = str(problem).rpartition("\ninfo:\n")[2].partition("\nbacktrace:")[0]
    return message.strip() or type(problem).__name__


def main() -> None:
    # A kernel that hangs never returns to Python, so signals must end this process without Python's help.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    with Connection(int(sys.argv[1])) as connection:
        try:
            serve(connection)
        except Exception as problem:
            with suppress(ConnectionError):
                connection.send((False, reason(problem)))


if __name__ == "__main__":
    main()
