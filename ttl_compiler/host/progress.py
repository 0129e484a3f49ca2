"""A status line for long builds and runs, shown only on a terminal."""

import sys
import threading
import time
from typing import Self

_QUIET_SECONDS = 1.0
_REFRESH_SECONDS = 0.25


class Progress:
    """Shows `text` and the time spent once a `with` block has lasted a second, and erases it at the end."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._finished = threading.Event()
        self._painter = threading.Thread(target=self._paint, daemon=True)

    def __enter__(self) -> Self:
        if sys.stderr.isatty():
            self._painter.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._finished.set()
        if self._painter.is_alive():
            self._painter.join()

    def _paint(self) -> None:
        start = time.monotonic()
        if self._finished.wait(_QUIET_SECONDS):
            return
        while not self._finished.is_set():
            print(
                f"\r{self.text}, {time.monotonic() - start:.0f} s\x1b[K", end="", file=sys.stderr, flush=True
            )
            self._finished.wait(_REFRESH_SECONDS)
        print("\r\x1b[K", end="", file=sys.stderr, flush=True)
