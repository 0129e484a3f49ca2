"""The build cache: files named by a hash of all that went into them, private to the user."""

import fcntl
import glob
import hashlib
import os
import re
import tempfile
from collections.abc import Callable, Generator, Iterable
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, Self

from ttl_compiler.diagnostics import RunError

_DEFAULT_MIB = 256
_BLOCK = 4096
"""What the checksum of an entry takes of a disk."""


def key(parts: Iterable[str | bytes]) -> str:
    """A name for the thing that is made from `parts`."""
    digest = hashlib.sha256()
    for part in parts:
        data = os.fsencode(part)
        digest.update(b"%d:%s" % (len(data), data))
    return digest.hexdigest()[:32]


class Lease:
    """Keeps the entries that it fetches until its `with` block ends, then trims the cache if it built any.

    An entry is in use while its file has a shared lock. It is checked, built and evicted under the lock of
    its checksum's file, whose time says when it was last fetched.
    """

    def __init__(self) -> None:
        self._folder, self._capacity = _folder(), _capacity()
        self._held = ExitStack()
        self._has_built = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._held:
            if self._has_built:
                self._trim()

    def fetch(self, name: str, make: Callable[[Path], Path]) -> Path:
        """The entry `name`. If it is missing or damaged, `make` builds it in an empty folder.

        Runs that want the same entry wait for one another, and an entry appears whole or not at all.
        """
        entry = self._folder / name
        try:
            with _locked_checksum(entry, fcntl.LOCK_EX) as checksum:
                checksum.seek(0)
                if not os.access(entry, os.R_OK) or checksum.read() != _checksum(entry):
                    self._has_built = True
                    with tempfile.TemporaryDirectory(prefix="build-", dir=self._folder) as scratch:
                        make(Path(scratch)).replace(entry)
                    checksum.truncate(0)
                    checksum.write(_checksum(entry))
                os.utime(checksum.fileno())
                fcntl.flock(self._held.enter_context(entry.open("rb")), fcntl.LOCK_SH)
        except OSError as problem:
            raise _unusable(self._folder, problem.strerror or str(problem)) from None
        return entry

    def _trim(self) -> None:
        entries: list[tuple[int, str, int]] = []
        for checksum in glob.glob(os.path.join(glob.escape(str(self._folder)), "*.sum")):
            entry, size = checksum.removesuffix(".sum"), _BLOCK
            with suppress(FileNotFoundError):  # Its build failed, or another run is trimming too.
                size += os.stat(entry).st_size
            with suppress(FileNotFoundError):
                entries.append((os.stat(checksum).st_mtime_ns, entry, size))
        excess = sum(size for _, _, size in entries) - self._capacity
        for _, entry, size in sorted(entries):
            if excess <= 0:
                break
            with suppress(OSError):  # It is in use.
                _evict(Path(entry))
                excess -= size


def _evict(entry: Path) -> None:
    at_once = fcntl.LOCK_EX | fcntl.LOCK_NB
    with _locked_checksum(entry, at_once) as checksum:
        with suppress(FileNotFoundError), open(entry, "rb") as file:
            fcntl.flock(file, at_once)
            entry.unlink()
        os.unlink(checksum.name)


@contextmanager
def _locked_checksum(entry: Path, operation: int) -> Generator[IO[bytes]]:
    while True:
        with open(f"{entry}.sum", "a+b") as checksum:
            fcntl.flock(checksum, operation)
            if os.fstat(checksum.fileno()).st_nlink:  # Or else it was evicted meanwhile.
                yield checksum
                return


def _checksum(entry: Path) -> bytes:
    return key([entry.read_bytes(), str(os.access(entry, os.X_OK))]).encode()


def _folder() -> Path:
    base = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    folder = Path(os.environ.get("TTL_CACHE_DIR") or Path(base, "ttl-compiler")).absolute() / "builds"
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        status = folder.stat()
    except OSError as problem:
        raise _unusable(folder, problem.strerror or str(problem)) from None
    if status.st_uid != os.getuid() or status.st_mode & 0o022:
        raise _unusable(folder, "other users can write to it, and it holds code that would be run")
    return folder


def _capacity() -> int:
    text = os.environ.get("TTL_CACHE_MIB") or str(_DEFAULT_MIB)
    if not re.fullmatch(r"[0-9]{1,12}", text):
        raise RunError.at(None, f"TTL_CACHE_MIB is '{text}', but must be a whole number of MiB, such as 1024")
    return int(text) << 20


def _unusable(folder: Path, reason: str) -> RunError:
    return RunError.at(None, f"cannot use the build cache {folder}: {reason}; TTL_CACHE_DIR chooses another")
