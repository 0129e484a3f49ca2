"""Pipes and nets, which the host makes and threads use."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Sized
from copy import copy
from functools import partial
from typing import Any

from ttl_compiler.analysis.ranges import Range
from ttl_compiler.dialects import ttl
from ttl_compiler.dialects.ttl import pipes
from ttl_compiler.dialects.ttl.pipes import Core, Rectangle
from ttl_compiler.frontends.python.building import builder
from ttl_compiler.frontends.python.scalars import Int, Integer
from ttl_compiler.ir.cores import is_among
from ttl_compiler.ir.pipes import check_corners


class Pipe:
    """From the core `src` to the core `dst`. Either part of `dst` may be a slice, for a multicast."""

    def __init__(self, src: Any, dst: Any) -> None:
        if not all(isinstance(end, Sized) and len(end) == 2 for end in (src, dst)):
            raise ValueError(f"a pipe leads from (column, row) to (column, row), not from {src} to {dst}")
        self.src, self.dst = (operator.index(src[0]), operator.index(src[1])), dst
        (left, right), (top, bottom) = map(_ends, dst)
        if min(*self.src, left, top) < 0:
            raise ValueError(f"a core has no negative place, as in this pipe from {src} to {dst}")
        self.dst_start, self.dst_end = (left, top), (right, bottom)
        self.is_collective = self.is_multicast = any(isinstance(part, slice) for part in dst)
        self.is_point_to_point = self.is_unicast = not self.is_collective
        self.net: PipeNet | None = None
        """The first that has it."""

    def __repr__(self) -> str:
        return f"Pipe(src={self.src}, dst={self.dst})"

    def create(self) -> ttl.CreatePipeOp:
        build = builder()
        number = build.grid.nets.setdefault(self.net or self, len(build.grid.nets))
        pipe = pipes.Pipe(self.src, Rectangle(self.dst_start, self.dst_end), number)
        return build.add(ttl.CreatePipeOp(pipe, self.net and self.net.name))

    def cores(self, *, sending: bool) -> list[Core]:
        return [self.src] if sending else Rectangle(self.dst_start, self.dst_end).cores


def _ends(part: Any) -> tuple[int, int]:
    if not isinstance(part, slice):
        return operator.index(part), operator.index(part)
    if None in (part.start, part.stop) or part.step not in (None, 1) or part.start >= part.stop:
        raise ValueError(f"{part} names no row of cores: it needs a start below its stop, and no step")
    return operator.index(part.start), operator.index(part.stop) - 1


class PipeNet:
    def __init__(self, pipes: Iterable[Pipe]) -> None:
        given: list[Any] = list(pipes)
        if not given or not all(isinstance(pipe, Pipe) for pipe in given):
            raise ValueError("a PipeNet needs a list of at least one ttl.Pipe")
        self.name: str | None = None
        self.pipes: list[Pipe] = [copy(pipe) if pipe.net else pipe for pipe in given]
        for pipe in self.pipes:
            pipe.net = self

    def __repr__(self) -> str:
        return f"PipeNet({self.pipes})"

    def if_src(self, callback: Callable[[Pipe], object]) -> None:
        """Calls it for each pipe that this core sends on, in the order of the list."""
        self._each(callback, sending=True)

    def if_dst(self, callback: Callable[[Pipe], object]) -> None:
        self._each(callback, sending=False)

    def is_src(self) -> Integer:
        return _is_here(self._cores(True))

    def is_dst(self) -> Integer:
        return _is_here(self._cores(False))

    def is_active(self) -> Integer:
        return _is_here(self._cores(True) | self._cores(False))

    def _cores(self, sending: bool) -> set[Core]:
        return {core for pipe in self.pipes for core in pipe.cores(sending=sending)}

    def _each(self, callback: Callable[[Pipe], object], *, sending: bool) -> None:
        build = builder()

        def call(pipe: Pipe) -> None:
            outer, build.cores = build.cores, build.cores.intersection(pipe.cores(sending=sending))
            try:
                callback(pipe)
            finally:
                build.cores = outer

        for pipe in self.pipes:
            check_corners(pipe.create(), build.grid.size)
            build.when(_is_here(set(pipe.cores(sending=sending))), partial(call, pipe))


def _is_here(cores: set[Core]) -> Integer:
    build = builder()
    if cores >= build.cores or cores.isdisjoint(build.cores):
        return cores >= build.cores
    return Int(is_among(build, cores, build.grid.size), Range(0, 1))
