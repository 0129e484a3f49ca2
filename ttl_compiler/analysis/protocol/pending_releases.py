"""Checks conditional releases as a thread runs, where the text alone cannot pair them with blocks."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import Generic, TypeVar

from xdsl.ir import Operation

from ttl_compiler.diagnostics import CompileError, error, note
from ttl_compiler.dialects import ttl
from ttl_compiler.ir.names import buffer_name

_Block = TypeVar("_Block", bound=Hashable)


@dataclass(frozen=True)
class PendingReleases(Generic[_Block]):
    """The explicit releases of one end of a buffer that ran while no spent block was there to end.

    The caller counts spent blocks: those past their last use that no explicit release has claimed. A
    release that finds one takes it, and never comes here. Any other is owed by one of the blocks that
    were held when it ran, and is right if one of those is never used again.
    """

    debts: tuple[tuple[ttl.ReleaseOp, frozenset[_Block]], ...] = ()
    """Oldest first, so each set of candidates is within the next."""

    def owe(self, release: ttl.ReleaseOp, held: Iterable[_Block]) -> PendingReleases[_Block]:
        """After an explicit release. Raises CompileError if it has nothing to end."""
        candidates = frozenset(held)
        if len(candidates) <= len(self.debts):
            raise nothing_held(release)
        return PendingReleases((*self.debts, (release, candidates)))

    def use(self, block: _Block, op: Operation) -> PendingReleases[_Block]:
        """After `op` uses a block. Raises CompileError if a release must have ended that block."""
        if not self.debts:
            return self
        debts = tuple((release, candidates - {block}) for release, candidates in self.debts)
        for earlier, (release, candidates) in enumerate(debts):
            if len(candidates) <= earlier:
                raise used_after(release, op)
        return PendingReleases(debts)

    def settle(self, block: _Block) -> tuple[PendingReleases[_Block], bool]:
        """After a block's lifetime ends; and whether it paid a debt, rather than becoming a spent block."""
        paid = next((i for i, (_, candidates) in enumerate(self.debts) if block in candidates), None)
        left = (debt for i, debt in enumerate(self.debts) if i != paid)
        return PendingReleases(
            tuple((release, candidates - {block}) for release, candidates in left)
        ), paid is not None

    def renamed(self, names: Mapping[_Block, _Block]) -> PendingReleases[_Block]:
        return PendingReleases(
            tuple((op, frozenset(names.get(b, b) for b in blocks)) for op, blocks in self.debts)
        )


def in_flight(release: Operation, copy: Operation) -> CompileError:
    """The error for a block that is released before its copy is known to be complete."""
    return error(
        release,
        "a block is released while its copy is in flight: ttl.wait must come before the push or pop",
        note(copy, "the copy" if isinstance(copy, ttl.CopyOp) else "the copy is waited for here"),
    )


def nothing_held(release: ttl.ReleaseOp) -> CompileError:
    return error(
        release, f"{release.name} has nothing to release: no block of {buffer_name(release)} is held"
    )


def used_after(release: ttl.ReleaseOp, op: Operation) -> CompileError:
    if isinstance(op, ttl.TransferWaitOp):
        return in_flight(release, op)
    verb = "pushed" if release.side == "producer" else "popped"
    return error(
        op,
        f"use after release: this block of {buffer_name(release)} has been {verb}",
        note(release, f"{verb} here, when every held block still had a use to come"),
    )
