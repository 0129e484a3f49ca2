"""Python's loops: left for run time where they can be, and else unrolled."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import partial
from typing import Any

from xdsl import ir
from xdsl.dialects import arith, scf
from xdsl.ir import Region
from xdsl.rewriter import InsertPoint

from ttl_compiler.analysis.ranges import Range
from ttl_compiler.diagnostics import CompileError
from ttl_compiler.frontends.python import scalars
from ttl_compiler.frontends.python.building import LimitError, Raised, Signal, ThreadBuilder
from ttl_compiler.frontends.python.flow import Abandoned, Arm, Cell, Contents, Deferred, Flow, forced
from ttl_compiler.frontends.python.merging import Form, Results, Same, joined
from ttl_compiler.frontends.python.scalars import (
    Dynamic,
    Int,
    Integer,
    NotStatic,
    compare,
    extreme,
    index,
    range_of,
)
from ttl_compiler.ir.folding import INDEX
from ttl_compiler.ir.scf import terminator
from ttl_compiler.limits import MAX_THREAD_STEPS

_SHORT = 32
"""A loop of no more iterations is unrolled if that makes a branch needless."""
_MOST_FOLDED = 1024
"""The same for a loop that only counts, whose results are then Python's own numbers."""
_MOST_PEELED = 3
_MOST_UNROLLED_WHILE = 4
_MOST_ATTEMPTS = 8


