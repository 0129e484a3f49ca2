"""Reads and writes .npz files of arrays. Nothing is ever unpickled."""

import io
import math
import zipfile
from collections.abc import Generator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import IO, Any

import numpy as np

from ttl_compiler.arrays import Array
from ttl_compiler.diagnostics import InputError, whole_file
from ttl_compiler.driver.files import reported, write_file
from ttl_compiler.limits import MAX_TENSOR_BYTES


@dataclass(frozen=True)
class Stored:
    """An array that is read when NumPy asks for it, so that a run can keep its rounded copy alone."""

    archive: zipfile.ZipFile
    name: str
    shape: tuple[int, ...]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        with _reading(str(self.archive.filename)), self.archive.open(self.name) as member:
            return np.lib.format.read_array(member, allow_pickle=False)


@contextmanager
def open_arrays(path: str) -> Generator[dict[str, Stored]]:
    arrays: dict[str, Stored] = {}
    room = MAX_TENSOR_BYTES
    with reported(path, "read it"):
        file = open(path, "rb")  # noqa: SIM115
    with file:
        with _reading(path):
            archive = zipfile.ZipFile(file)
            for name in archive.namelist():
                key = name.removesuffix(".npy")
                with archive.open(name) as member:
                    shape, dtype = _header(member)
                if dtype.hasobject:
                    raise InputError.at(
                        whole_file(path), f"{key} holds Python objects, which are never loaded"
                    )
                if (room := room - math.prod(shape) * max(4, dtype.itemsize)) < 0:
                    limit = f"the limit of {MAX_TENSOR_BYTES >> 30} GiB for a run on this computer"
                    raise InputError.at(whole_file(path), f"{key}, of shape {shape}, passes {limit}")
                arrays[key] = Stored(archive, name, shape)
        yield arrays


@contextmanager
def _reading(path: str) -> Generator[None]:
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as problem:  # zipfile, zlib and NumPy each have their own ways to fail.
        raise InputError.at(
            whole_file(path),
            f"this is not a whole .npz file ({problem}): write one with numpy.savez(file, arg0=...)",
        ) from None


def write_arrays(path: str, arrays: Mapping[str, Any]) -> None:
    buffer = io.BytesIO()
    np.savez(buffer, **arrays)
    write_file(path, buffer.getvalue())


def _header(member: IO[bytes]) -> tuple[tuple[int, ...], np.dtype[Any]]:
    npy = np.lib.format
    read = npy.read_array_header_1_0 if npy.read_magic(member) == (1, 0) else npy.read_array_header_2_0
    shape, _, dtype = read(member)
    return shape, dtype
