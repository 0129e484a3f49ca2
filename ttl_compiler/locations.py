"""Source locations. An op keeps its place in the IR text and, beside it, any `loc(...)` that it was given."""

from xdsl.dialects.builtin import (
    ArrayAttr,
    CallSiteLoc,
    FileLineColLoc,
    FusedLoc,
    LocationAttr,
    NameLoc,
    StringAttr,
    UnknownLoc,
)
from xdsl.ir import Attribute
from xdsl.utils.hints import isa

_PAIR = StringAttr("ttl.text_and_origin")


def with_origin(in_text: FileLineColLoc, written: LocationAttr) -> LocationAttr:
    """The location of an op that stands at `in_text` and was given the location `written`."""
    return in_text if isinstance(written, UnknownLoc) else FusedLoc(ArrayAttr([in_text, written]), _PAIR)


def as_written(location: Attribute) -> Attribute:
    """The location to print: the one that the op was given, or else its place in the text."""
    if isinstance(location, FusedLoc) and location.metadata == _PAIR:
        return _parts(location)[1]
    return location


def file_locations(location: Attribute) -> list[FileLineColLoc]:
    """Every file position inside `location`, the most specific first."""
    if isinstance(location, FileLineColLoc):
        return [location]
    return [found for part in _parts(location) for found in file_locations(part)]


def _parts(location: Attribute) -> tuple[Attribute, ...]:
    if isinstance(location, FusedLoc) and isa(location.locations, ArrayAttr):
        return location.locations.data
    if isinstance(location, CallSiteLoc):
        return location.callee, location.caller
    return (location.location,) if isinstance(location, NameLoc) else ()
