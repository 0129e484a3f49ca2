"""Decides which values of a function are written to memory, and by which kernel. All others are fused.

At first each is. From the last to the first, a value then goes into the kernels that use it, unless the
estimate says that they would be slower. The operands of matmuls come last, so that what follows one matmul
is fused with that one and not with the next.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import TypeAlias

from xdsl.dialects import arith, func
from xdsl.dialects.builtin import DenseArrayBase, TensorType, i64
from xdsl.ir import Operation, OpResult, SSAValue

from ttl_compiler.diagnostics import error
from ttl_compiler.frontends.linalg.indices import Space
from ttl_compiler.frontends.linalg.kernels import Kernel, Planner
from ttl_compiler.frontends.linalg.reading import Home
from ttl_compiler.frontends.linalg.reductions import factors_of
from ttl_compiler.ir.loops import Loops, sources
from ttl_compiler.ir.polynomials import value_at, volume

KERNELS = "ttl.kernels"
"""On an op: the number of the kernel that writes each of its results to memory, or -1."""

Group: TypeAlias = tuple[SSAValue, ...]

_VIEWS = (
    "tensor.cast",
    "tensor.collapse_shape",
    "tensor.expand_shape",
    "tensor.reshape",
    "tensor.extract_slice",
)
_SCALINGS = frozenset({"arith.extf", "arith.mulf", "arith.truncf", "arith.constant", "linalg.yield"})
_MOST_LOADS = 16
_DOUBT = 1.15
"""By how much an estimate must favour another launch."""


def mark(function: func.FuncOp, groups: Sequence[Group]) -> None:
    numbers = {value: number for number, group in enumerate(groups) for value in group}
    for op in function.body.ops:
        op.attributes.pop(KERNELS, None)
        if not numbers.keys().isdisjoint(op.results):
            op.attributes[KERNELS] = DenseArrayBase.from_list(
                i64, [numbers.get(value, -1) for value in op.results]
            )


def marked(planner: Planner) -> list[Group]:
    """The values of each kernel, in order. Any marks will do, if each kernel's values have one shape."""
    groups: dict[int, list[SSAValue]] = {}
    for op in planner.source.function.body.ops:
        numbers = op.attributes.get(KERNELS)
        for value, number in zip(
            op.results, numbers.get_values() if isinstance(numbers, DenseArrayBase) else (), strict=False
        ):  # pyright: ignore
            groups.setdefault(int(number), []).append(value)  # pyright: ignore
    groups.pop(-1, None)
    for values in groups.values():
        if len({*map(planner.source.sizes.shape, values)}) > 1:
            raise error(
                values[-1].owner if isinstance(values[-1].owner, Operation) else None,
                "the values of one kernel must have one shape",
            )
    return [tuple(values) for _, values in sorted(groups.items())]


def _operands(value: SSAValue) -> list[SSAValue]:
    """The tensors whose elements it needs."""
    if not isinstance(value, OpResult):
        return []
    if (loops := Loops.of(value.op)) is None:
        return [
            operand for operand in value.op.operands if value.op.name not in ("tensor.dim", "tensor.empty")
        ]
    needed = sources(loops.body, [loops.yielded[value.index]])
    own = [loops.op.operands[argument.index] for argument in loops.body.args if argument in needed]
    return own + [
        operand
        for op in loops.body.ops
        if op.name != "tensor.dim"
        for operand in op.operands
        if operand in needed and isinstance(operand.type, TensorType)
    ]


def _is_view(value: SSAValue) -> bool:
    """Whether it only moves, repeats or makes elements, at no cost to a kernel that reads through it."""
    op = value.owner
    if not isinstance(op, Operation) or not isinstance(value.type, TensorType):
        return True
    if (loops := Loops.of(op)) is None:
        return op.name in (*_VIEWS, "tensor.empty", "tensor.splat", "arith.constant")
    made = loops.yielded[op.results.index(value)].owner
    return not loops.reduced and (
        not isinstance(made, Operation) or made.parent is not loops.body or made.name == "tensor.extract"
    )


def _is_scaling(value: SSAValue) -> bool:
    loops = Loops.of(value.owner)
    if loops is None or loops.reduced or len(_operands(value)) != 1 or not loops.body.args[0].has_one_use():
        return False
    rounds = (
        op
        for op in loops.body.ops
        if isinstance(op, arith.TruncFOp) and not isinstance(op.input.owner, arith.ConstantOp)
    )
    return {op.name for op in loops.body.ops} <= _SCALINGS and not any(rounds)


