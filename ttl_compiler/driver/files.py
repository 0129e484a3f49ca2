"""Reads the user's files as they really come, and writes ours without losing theirs."""

import codecs
import json
import os
import re
import shutil
import signal
import sys
import tempfile
import threading
from collections.abc import Generator, Iterable, Mapping
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

from ttl_compiler.diagnostics import InputError, whole_file
from ttl_compiler.limits import MAX_FILE_BYTES

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_OTHER_FORMATS = {
    b"ML\xefR": "MLIR bytecode: print it as text first, with `ttlang-opt` or `mlir-opt`",
    b"PK\x03\x04": "a zip or .npz archive, not MLIR text: arrays go after --inputs",
    b"\x93NUMPY": "a NumPy array, not MLIR text: arrays go in an .npz file after --inputs",
    b"\x1f\x8b": "a gzip archive, not MLIR text: unpack it first",
}
_DESCRIPTOR = re.compile(r"/dev/(stdout|stderr|fd/)")


@contextmanager
def reported(path: str | os.PathLike[str], action: str) -> Generator[None]:
    """Turns an OSError into an InputError that names the file."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as problem:
        raise InputError.at(whole_file(path), f"cannot {action}: {problem.strerror or problem}") from None


def read_source(path: str) -> tuple[str, str]:
    """The text of an MLIR file, or of standard input for `-`, and the name that messages give it."""
    name = str(whole_file(path).file)
    with (
        reported(name, "read it"),
        nullcontext(sys.stdin.buffer) if path == "-" else open(path, "rb") as file,
    ):
        return decode(file.read(MAX_FILE_BYTES + 1), name), name


def decode(data: bytes, name: str) -> str:
    """Text in any Unicode encoding. Other bytes can stand in comments, so they are replaced, not refused."""
    if len(data) > MAX_FILE_BYTES:
        raise InputError.at(whole_file(name), f"the file is over the limit of {MAX_FILE_BYTES >> 20} MiB")
    for magic, what in _OTHER_FORMATS.items():
        if data.startswith(magic):
            raise InputError.at(whole_file(name), f"this is {what}")
    unmarked = {0: "utf-16-be", 1: "utf-16-le"}.get(data[:2].find(b"\0"), "utf-8")
    encoding = next((encoding for mark, encoding in _MARKS if data.startswith(mark)), unmarked)
    return data.decode(encoding, errors="replace")


def is_descriptor(path: str | os.PathLike[str]) -> bool:
    """Whether `path` names a stream that is open already. A write adds to it, and replaces nothing."""
    return bool(_DESCRIPTOR.match(os.fspath(path)))


def write_file(path: str | os.PathLike[str], data: bytes) -> None:
    """Replaces a file in one step, so that a failure leaves the earlier one whole."""
    with reported(path, "write it"):
        if is_descriptor(path) or (os.path.exists(path) and not os.path.isfile(path)):
            with open(path, "ab") as stream:
                stream.write(data)
            return
        target = Path(path).resolve()
        with tempfile.TemporaryDirectory(prefix=".ttl-", dir=target.parent) as staging:
            Path(staging, "new").write_bytes(data)
            if target.exists():
                shutil.copymode(target, Path(staging, "new"))
            os.replace(Path(staging, "new"), target)


def write_folder(folder: Path, files: Mapping[str, str]) -> None:
    """Writes a compiled folder, all or nothing. Only files of an earlier compile are replaced or removed."""
    with reported(folder, "write the folder"):
        earlier = compiled_files(folder)
        for name in files:
            path = folder / name
            if not _is_inside(folder, name):
                raise InputError.at(whole_file(path), "this would be written outside the output folder")
            if os.path.lexists(path) and (name not in earlier or path.is_dir()):
                raise InputError.at(
                    whole_file(path),
                    "no earlier compile wrote this, so it is kept: move it, or use another folder",
                )
        made = [path for path in (folder, *folder.parents) if not path.exists()]
        try:
            folder.mkdir(parents=True, exist_ok=True)
            _swap_in(folder, files, stale=earlier - files.keys())
        except BaseException:
            _remove_empty(made)
            raise


def _swap_in(folder: Path, files: Mapping[str, str], stale: set[str]) -> None:
    with tempfile.TemporaryDirectory(prefix=".ttl-", dir=folder) as staging:
        for number, text in enumerate(files.values()):
            Path(staging, str(number)).write_bytes(text.encode(errors="replace"))
        with _signals_held():
            for name in files:
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
            for number, name in enumerate(files):
                os.replace(Path(staging, str(number)), folder / name)
            for name in stale:
                if (folder / name).is_file():
                    (folder / name).unlink()
                    _remove_empty(folder / parent for parent in Path(name).parents[:-1])


def _remove_empty(folders: Iterable[Path]) -> None:
    for folder in folders:
        with suppress(OSError):
            folder.rmdir()


def _is_inside(folder: Path, name: str) -> bool:
    plain = not Path(name).is_absolute() and ".." not in Path(name).parts
    return plain and (folder / name).parent.resolve().is_relative_to(folder.resolve())


def compiled_files(folder: Path) -> set[str]:
    """The files that a compile wrote in `folder`, by relative path."""
    try:
        program: Any = json.loads((folder / "program.json").read_bytes())
        names = [
            "program.json",
            *program.get("files", ()),
            *(kernel["file"] for kernel in program["kernels"]),
        ]
        return {name for name in names if _is_inside(folder, name)}
    except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return set()


@contextmanager
def _signals_held() -> Generator[None]:
    """Puts off Ctrl-C and a request to terminate until the block is over."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    caught: list[int] = []
    numbers = (signal.SIGINT, signal.SIGTERM)
    handlers = [signal.signal(number, lambda number, _: caught.append(number)) for number in numbers]
    try:
        yield
    finally:
        for number, handler in zip(numbers, handlers, strict=True):
            signal.signal(number, handler)
        for number in caught:
            signal.raise_signal(number)
