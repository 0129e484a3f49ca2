"""A compiled folder: the fields of program.json that every target has, and how it is written and opened."""

from __future__ import annotations

import json
import os
import signal
import tempfile
import threading
from collections import UserDict
from collections.abc import Callable, Collection, Generator, Iterable, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ttl_compiler.diagnostics import InputError, warn, whole_file
from ttl_compiler.driver.files import reported
from ttl_compiler.formats import FLOATS
from ttl_compiler.host.manifest import FORMAT, Manifest
from ttl_compiler.limits import MAX_TENSORS
from ttl_compiler.registry import TARGETS
from ttl_compiler.target import Options, load_target

if TYPE_CHECKING:
    from ttl_compiler.host.program import HostProgram


SOURCE_FILE = "source.mlir"
"""The input, kept in the folder so that `ttl-run --check` has something to interpret."""


EXPECTED_FILE = "expected.json"
_COMMON_NAMES = ("README.md", "test.py", EXPECTED_FILE)
"""Files that no kernel needs, and that give way to the user's own."""


class Files(UserDict[str, Any]):
    """Texts by path. One that is given as a function is made when it is first read."""

    def __getitem__(self, name: str) -> str:
        if not isinstance(self.data[name], str):
            self.data[name] = self.data[name]()
        return self.data[name]


def described(
    files: Mapping[str, str | Callable[[], str]], fields: Mapping[str, object], options: Options
) -> Files:
    """The files with their program.json. `fields` are the target's own."""
    head = {"format": 1 if _fits_format_1(fields) else FORMAT, "target": options.target}
    fields = {**head, **fields, "fast_math": options.fast_math, "files": sorted(files)}
    return Files({**files, "program.json": _json_text(fields)})


def _json_text(fields: Mapping[str, object]) -> str:
    lines = ",\n".join(f"  {json.dumps(key)}: {_json_value(value)}" for key, value in fields.items())
    return f"{{\n{lines}\n}}\n"


def _without(files: Mapping[str, str], names: Collection[str]) -> dict[str, str]:
    fields = json.loads(files["program.json"])
    fields["files"] = [name for name in fields["files"] if name not in names]
    return {name: files[name] for name in files if name not in names} | {"program.json": _json_text(fields)}


def _fits_format_1(fields: Mapping[str, Any]) -> bool:
    entries = (*fields["tensors"], *fields.get("buffers", ()))
    return not fields.keys() & {"semaphores", "workspace", "kernel_type", "launches"} and all(
        each["dtype"] in FLOATS and "memory" not in each for each in entries
    )


def _json_value(value: Any) -> str:
    """On one line, but for a list of objects, which has a line for each."""
    match value:
        case [dict(), *_]:
            return "[\n" + ",\n".join(f"    {json.dumps(entry)}" for entry in value) + "\n  ]"
        case _:
            return json.dumps(value)


def load_folder(folder: Path) -> HostProgram:
    """The program in a compiled folder. Raises InputError if its program.json is damaged."""
    manifest = Manifest.read(folder)
    if manifest.get("launches") is None:
        return _load_kernel(folder)
    from ttl_compiler.driver.programs import TensorProgram

    return TensorProgram.of(manifest, manifest["target"].choice(*TARGETS), _load_kernel)


def _load_kernel(folder: Path) -> HostProgram:
    manifest = Manifest.read(folder)
    return load_target(manifest["target"].choice(*TARGETS)).host_program(manifest)


def folder_names(folder: Path) -> list[str]:
    """Of the parameters, if the kernel came from Python."""
    names = Manifest.read(folder).get("parameters")
    return [name.text() for name in names.items(MAX_TENSORS)] if names else []


def has_fast_math(folder: Path) -> bool:
    """A folder that does not say so is from before the option, and has the accuracy of --fast-math."""
    manifest = Manifest.read(folder)
    return manifest.get("fast_math") is None or manifest.flag("fast_math")


def write_for_run(folder: Path, files: Mapping[str, str]) -> None:
    """Without the test's values, which take a run of the interpreter."""
    write_folder(folder, {name: files[name] for name in files if name != EXPECTED_FILE})


def write_folder(folder: Path, files: Mapping[str, str]) -> None:
    """Writes a compiled folder, all or nothing. Only files of an earlier compile are replaced or removed."""
    with reported(folder, "write the folder"):
        earlier = compiled_files(folder)
        if own := [
            n for n in _COMMON_NAMES if n in files and n not in earlier and os.path.lexists(folder / n)
        ]:
            files = _without(files, own)
            for name in own:
                warn(
                    whole_file(folder / name),
                    "no earlier compile wrote this, so it is kept in the place of ours",
                )
        files = dict(files)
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