def _matmul_operands(values: Sequence[SSAValue]) -> Iterator[SSAValue]:
    for value in values:
        if (loops := Loops.of(value.owner)) and factors_of(loops, loops.op.results.index(value)):
            work = [*loops.op.operands[: loops.first_out]]
            while work:
                if _is_view(operand := work.pop()) or _is_scaling(operand):
                    work += _operands(operand)
                else:
                    yield operand


class Fusion:
    def __init__(self, planner: Planner) -> None:
        self._planner, self._results = planner, {value for value, _ in planner.results}
        function, self._sizes = planner.source.function, planner.source.sizes
        self._users: dict[SSAValue, list[SSAValue]] = {value: [] for value in self._results}
        for value in (value for op in reversed(function.body.ops) for value in op.results):
            for operand in _operands(value) if value in self._users else ():
                self._users.setdefault(operand, []).append(value)
        values = [value for op in function.body.ops for value in op.results if value in self._users]
        self._candidates = [value for value in values if value in self._results or not _is_view(value)]
        self._stored = set[SSAValue](self._candidates)
        self._largest = max(map(self._volume, (*function.args, *self._results)))
        self._plans: dict[tuple[Group, frozenset[SSAValue]], Kernel] = {}
        self.groups: list[Group] = [(value,) for value in self._candidates]
        last = self._multiplied = set(_matmul_operands(self._candidates))
        order = sorted(self._candidates, key=lambda value: value not in last)[::-1]
        for value in order:
            self._fuse(value, estimates=False)
        # A value that is fused may make it worth fusing one of its users after all.
        for value in (*order, *order):
            self._fuse(value, estimates=True)
        for value in reversed(self._candidates):
            self._join(value)

    def _volume(self, value: SSAValue) -> int:
        return value_at(volume(self._sizes.shape(value)), self._planner.usual)

    def _readers(self, value: SSAValue) -> list[Group]:
        work, seen = [value], set[SSAValue]()
        while work:
            fresh = set(self._users[work.pop()]) - seen
            seen |= fresh
            work += fresh - self._stored
        return [group for group in self.groups if not seen.isdisjoint(group)]

    def _inputs(self, group: Group, stored: set[SSAValue]) -> frozenset[SSAValue]:
        work, seen = [*group], set[SSAValue]()
        while work:
            fresh = set(_operands(work.pop())) - seen
            seen |= fresh
            work += fresh - stored
        return frozenset(seen & stored).difference(group)

    def _cycles(self, groups: Sequence[Group], stored: set[SSAValue]) -> float:
        total = 0.0
        for group in groups:
            if (key := (group, self._inputs(group, stored))) not in self._plans:
                homes = {value: self._planner.wanted(value) for value in key[1]}
                self._plans[key] = self._planner.plan(
                    [(value, self._planner.wanted(value)) for value in group], homes
                )
            total += self._plans[key].cycles
        return total

    def _loads(self, group: Group, stored: set[SSAValue]) -> int:
        homes: Mapping[SSAValue, Home] = {
            value: self._planner.wanted(value) for value in self._inputs(group, stored)
        }
        reader, place = self._planner.reader(group, homes, Space({}))
        for value in group:
            reader.element(value, place)
        return len(reader.expressions.leaves)

    def _fuse(self, value: SSAValue, *, estimates: bool) -> None:
        if value in self._results or value not in self._stored:
            return
        readers, rest = self._readers(value), self._stored - {value}
        loops = Loops.of(value.owner)
        is_plain = len(readers) == 1 and not (loops and loops.reduced) and value not in self._multiplied
        # What is larger than every argument and result, as the scores of attention are, is never written.
        if is_plain or (estimates and self._volume(value) > self._largest):
            most = _MOST_LOADS * (1 + (not is_plain))
            is_better = len(_operands(value)) < 2 or all(self._loads(g, rest) <= most for g in readers)
        else:
            apart = estimates and self._cycles([(value,), *readers], self._stored)
            is_better = estimates and self._cycles(readers, rest) <= _DOUBT * apart
        if is_better:
            self.groups.remove((value,))
            self._stored = rest

    def _join(self, value: SSAValue) -> None:
        """With the next kernel over the same shape, unless one before that needs it."""
        if (alone := (value,)) not in self.groups:
            return
        readers = self._readers(value)
        for group in self.groups[self.groups.index(alone) + 1 :]:
            if self._sizes.shape(group[0]) == self._sizes.shape(value):
                joined = (value, *group)
                if self._cycles([joined], self._stored) <= _DOUBT * self._cycles(
                    [alone, group], self._stored
                ):
                    self.groups = [
                        joined if other is group else other for other in self.groups if other != alone
                    ]
                return
            if group in readers:
                return
