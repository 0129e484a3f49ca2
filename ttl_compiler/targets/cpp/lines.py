"""lines.json, which leads from a line of emitted C++ to the line of the input that it came from."""

import json
import zlib
from collections import defaultdict, deque
from collections.abc import Mapping, Sequence
from pathlib import PurePath
from typing import NamedTuple

from xdsl.ir import Operation

from ttl_compiler.diagnostics import position
from ttl_compiler.locations import file_locations

Origins = Sequence[tuple[str, Operation]]
"""Lines without their indentation, in the order printed, each with the op that it stands for."""


class Listing(NamedTuple):
    text: str
    origins: Origins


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


def _input_lines(listing: Listing, file: str) -> list[int]:
    """One for each line of the text, 0 where there is none."""
    pending: defaultdict[str, deque[int]] = defaultdict(deque)
    for line, op in listing.origins:
        place = next(iter(file_locations(op.location)), None)
        pending[line].append(place.line.data if place and place.filename.data == file else 0)
    return [found.popleft() if (found := pending[line.strip()]) else 0 for line in listing.text.splitlines()]
