"""Finds an output of a command that would replace one of its inputs, or another output."""

import os
import stat
from collections.abc import Mapping

from ttl_compiler.driver.files import is_descriptor


def find_clash(outputs: Mapping[str, str | None], inputs: Mapping[str, str]) -> str | None:
    """A message for the first clash. `outputs` has paths by flag, and `inputs` names by path."""
    taken = {_identity("/dev/stdin" if path == "-" else path): name for path, name in inputs.items()}
    for flag, path in outputs.items():
        if path and not is_descriptor(path) and (identity := _identity(path)):
            if identity in taken:
                return f"{flag} {path} would overwrite {taken[identity]}"
            taken[identity] = f"the output of {flag}"
    return None


def _identity(path: str) -> tuple[int, int] | str | None:
    """Equal for all names of one file, which need not exist yet. A device or a pipe has none."""
    # As write_file does, this takes `missing/../name` for `name`.
    real = os.path.realpath(path)
    try:
        status = os.stat(path if os.path.exists(path) else real)
    except OSError:
        return real
    return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None
