"""Reads the user's files as they really come, and writes ours without losing theirs."""

import importlib.util
import json
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Generator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

from xdsl.dialects.builtin import ModuleOp

from ttl_compiler.diagnostics import InputError, whole_file
from ttl_compiler.ir.text import make_context, parse
from ttl_compiler.limits import MAX_FILE_BYTES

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


def read_python(path: str) -> str:
    """The text of a Python file, in the encoding that it declares. Python itself cannot read UTF-16."""
    with reported(path, "read it"), open(path, "rb") as file:
        data = file.read(MAX_FILE_BYTES + 1)
    text = decode(data, path)
    with suppress(SyntaxError, UnicodeError, LookupError):
        if json.detect_encoding(data) == "utf-8":
            text = importlib.util.decode_source(data)
    return text.replace("\r\n", "\n").replace("\r", "\n")


def decode(data: bytes, name: str) -> str:
    """Text in any Unicode encoding. Other bytes can stand in comments, so they are replaced, not refused."""
    if len(data) > MAX_FILE_BYTES:
        raise InputError.at(whole_file(name), f"the file is over the limit of {MAX_FILE_BYTES >> 20} MiB")
    for magic, what in _OTHER_FORMATS.items():
        if data.startswith(magic):
            raise InputError.at(whole_file(name), f"this is {what}")
    return data.decode(json.detect_encoding(data), errors="replace")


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


def read_module(path: str) -> tuple[ModuleOp, str]:
    """The verified module in a file, and its text."""
    text, name = read_source(path)
    return parse(text, name, make_context()), text
