"""Builds a model's runner once, and each kernel as a library that the runner loads."""

import functools
import os
import re
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TypeVar

from ttl_compiler.diagnostics import InputError
from ttl_compiler.host import MODELS, cache
from ttl_compiler.host.manifest import is_inside
from ttl_compiler.host.progress import Progress
from ttl_compiler.host.toolchain import COMPILE_FLAGS, LIBRARY_FLAGS, RUNNER_FLAGS, Compiler, worker_count
from ttl_compiler.limits import MAX_FILE_BYTES

_Item = TypeVar("_Item")

_INCLUDE = re.compile(rb'^[ \t]*#[ \t]*include[ \t]*["<]([^">\n]+)[">]', re.MULTILINE)


@dataclass(frozen=True)
class Library:
    """The source of one kernel's library."""

    name: str
    """What an error calls it."""
    text: str
    """C++ that includes files of the compiled folder and exports an entry with default visibility."""
    flags: tuple[str, ...] = ("-O2",)
    inspect: Callable[[Path], None] | None = None
    """Is given the compiler's working folder after a build. Raising keeps the library out of the cache."""


@contextmanager
def build(model: str, folder: Path, libraries: Sequence[Library]) -> Generator[tuple[Path, list[Path]]]:
    """The runner made from the model's `objects`, and the built `libraries`. Meanwhile none is evicted."""
    compiler, lease = Compiler.find(), cache.Lease()
    flags, name = _flags(model), partial(_entry_name, compiler, model)

    def make_runner(scratch: Path) -> Path:
        arguments = [*objects(model, lease), *RUNNER_FLAGS, "-o", "out"]
        compiler.call(arguments, scratch, "the host model", folder)
        return scratch / "out"

    def fetch_library(library: Library) -> Path:
        files = _included_files(folder, library.text.encode())

        def make(scratch: Path) -> Path:
            # Only these copies are built, so the key covers all that the compiler reads.
            (copies := scratch / "sources").mkdir()
            for path, content in files.items():
                (copies / path).parent.mkdir(parents=True, exist_ok=True)
                (copies / path).write_bytes(content)
            (main := scratch / "main.cpp").write_bytes(library.text.encode())
            options = [*flags, *library.flags, *LIBRARY_FLAGS, "-fvisibility=hidden", "-iquote", "."]
            compiler.call([*options, main, "-o", scratch / "out"], copies, library.name, folder)
            if library.inspect:
                library.inspect(copies)
            return scratch / "out"

        return lease.fetch(name(library.text, *library.flags, *files, *files.values()) + ".so", make)

    with lease:
        with Progress(f"building the {model} host model, once") as progress:
            runner = lease.fetch(name("runner"), make_runner)
            progress.text = "building the kernels"
            built = _in_parallel(fetch_library, libraries)
        yield runner, built


def objects(model: str, lease: cache.Lease) -> list[Path]:
    """An optimised object file for each source of the model, and of what the models share."""
    compiler = Compiler.find()

    def fetch_object(source: Path) -> Path:
        def make(scratch: Path) -> Path:
            arguments = [*_flags(model), "-O3", "-c", source, "-o", "out"]
            compiler.call(arguments, scratch, "the host model", MODELS)
            return scratch / "out"

        return lease.fetch(_entry_name(compiler, model, str(source.relative_to(MODELS))) + ".o", make)

    return _in_parallel(fetch_object, [file for file in model_files(model) if file.suffix == ".cpp"])


def model_files(model: str) -> list[Path]:
    """A model's own C++, and what the models share."""
    return sorted(file for part in ("common", model) for file in (MODELS / part).rglob("*.*"))


def _flags(model: str) -> tuple[str, ...]:
    return (*COMPILE_FLAGS, *(f"-I{MODELS / part / 'include'}" for part in ("common", model)))


def _in_parallel(make: Callable[[_Item], Path], items: Sequence[_Item]) -> list[Path]:
    pool = ThreadPoolExecutor(worker_count())
    try:
        return list(pool.map(make, items))
    finally:
        pool.shutdown(cancel_futures=True)


def _entry_name(compiler: Compiler, model: str, *parts: str | bytes) -> str:
    return cache.key([compiler.identity, *COMPILE_FLAGS, _model_key(model), *parts])


@functools.cache
def _model_key(model: str) -> str:
    files = model_files(model)
    return cache.key(part for file in files for part in (str(file.relative_to(MODELS)), file.read_bytes()))


def _included_files(folder: Path, text: bytes) -> dict[str, bytes]:
    """The files of `folder` that `text` includes, directly or not, by relative path."""
    files: dict[str, bytes] = {}
    pending = [("", text)]
    while pending:
        parent, text = pending.pop()
        for included in map(os.fsdecode, _INCLUDE.findall(text)):
            for path in (os.path.normpath(os.path.join(start, included)) for start in (parent, "")):
                if path not in files and is_inside(folder, path):
                    files[path] = read_source(folder / path)
                    pending.append((os.path.dirname(path), files[path]))
    return files


def read_source(file: Path) -> bytes:
    try:
        if file.stat().st_size > MAX_FILE_BYTES:
            raise InputError.at(None, f"{file} is over the limit of {MAX_FILE_BYTES >> 20} MiB")
        return file.read_bytes().removeprefix(b"\xef\xbb\xbf")
    except OSError as problem:
        raise InputError.at(None, f"cannot read {file}: {problem.strerror}") from None