@dataclass(eq=False)
class Count(Dynamic):
    """A `range` whose bounds are known only at run time."""

    start: Any
    stop: Any
    step: Any

    @property
    def size(self) -> Integer:
        return extreme("max", -((self.start - self.stop) // self.step), 0)

    def __getitem__(self, number: Any) -> Integer:
        scalars.require(
            compare("<", extreme("max", number, -1 - number), self.size),
            "IndexError: range object index out of range",
        )
        return self.at(number + scalars.select(compare("<", number, 0), self.size, 0))

    def at(self, number: Any) -> Integer:
        return self.start + number * self.step

    def __len__(self) -> int:
        return len(range(self.start, self.stop, self.step))

    def __iter__(self) -> Any:
        return iter(range(self.start, self.stop, self.step))


class Restart(Signal):
    """A variable is read after a loop that did not carry it. The thread must be compiled again."""


class _Unrollable(Signal):
    """The loop is better unrolled, or with its first iteration apart."""


class Loops(Flow):
    def __init__(self, build: ThreadBuilder, kept: set[Hashable]) -> None:
        super().__init__(build)
        self._kept = kept
        """Each variable that is known to outlive a loop, by the loop's place and its name."""
        self._counted: list[Cell] = []
        """The exits of the `while` loops whose iterations are being counted."""

    def count(self, numbers: Count, body: Callable[[Integer], object], *, unroll: bool = False) -> None:
        """Runs `body` for each number. Where the first iterations are unlike the rest, those are unrolled."""
        site, start, stop, step = self.build.site, numbers.start, numbers.stop, numbers.step
        if range_of(step).low < 1:
            return self.count(Count(0, numbers.size, 1), lambda n: body(numbers.at(n)), unroll=unroll)
        if any(isinstance(bound, Int) for bound in (start, stop, step)):
            if isinstance(size := (stop - start), Int) or isinstance(step, Int):
                return self._peeled(start, stop, step, body, 0)
            if unroll:
                return self.count(Count(0, size, step), lambda n: body(start + n), unroll=True)
            trips = len(range(0, size, step))
        else:
            trips = max(0, -((start - stop) // step))
        reason: BaseException | None = None
        for done in range(trips):
            self.build.site = site
            if not unroll and trips - done > 1 and not done & done - 1:
                try:
                    return self._roll(start + done * step, stop, step, body, trips - done, done)
                except LimitError:
                    raise
                except (CompileError, Raised, Abandoned, NotStatic, _Unrollable) as problem:
                    reason = problem
            try:
                self.build.spend(MAX_THREAD_STEPS if done > _MOST_PEELED and trips > MAX_THREAD_STEPS else 1)
                self.unless_left(lambda done=done: body(start + done * step))
            except LimitError as limit:
                notes = reason.diagnostics if isinstance(reason, CompileError) else ()
                why = [
                    site.message("note", f"this loop is unrolled, because {note.message}") for note in notes
                ]
                raise LimitError(*limit.diagnostics[:1], *why) from None
            if self.has_left() is True:
                break

    def _peeled(
        self, start: Any, stop: Integer, step: Integer, body: Callable[[Integer], object], done: int
    ) -> None:
        """The number of iterations is known only at run time."""
        site = self.build.site
        if (runs := compare("<", start, stop)) is False:
            return
        try:
            return self._roll(start, stop, step, body, None, done)
        except LimitError:
            raise
        except (CompileError, Raised, Abandoned, NotStatic, _Unrollable):
            most = -((range_of(start).low - range_of(stop).high) // range_of(step).low)
            if done >= _MOST_PEELED and done + most > _SHORT:
                raise

        def first_and_rest() -> None:
            self.unless_left(lambda: body(start))
            if self.has_left() is not True:
                self.build.site = site
                self._peeled(start + step, stop, step, body, done + 1)

        self.build.site = site
        self.branch(runs, first_and_rest, lambda: None)

    def _roll(
        self,
        start: Integer,
        stop: Integer,
        step: Integer,
        body: Callable[[Integer], object],
        trips: int | None,
        done: int,
    ) -> None:
        """Builds the body until the forms of what it carries stay as they are."""
        build, site, frozen = self.build, self.build.site, len(self.frozen)
        is_short = trips is not None and trips <= _SHORT
        span = Range(range_of(start).low, max(range_of(start).low, range_of(stop).high - 1))
        if trips is not None:
            span = Range(span.low, range_of(start).high + (trips - 1) * range_of(step).high)
        forms: dict[Cell, Form] = {}
        for _ in range(_MOST_ATTEMPTS):
            entries = {cell: self._entry(cell) for cell in forms}
            firsts = [operand for cell, form in forms.items() for operand in form.operands(entries[cell])]
            types = [value.type for value in firsts]
            block = ir.Block([scf.YieldOp.create()], arg_types=[INDEX, *types])
            bounds = [*map(index, (start, stop, step)), *firsts]
            loop = build.add(scf.ForOp.create(operands=bounds, result_types=types, regions=[Region(block)]))
            effects = build.effects

            def iteration(block: ir.Block = block, forms: dict[Cell, Form] = forms) -> dict[Cell, Any]:
                self._bind(forms, Results(iter(block.args[1:]), self.split, is_short))
                self.unless_left(
                    lambda: body(Int(block.args[0], span, is_short and scalars.is_counter(start)))
                )
                return {cell: self._entry(cell) for cell in forms}

            try:
                arm = self.run_arm(block, iteration)
                if arm.end:
                    raise arm.end
                grown = self._grown(forms, arm)
                if done < 2 and any(form.lacks_blocks for form in grown.values()):
                    raise _Unrollable
                if grown == forms:
                    if (
                        build.effects == effects
                        and (trips or _MOST_FOLDED + 1) <= _MOST_FOLDED
                        and _is_closed(loop)
                    ):
                        raise _Unrollable
                    return self._finish(loop, forms, arm, always_runs=trips is not None)
            except BaseException:
                build.discard(loop)
                while len(self.frozen) > frozen:
                    self.frozen.popitem()
                raise
            build.discard(loop)
            forms = grown
        raise CompileError(
            site.message("error", "what this loop carries changes its kind in every iteration")
        )

    def _entry(self, cell: Cell) -> Any:
        return cell.binding.value if isinstance(cell, Contents) else self.freeze(self.load(cell))

    def _bind(self, forms: dict[Cell, Form], results: Results, *, is_after: bool = False) -> None:
        for cell, form in forms.items():
            value = self.contents(cell, form.build(results))
            if not isinstance(cell, Contents):
                self.freeze(value)
            self.store(cell, value, cell.binding.since if is_after else None)
            self.named(cell, value)

    def _grown(self, forms: dict[Cell, Form], arm: Arm) -> dict[Cell, Form]:
        """The forms of all that an iteration hands to the next."""
        grown = dict(forms)
        for cell, binding in arm.after.items():
            if cell in forms or self._is_read(cell, arm):
                form = forms.get(cell) or Same(self._entry(cell))
                if (new := joined(form, forced(binding.value)).widened(form)) != form:
                    grown[cell] = new
        return grown

    def _finish(self, loop: scf.ForOp, forms: dict[Cell, Form], arm: Arm, always_runs: bool) -> None:
        end = terminator(arm.block)
        with self.build.inserting(InsertPoint.before(end)):
            end.operands = [v for cell, form in forms.items() for v in form.operands(arm.result[cell])]
        for cell, binding in arm.after.items():
            if cell not in forms and not self._is_read(cell, arm):
                since = min(binding.since, binding.since if always_runs else cell.binding.since)
                self.store(cell, Deferred(partial(self._keep, self._key(cell))), since)
        self._bind(forms, Results(iter(loop.results), self.split), is_after=True)

    def _is_read(self, cell: Cell, arm: Arm) -> bool:
        return cell in arm.exposed or isinstance(cell, Contents) or self._key(cell) in self._kept

    def _key(self, cell: Cell) -> Hashable:
        return self.build.site, cell.name

    def _keep(self, key: Hashable) -> None:
        self._kept.add(key)
        raise Restart

    def leave(self, cell: Cell) -> None:
        """A `return`, a `break` or a `continue`."""
        if any(cell.born <= counted.born for counted in self._counted):
            raise Abandoned
        self.store(cell, True)

    def repeat(self, iteration: Callable[[], object], leave: Cell) -> None:
        """A `while` loop, whose iteration leaves it when the test fails.

        TTL's loops count. So this follows the path that never leaves, until the ranges of its integers show
        that it must, and takes that many iterations for a bound.
        """
        trips = 0

        def follow() -> None:
            nonlocal trips
            while True:
                trips += 1
                self.build.spend()
                iteration()

        site = self.build.site
        scratch = ir.Block([scf.YieldOp.create()])
        holder = self.build.add(
            scf.IfOp.create(operands=[scalars.condition(True)], regions=[Region(scratch), Region()])
        )
        self._counted.append(leave)
        try:
            self.run_arm(scratch, follow)
        except LimitError:
            text = f"this loop is not known to end within {trips} iterations: write it as a loop over range()"
            raise LimitError(site.message("error", text)) from None
        finally:
            self._counted.pop()
            self.build.discard(holder)
        self.count(Count(0, trips, 1), lambda _: iteration(), unroll=trips <= _MOST_UNROLLED_WHILE)


def _is_closed(loop: scf.ForOp) -> bool:
    """Whether it reads nothing from outside but constants."""
    owners = (operand.owner for op in loop.walk() for operand in op.operands)
    return all(loop.is_ancestor(owner) or isinstance(owner, arith.ConstantOp) for owner in owners)
