"""Runs one thread's scalar code over a box of cores, and gives its events with loops folded.

A run of iterations is folded when one symbolic iteration leaves the held blocks as it found them and
moves each carried scalar on by a fixed step. That is an induction, so nothing is sampled or guessed at:
a guess at a period only chooses which induction to try.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from xdsl.dialects import arith, scf
from xdsl.ir import Operation, Region, SSAValue

from ttl_compiler.analysis import affine
from ttl_compiler.analysis.affine import Counter, Integer, Refine
from ttl_compiler.analysis.footprints import Access
from ttl_compiler.analysis.lifetimes import Lifetimes, Point
from ttl_compiler.analysis.protocol.events import AtLaunch, Event, Repeat, UnprovenError
from ttl_compiler.analysis.protocol.held_blocks import HeldBlocks
from ttl_compiler.analysis.protocol.relevant_ops import RelevantOps, places
from ttl_compiler.dialects import ttl
from ttl_compiler.dialects.ttl.movement import couples_cores
from ttl_compiler.dialects.ttl.pipes import Pipe
from ttl_compiler.ir import scalars
from ttl_compiler.ir.linear import Linear
from ttl_compiler.ir.names import pipe_name
from ttl_compiler.ir.scf import handovers
from ttl_compiler.ir.threads import tensor_indices

_FAILED_FOLD_STEPS = 20
"""An induction that fails takes as long as this many plain ops, besides those that it evaluates."""


@dataclass(frozen=True)
class Launch:
    """A scalar that is known only at launch, as the expression that makes it."""

    name: str
    operands: tuple[Value, ...] = ()


Value: TypeAlias = Integer | float | Launch

DATA = Launch("data")
"""Any scalar that depends on an element of a block. Two such values need not be equal."""


class UndefinedOpError(Exception):
    """A scalar op or a loop has no meaning for the values that reach it, or an assert fails."""

    def __init__(self, op: Operation, reason: str) -> None:
        self.op, self.reason = op, reason


@dataclass
class Budget:
    """Ops left to evaluate, shared by all threads and cores."""

    steps: int


class Tracer:
    def __init__(
        self,
        life: Lifetimes,
        relevant: RelevantOps,
        depths: Mapping[int, int],
        core: tuple[Integer, Integer],
        budget: Budget,
    ) -> None:
        self.life, self.relevant, self.core, self.budget = life, relevant, core, budget
        self.held_blocks = HeldBlocks(life, depths)
        self.accesses: list[Access] = []
        arguments = zip(life.uses.func.args, tensor_indices(life.uses.func), strict=False)
        self.values: dict[SSAValue, Value] = {value: Launch(f"argument {n}") for value, n in arguments}
        self.posts: dict[Pipe, Integer] = dict.fromkeys(relevant.pipes, 0)
        """How many the thread has made. A handle is that count times the number of pipes, plus its pipe's."""
        self.unplaced: dict[ttl.ElementOp, None] = {}
        """Those that might leave their blocks."""
        self._is_sure = True
        """False in a region that only the data may lead to."""
        self.depth = 2
        self.strides: dict[tuple[scf.ForOp, int], list[int]] = {}
        """How far a loop's carried scalars moved in one period when it was last folded: the next guess."""

    def run(self) -> None:
        """Raises Refine for a counter of the cores, UnprovenError, UndefinedOpError or OverfullError."""
        self._region(self.life.uses.func.body)

    def _region(self, region: Region) -> None:
        self._release_at(region)
        steps = self.relevant.steps[region.block] if region.first_block else ()
        self.budget.steps -= len(steps) + 1
        for op in steps:
            self._op(op)
            self._release_at(op)

    def _release_at(self, point: Point) -> None:
        for block in self.life.missing.get(point, ()):
            self.held_blocks.forget(block)

    def _op(self, op: Operation) -> None:
        if op.name in scalars.SCALAR_OPS:
            self.values[op.results[0]] = self._scalar(op)
        elif isinstance(op, ttl.AcquireOp):
            self.held_blocks.acquire(op)
        elif isinstance(op, ttl.ReleaseOp):
            self.held_blocks.explicit_release(op)
        elif isinstance(op, scf.YieldOp):
            self._hand_over(op)
        elif isinstance(op, scf.ForOp):
            self._loop(op)
        elif isinstance(op, scf.IfOp | ttl.AssertOp):
            self._test(op, self.values[op.operands[0]])
        elif isinstance(op, ttl.NoReceiveOp):
            self.values[op.transfer] = -1
        elif isinstance(op, ttl.CoreXOp | ttl.CoreYOp):
            self.values[op.result] = self.core[isinstance(op, ttl.CoreYOp)]
        elif isinstance(op, ttl.CoreSpanOp):
            self.values.update({op.start: Launch("start"), op.length: Launch("length")})
        else:
            self.held_blocks.use(op)
            if isinstance(op, ttl.ElementOp):
                self._element(op)
            elif self.posts and couples_cores(op):
                self._pipe(op)
            elif isinstance(op, ttl.CopyOp) and op in self.relevant.copies and (view := op.slice):
                self.accesses.append(Access(op, tuple(self.values[start] for start in places(view))))
                if self.relevant.timed:
                    self.held_blocks.events.append(Event("copy", -1, len(self.accesses) - 1, op))
            elif self.relevant.timed and isinstance(op, ttl.TransferWaitOp):
                self.held_blocks.events.append(Event("done", -1, 0, op))

    def _test(self, op: scf.IfOp | ttl.AssertOp, condition: Value) -> None:
        if condition is DATA and isinstance(op, scf.IfOp):
            self._maybe(op)
        elif condition is DATA or (isinstance(op, ttl.AssertOp) and not (condition or self._is_sure)):
            raise UnprovenError(op, "whether this fails depends on an element of a block")
        elif isinstance(condition, Launch):
            raise UnprovenError(op, "this condition is known only at launch")
        elif isinstance(op, scf.IfOp):
            self._region(op.true_region if condition else op.false_region)
        elif not condition:
            raise UndefinedOpError(op, op.message.data)

    def _maybe(self, op: scf.IfOp | scf.ForOp) -> None:
        """A branch or a loop that the data steers. That is harmless where no other thread can tell."""
        barred = ttl.SyncOp | ttl.CopyOp if isinstance(op, scf.ForOp) else ttl.SyncOp
        if any(isinstance(inner, barred) or couples_cores(inner) for inner in op.walk()) or not all(
            map(scalars.is_scalar, op.result_types)
        ):
            raise UnprovenError(op, "the blocks that this moves depend on an element of a block")
        was_sure, self._is_sure = self._is_sure, False
        try:
            for region in op.regions:
                self.values.update((value, DATA) for body in region.blocks for value in body.args)
                self._region(region)
        finally:
            self._is_sure = was_sure
        self.values.update((result, DATA) for result in op.results)

    def _element(self, op: ttl.ElementOp) -> None:
        self.values.update((result, DATA) for result in op.results)
        for axis, (index, size) in enumerate(zip(map(self.values.get, op.indices), op.sizes, strict=True)):
            if not isinstance(index, int | Linear):
                self.unplaced[op] = None
            elif affine.is_negative(index) or affine.is_negative(size - 1 - index):
                if self._is_sure:
                    text = f"index {affine.concrete(index)} is out of bounds: axis {axis} has {size} elements"
                    raise UndefinedOpError(op, text)
                self.unplaced[op] = None

    def _pipe(self, op: Operation) -> None:
        numbers, events = self.relevant.pipes, self.held_blocks.events
        if isinstance(op, ttl.CopyOp) and (pipe := op.pipe):
            axes = zip(self.core, *(pipe.to if op.fills else pipe.sender), strict=True)
            if any(affine.is_negative(at - low) or affine.is_negative(high - at) for at, low, high in axes):
                role = "a destination" if op.fills else "the source"
                raise UndefinedOpError(op, f"that core is not {role} of {pipe_name(op, pipe)}")
            events.append(
                Event("post" if op.fills else "send", *self.held_blocks.place_of(op), op, pipe=pipe)
            )
            self.posts[pipe] += op.fills
            self.values[op.transfer] = self.posts[pipe] * len(numbers) + numbers[pipe]
        elif isinstance(handle := self.values[op.operands[0]], int | Linear) and not affine.is_negative(
            handle
        ):
            count = affine.floor_divide(handle, len(numbers))
            pipe = list(numbers)[affine.concrete(handle - count * len(numbers))]
            events.append(Event("arrive", -1, affine.concrete(self.posts[pipe] - count), op, pipe=pipe))

    def _scalar(self, op: Operation) -> Value:
        operands = [self.values[operand] for operand in op.operands]
        known = [value for value in operands if not isinstance(value, Launch)]
        if len(known) < len(operands):
            if DATA in operands:
                return DATA
            is_comparison = isinstance(op, arith.CmpiOp | arith.CmpfOp)
            return Launch(scalars.predicate(op) if is_comparison else op.name, tuple(operands))
        try:
            return affine.evaluate(op, known)
        except scalars.UndefinedError as problem:
            raise UndefinedOpError(op, str(problem)) from None

    def _hand_over(self, op: scf.ForOp | scf.YieldOp) -> None:
        self.values.update(
            {to: self.values[value] for value, to in handovers(op) if to in self.relevant.values}
        )
        self.held_blocks.rename(self.life.uses.passed(op), self.life.uses.moves(op))

    def _loop(self, op: scf.ForOp) -> None:
        start, stop, step = (self.values[bound] for bound in (op.lb, op.ub, op.step))
        if DATA in (start, stop, step):
            return self._maybe(op)
        if not isinstance(step, int | Linear):
            raise UnprovenError(op, "this step is known only at launch")
        if (step := affine.concrete(step)) <= 0:
            raise UndefinedOpError(op, f"the step is {step}, but a loop counts up")
        self._hand_over(op)
        if not isinstance(start, int | Linear) or not isinstance(stop, int | Linear):
            self._launch_loop(op, (start, stop, step))
        elif affine.is_negative(start - stop):
            self._iterate(
                op, start, step, affine.concrete(affine.floor_divide(stop - start + (step - 1), step))
            )
        slots = list(zip(op.body.block.args[1:], op.results, strict=True))
        self.values.update({result: self.values[a] for a, result in slots if result in self.relevant.values})
        results = self.life.uses.results(op)
        self.held_blocks.rename({new: old for old, new in results.items()}, results)

    def _launch_loop(self, op: scf.ForOp, limits: tuple[Value, ...]) -> None:
        before, held = _Checkpoint(self, op), dict(self.held_blocks.state)
        self._iteration(op, Launch("index", limits))
        self.held_blocks.mark_unread(held)
        if before.steps() != [0] * len(before.carried):
            raise UnprovenError(
                op, "this loop's trip count is known only at launch, and its iterations differ"
            )
        events = self.held_blocks.events
        events[before.events :] = [AtLaunch(limits, tuple(events[before.events :]), op)]

    def _iteration(self, op: scf.ForOp, index: Value) -> None:
        if self.budget.steps < 0:
            raise UnprovenError(op, "this loop's iterations follow no pattern that can be summarised")
        self.values[op.body.block.args[0]] = index
        self._region(op.body)

    def _iterate(self, op: scf.ForOp, start: Integer, step: int, count: int) -> None:
        """Runs `count` iterations in runs, each as long as can be folded."""
        ends, guesses = [0], 0
        while (done := ends[-1]) < count:
            period = 1
            if len(ends) > (guesses + 1) ** 2:
                # Runs keep ending, so perhaps the runs repeat. Ever rarer guesses cost no more than the runs.
                guesses += 1
                period = done - ends[-1 - guesses]
            ends.append(done + self._run(op, start + done * step, step, count - done, period))

    def _run(self, op: scf.ForOp, start: Integer, step: int, most: int, period: int) -> int:
        """Runs at least one iteration and at most `most`, and gives how many."""
        while (times := most // period) > 1:
            counter, before = Counter(times, self.depth), _Checkpoint(self, op)
            try:
                if done := self._fold(op, start, step, period, counter, before):
                    return done
                most = 1
            except Refine as refine:
                if refine.counter is not counter:
                    raise
                self.budget.steps -= _FAILED_FOLD_STEPS
                most, period = (refine.size or times) * period, period * refine.period
            finally:
                self.depth = counter.depth
            before.restore()
        self._iteration(op, start)
        return 1

    def _fold(
        self, op: scf.ForOp, start: Integer, step: int, period: int, counter: Counter, before: _Checkpoint
    ) -> int:
        """Tries one induction, and gives how many iterations it has run. At 0 the state must be restored.

        Work is repeated as seldom as can be, since each repetition doubles the time of a nest of loops.
        """
        steps = self.strides.pop((op, period), None) if before.carried else list[int]()
        if steps is None:
            self._iterate(op, start, step, period)
            if (steps := before.steps()) is None:
                return int(period == 1)
            before.restore()
        self.depth += 1
        before.advance(steps, affine.over(counter))
        inside = _Checkpoint(self, op)
        self._iterate(op, start + affine.over(counter) * (period * step), step, period)
        if inside.steps() != steps:
            # What held for every value of the counter holds for its first.
            before.keep_first(counter)
            return int(period == 1)
        self.strides[op, period] = steps
        before.advance(steps, counter.size)
        folded = self.accesses[before.accesses :]
        self.accesses[before.accesses :] = [a._replace(times=a.times * counter.size) for a in folded]
        events = self.held_blocks.events
        body, times = tuple(events[before.events :]), counter.size
        timed = self.relevant.timed
        if len(body) == 1 and isinstance(body[0], Repeat) and not timed:
            body, times = body[0].body, times * body[0].times
        events[before.events :] = [Repeat(times, body, counter if timed else None)] if body else []
        return counter.size * period


class _Checkpoint:
    """A tracer's state between two iterations of a loop."""

    def __init__(self, tracer: Tracer, loop: scf.ForOp) -> None:
        self._tracer, held_blocks = tracer, tracer.held_blocks
        self._arguments = [a for a in loop.body.block.args[1:] if a in tracer.relevant.values]
        self._state, self._faults = dict(held_blocks.state), len(held_blocks.faults)
        self.accesses = len(tracer.accesses)
        self.events = len(held_blocks.events)
        self.carried = self._scalars()

    def restore(self) -> None:
        held_blocks = self._tracer.held_blocks
        held_blocks.state = dict(self._state)
        del (
            held_blocks.events[self.events :],
            held_blocks.faults[self._faults :],
            self._tracer.accesses[self.accesses :],
        )
        self._set(self.carried)

    def keep_first(self, counter: Counter) -> None:
        """Takes all that has happened since to have happened with `counter` at 0."""

        def first(values: Sequence[Any]) -> tuple[Value, ...]:
            return tuple(_at_first(value, counter) for value in values)

        accesses = self._tracer.accesses
        accesses[self.accesses :] = [a._replace(starts=first(a.starts)) for a in accesses[self.accesses :]]
        self._set(first(self._scalars()))

    def steps(self) -> list[int] | None:
        """How far each carried scalar has moved since; None if the state has changed in any other way."""
        moved = [
            now - then
            if isinstance(now, int | Linear) and isinstance(then, int | Linear)
            else 0
            if now == then
            else None
            for then, now in zip(self.carried, self._scalars(), strict=True)
        ]
        steps = [step for step in moved if isinstance(step, int)]
        return steps if len(steps) == len(moved) and self._tracer.held_blocks.state == self._state else None

    def advance(self, steps: Sequence[int], times: Integer) -> None:
        """Sets the carried scalars to where they are after `times` such steps."""
        pairs = zip(self.carried, steps, strict=True)
        self._set(
            [value + times * step if isinstance(value, int | Linear) else value for value, step in pairs]
        )

    def _scalars(self) -> list[Value]:
        tracer = self._tracer
        counts = *tracer.held_blocks.spent.values(), *tracer.posts.values()
        return [*(tracer.values[a] for a in self._arguments), *counts]

    def _set(self, values: Sequence[Value]) -> None:
        tracer, held_blocks = self._tracer, self._tracer.held_blocks
        tracer.values.update(zip(self._arguments, values, strict=False))
        counts = (value for value in values[len(self._arguments) :] if isinstance(value, int | Linear))
        held_blocks.spent = dict(zip(held_blocks.spent, counts, strict=False))
        tracer.posts = dict(zip(tracer.posts, counts, strict=True))


def _at_first(value: Value, counter: Counter) -> Value:
    if isinstance(value, Launch) and value.operands:
        return Launch(value.name, tuple(_at_first(operand, counter) for operand in value.operands))
    return affine.at(value, {counter: 0}) if isinstance(value, Linear) else value
