"""Exceptions of the user's host code, without our frames."""

import traceback
from types import TracebackType

from ttl_compiler.diagnostics import Diagnostic, InputError, Position, called_from
from ttl_compiler.frontends.python.source import is_library, position_in, shown_path

_HIDDEN = ("ttl_compiler", "importlib", "contextlib", "runpy", "inspect")


def users_traceback(problem: BaseException) -> TracebackType | None:
    """None if it has passed through none of the user's code."""
    entries: list[TracebackType] = []
    entry = problem.__traceback__
    while entry:
        module = str(entry.tb_frame.f_globals.get("__name__"))
        if module.partition(".")[0] not in _HIDDEN and (entries or not is_library(module)):
            entries.append(entry)
        entry = entry.tb_next
    shown = None
    for entry in reversed(entries):
        shown = TracebackType(shown, entry.tb_frame, entry.tb_lasti, entry.tb_lineno)
    return shown


def calls_of(problem: BaseException) -> list[Position]:
    """The user's frames, from the inside out."""
    frames = traceback.extract_tb(users_traceback(problem))
    return [position_in(frame.filename, frame.lineno, frame.colno) for frame in reversed(frames)]


def located(problem: BaseException) -> InputError | None:
    """An exception of the user's as an error where it was raised, with a note for each call."""
    calls, text = calls_of(problem), str(problem)
    if isinstance(problem, SyntaxError) and problem.filename:
        calls.insert(0, Position(shown_path(problem.filename), problem.lineno or 1, problem.offset or 1))
        text = problem.msg
    message = ": ".join(filter(None, (type(problem).__name__, text)))
    return InputError(Diagnostic("error", message, calls[0], (*called_from(calls[1:]),))) if calls else None
