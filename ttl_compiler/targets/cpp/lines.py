"""lines.json, which leads from a line of emitted C++ to the line of the input that it came from."""

from __future__ import annotations

import json
import zlib
from collections.abc import Mapping, Sequence
from pathlib import PurePath
from typing import NamedTuple

from xdsl.ir import Operation

from ttl_compiler.diagnostics import position
from ttl_compiler.locations import file_locations


class Listing(NamedTuple):
    text: str
    origins: Sequence[Operation | None] = ()
    """The op that each line stands for, from the first line on."""

    def between(self, before: str, after: str = "") -> Listing:
        return Listing(before + self.text + after, [*[None] * before.count("\n"), *self.origins])


def line_table(module: Operation, listings: Mapping[str, Listing]) -> dict[str, str]:
    """The file, by its name. A checksum lets a reader tell that the C++ has been edited since."""
    if (place := position(module)) is None:
        return {}
    files = {
        name: {"crc32": zlib.crc32(listing.text.encode()), "lines": _input_lines(listing, place.file)}
        for name, listing in listings.items()
    }
    table = {"source": PurePath(place.file).name, "files": files}
    return {"lines.json": json.dumps(table, separators=(",", ":")) + "\n"}


def _input_lines(listing: Listing, file: str) -> list[int | str]:
    """One for each line of the text: a number in `file`, `name:number` in another file, or 0 for none."""
    lines: list[int | str] = [0] * listing.text.count("\n")
    for number, op in enumerate(listing.origins):
        if op is not None and (places := file_locations(op.location)):
            name, line = places[0].filename.data, places[0].line.data
            lines[number] = line if name == file else f"{PurePath(name).name}:{line}"
    return lines
