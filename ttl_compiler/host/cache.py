"""The build cache: files named by a hash of all that went into them, private to the user."""

import fcntl
import hashlib
import os
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path

from ttl_compiler.diagnostics import RunError


def key(parts: Iterable[str | bytes]) -> str:
    """A name for the thing that is made from `parts`."""
    digest = hashlib.sha256()
    for part in parts:
        data = os.fsencode(part)
        digest.update(b"%d:%s" % (len(data), data))
    return digest.hexdigest()[:32]


def fetch(name: str, make: Callable[[Path], Path]) -> Path:
    """The entry `name`. If it is missing or damaged, `make` builds it in the empty folder that it is given.

    Runs that want the same entry wait for one another, and an entry appears whole or not at all.
    """
    folder = _folder()
    entry = folder / name
    try:
        # The checksum's file is never replaced, so it can also serve as the lock.
        with open(folder / f"{name}.sum", "a+b") as checksum:
            fcntl.flock(checksum, fcntl.LOCK_EX)
            checksum.seek(0)
            if not os.access(entry, os.R_OK) or checksum.read() != _checksum(entry):
                with tempfile.TemporaryDirectory(prefix="build-", dir=folder) as scratch:
                    make(Path(scratch)).replace(entry)
                checksum.truncate(0)
                checksum.write(_checksum(entry))
    except OSError as problem:
        raise _unusable(folder, problem.strerror or str(problem)) from None
    return entry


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


def _unusable(folder: Path, reason: str) -> RunError:
    return RunError.at(None, f"cannot use the build cache {folder}: {reason}; TTL_CACHE_DIR chooses another")
