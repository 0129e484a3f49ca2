"""Reads and writes .npz files of arrays. Nothing is ever unpickled."""

import io
import math
import zipfile
from collections.abc import Mapping
from typing import IO, Any

import numpy as np

from ttl_compiler.arrays import Array
from ttl_compiler.diagnostics import InputError, whole_file
from ttl_compiler.driver.files import reported, write_file
from ttl_compiler.limits import MAX_TENSOR_BYTES


def read_arrays(path: str) -> dict[str, Array]:
    arrays: dict[str, Array] = {}
    room = MAX_TENSOR_BYTES
    with reported(path, "read it"), open(path, "rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                for name in archive.namelist():
                    key = name.removesuffix(".npy")
                    with archive.open(name) as member:
                        shape, dtype = _header(member)
                    if dtype.hasobject:
                        raise InputError.at(
                            whole_file(path), f"{key} holds Python objects, which are never loaded"
                        )
                    if (room := room - math.prod(shape) * max(4, dtype.itemsize)) < 0:
                        limit = f"the limit of {MAX_TENSOR_BYTES >> 20} MiB for a run on this computer"
                        raise InputError.at(whole_file(path), f"{key}, of shape {shape}, passes {limit}")
                    with archive.open(name) as member:
                        arrays[key] = np.lib.format.read_array(member, allow_pickle=False)
        except InputError:
            raise
        except Exception as problem:  # zipfile, zlib and NumPy each have their own ways to fail.
            raise InputError.at(
                whole_file(path),
                f"this is not a whole .npz file ({problem}): write one with numpy.savez(file, arg0=...)",
            ) from None
    return arrays


def write_arrays(path: str, arrays: Mapping[str, Any]) -> None:
    buffer = io.BytesIO()
    np.savez(buffer, **arrays)
    write_file(path, buffer.getvalue())


def _header(member: IO[bytes]) -> tuple[tuple[int, ...], np.dtype[Any]]:
    npy = np.lib.format
    read = npy.read_array_header_1_0 if npy.read_magic(member) == (1, 0) else npy.read_array_header_2_0
    shape, _, dtype = read(member)
    return shape, dtype
