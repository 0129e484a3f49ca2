"""Puts the user's names on the calls of a recording: the buffer, the C++ line and the line of the input."""

import json
import re
import zlib
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from ttl_compiler.host.manifest import is_inside
from ttl_compiler.host.recording import Act, Event, Layout, Site
from ttl_compiler.limits import MAX_FILE_BYTES

_QUEUE = re.compile(rb"InitBuffer\(\s*(?:this->)?([\w.\[\]]+?)(?:\.queue)?\s*,")


class Call(NamedTuple):
    """An event, in words. A text is empty where it is not known."""

    event: Event
    buffer: str
    cpp: str
    source: str

    @property
    def act(self) -> Act:
        return self.event.act

    @property
    def title(self) -> str:
        return f"{self.event.name} on {self.buffer}" if self.buffer else self.event.name

    @property
    def place(self) -> str:
        return ", ".join(filter(None, (self.source, self.cpp)))


def name_calls(events: Sequence[Event], layout: Layout, folder: Path) -> list[Call]:
    @cache
    def content(file: str) -> bytes:
        if not is_inside(folder, file) or (folder / file).stat().st_size > MAX_FILE_BYTES:
            return b""
        return (folder / file).read_bytes()

    @cache
    def origins(file: str) -> dict[int, str]:
        return _origins(content("lines.json"), file, content(file))

    @cache
    def queue_name(site: Site) -> str:
        found = _QUEUE.search(b"".join(content(site.file).splitlines()[site.line - 1 : site.line]))
        return found[1].decode() if found else ""

    def call(event: Event) -> Call:
        site, declared, buffer = event.site, event.declared, ""
        if event.buffer >= 0:
            buffer = layout.buffers.get(event.buffer) or queue_name(declared) or f"queue {event.buffer}"
        # A call inside a helper class has no line of its own in the input, but its queue has.
        source = origins(site.file).get(site.line) or origins(declared.file).get(declared.line, "")
        return Call(event, buffer, f"{site.file}:{site.line}" if site.line else "", source)

    return [call(event) for event in events]


def _origins(table: bytes, file: str, text: bytes) -> dict[int, str]:
    """The input's line for each line of `file`. Nothing, if the table is absent or the file was edited."""
    try:
        lines = json.loads(table)
        entry = lines["files"][file]
        if entry["crc32"] != zlib.crc32(text):
            return {}
        places = ((at, line) for at, line in enumerate(entry["lines"], 1) if line)
        return {at: line if isinstance(line, str) else f"{lines['source']}:{line}" for at, line in places}
    except (ValueError, LookupError, TypeError, RecursionError):
        return {}


def printable(text: str) -> str:
    """`text` without the characters that a terminal would obey, or that XML cannot hold."""
    return "".join(character if character.isprintable() else "\ufffd" for character in text)
