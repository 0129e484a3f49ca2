"""The estimate for an AICore: a vector unit that works in strips, and a cube that shares only GM with it."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property

from ttl_compiler.formats import FORMATS
from ttl_compiler.frontends.linalg.accesses import Way
from ttl_compiler.frontends.linalg.estimates import Choice, Core, Work
from ttl_compiler.frontends.linalg.nests import Scope, Step
from ttl_compiler.integers import ceil_div, round_up
from ttl_compiler.ir.polynomials import value_at
from ttl_compiler.tensors import TILE_ELEMENTS, TILE_SIDE

_CONSTANTS = ("fill", "splat")
_MASK_PASSES = 4
_CALLS = {"spread": 3, "reduce": 3}
_REDUCE_ROW, _RUN = 7, 64
"""The cycles that end the reduction of a row, and the columns that one repeat covers."""
_STRIP_TEMPORARIES = 3
_LINE_BYTES = 512
_LAG = 2
"""The trips by which the cube runs ahead in a chain."""


class DenseWork(Work):
    def core(self, choice: Choice) -> Core:
        return _DenseCore(self, choice)

    @cached_property
    def far(self) -> set[Step]:
        """Those that the cube does or moves."""
        far: set[Step] = set()
        for step in self.steps if self.matmuls else ():
            if step.kind == "matmul" or self._is_operand(step):
                far.add(step)
            elif step.kind in ("store", "cast", "retype", "total", "relu"):
                source = step.inputs[0]
                far |= {step} if source in far and not self._is_operand(source) else set()
        return far

    def _is_operand(self, step: Step) -> bool:
        load = step.inputs[0] if step.kind == "transpose" else step
        if load.kind != "load" or load.detail.way is Way.ELEMENTS:
            return False
        users = (
            end
            for user in self.users[load]
            for end in (self.users[user] if user.kind == "transpose" else [user])
        )
        return all(user.kind == "matmul" for user in users)

    @cached_property
    def results(self) -> list[Step]:
        """What the cube hands to the vector cores."""
        far = (step for step in self.steps if step in self.far)
        return [step for step in far if step in self.operands or not self.far.issuperset(self.users[step])]

    @cached_property
    def operands(self) -> list[Step]:
        """What they hand to it, which may be a result of its own."""
        return [side for step in self.matmuls for side in step.inputs if not self._is_operand(side)]

    @cached_property
    def ends(self) -> list[Step]:
        """What the cube writes out."""
        return [*self.results, *(step for step in self.copies if step.kind == "store" and step in self.far)]

    @cached_property
    def chains(self) -> dict[Scope, int]:
        """The loops that hand over an operand made from a result, with the most products in such a row."""
        depths: dict[Step, int] = {}
        for step in self.steps:
            inner = (depths.get(each, 0) for each in step.inputs)
            depths[step] = max(inner, default=0) + (step.kind == "matmul")
        found = sorted(self.matmuls, key=depths.__getitem__)
        return {step.scope: depths[step] for step in found if depths[step] > 1}

    @cached_property
    def homes(self) -> dict[Scope, Scope]:
        """For the loop of each step that the cube does, the nearest in which a vector core has a part."""
        near = {step.scope for step in self.steps if not self.far.issuperset((step, *step.inputs))}
        near |= {self.nest, *(step.scope for step in self.ends)}
        return {step.scope: next(s for s in step.scope.outwards() if s in near) for step in self.far}

    @cached_property
    def vector_cores(self) -> int:
        """For each core of the grid. Two share the rows unless one would need the other's."""
        near = (step for step in self.steps if step not in self.far)
        crosses = any(s.kind == "transpose" or (s.kind == "reduce" and 0 in s.detail[1]) for s in near)
        return 2 if self.matmuls and not crosses else 1

    @cached_property
    def kept(self) -> set[Step]:
        """The computed blocks that lie whole in memory, as several expressions or an inner loop read them."""
        kept, readers = set[Step](), dict[Step, set[Step]]()
        for step in reversed(self.steps):
            users = self.users[step]
            found = {end for u in users for end in ({u} if u in kept or not readers.get(u) else readers[u])}
            if step.kind in ("store", "total", "matmul", "recall", "load", "iota") or step in self.far:
                continue
            readers[step] = found
            if step.kind in (*_CONSTANTS, "spread") or (
                self.is_held(step) and step.inputs[0] not in self.far
            ):
                continue
            is_whole = (step.kind == "reduce" and 0 in step.detail[1]) or any(
                user.kind == "transpose" or (user.scope is not step.scope and user.kind != "total")
                for user in users
            )
            kept |= {step} if is_whole or len(found) > 1 else set()
        return kept

    @cached_property
    def passes(self) -> dict[Step, float]:
        """How many times the vector unit goes over each block."""
        return {
            step: passes for step in self.steps if step not in self.far and (passes := self._passes(step))
        }

    def _passes(self, step: Step) -> float:
        """It computes in f32, so a block of 16 bits is cast as it comes, as it goes, and to be rounded."""
        is_narrow = FORMATS[step.dtype].bytes < 4
        if step.kind in ("load", "store"):
            return is_narrow
        if step.kind == "cast":
            return is_narrow * (
                2 - 2 * all(u.kind == "store" for u in self.users[step]) - (step in self.operands)
            )
        if step.kind == "transpose":
            return self.machine.transpose / self.machine.simple
        if step.kind in (*_CONSTANTS, "retype", "iota"):
            return 0
        return _MASK_PASSES if step.kind == "mask" else self.machine.passes.get(step.kind, 1)


class _DenseCore(Core):
    """Each loop takes as long as the busiest of the vector unit, the vector cores' copies and the cube."""

    def __init__(self, work: DenseWork, choice: Choice) -> None:
        super().__init__(work, choice)
        assert work.machine.cube is not None
        self._dense, self._cube = work, work.machine.cube
        self._unheld = [step for step in work.steps if step.kind == "total" and self._is_unheld(step)]

    def _is_unheld(self, total: Step) -> bool:
        """Whether the vector cores add up a sum of products, one too large to wait for their operands."""
        product = total.inputs[0]
        is_fed = product.kind == "matmul" and any(side in self._dense.operands for side in product.inputs)
        return is_fed and max(self._sides(total)) > self._cube.side

    def _own(self, step: Step) -> float:
        """The elements that a vector core has of it. Of a lone row it computes two."""
        rows, columns = self._sides(step)
        return columns * (rows / self._dense.vector_cores if step.axes[0] else min(rows, 2))

    def _depth(self, step: Step) -> int:
        return self._choice.depth if self._repeats(step.scope) > 1 else 1

    @cached_property
    def _fixed_bytes(self) -> float:
        work, total = self._dense, 4 * sum(map(self._own, self._unheld))
        for step in work.steps:
            size, own = self._own(step), FORMATS[step.dtype].bytes
            if step in work.far:
                continue
            if step.kind in ("load", "store", "iota"):
                total += own * self._elements(step) / work.vector_cores * self._depth(step)
            elif step.kind == "recall":
                own = own if step.inputs[0].kind in ("load", "recall") else 4
                total += own * self._elements(step) / work.vector_cores * self._count(step.scope.variables[0])
            elif step.kind == "total" or (step in work.kept and not self._overwrites(step)):
                total += 4 * size
        return total

    def _overwrites(self, step: Step) -> bool:
        """Whether it is made from a kept block of its shape, whose place it can take."""
        work = [*step.inputs]
        while work and not (work[-1] in self._dense.kept and work[-1].axes == step.axes):
            each = work.pop()
            work += each.inputs if each.axes == step.axes and each not in self._dense.far else ()
        return bool(work) and work[-1].scope is step.scope

    @cached_property
    def _handed_bytes(self) -> list[tuple[Scope, float]]:
        """Of each block that a vector core takes or gives."""
        work = self._dense
        results = [*work.results, *(total.inputs[0] for total in self._unheld)]
        return [
            *((step.scope, 4 * self._own(step)) for step in results),
            *((step.scope, FORMATS[step.dtype].bytes * self._own(step)) for step in work.operands),
        ]

    def bytes(self) -> float:
        near = (step for step in self._dense.steps if step not in self._dense.far)
        widest = max((self._sides(step)[1] for step in near), default=0)
        return self._fixed_bytes + widest * self._machine.column_bytes * (1 + bool(self._handed_bytes))

    def cycles(self) -> float:
        machine, depth, chains = self._machine, self._choice.depth, self._dense.chains
        queues = 2 * sum(size for _, size in self._handed_bytes)
        is_queued = self.bytes() + queues <= machine.memory
        vector = self._vector(machine.memory - self._fixed_bytes - queues * is_queued)
        (copies, waits), cube = self._copies(), self._cube_work()
        for scope, size in self._handed_bytes:
            copies[scope] += (time := self._repeats(scope) * size / machine.core_rate)
            vector[scope] += 0 if is_queued else time / 2 + self._repeats(scope) * machine.latency
        units = vector, copies, cube
        total, in_turn, exposed = max(sum(each.values()) for each in units), 0.0, 0.0
        for scope in dict.fromkeys((*vector, *copies, *cube)):
            times, entries = self._repeats(scope), self._repeats(scope.parent or scope)
            busy = [each[scope] / times for each in units]
            hops = 3 * bool(busy[2]) * (2 if scope in chains else 1)
            trip = sum(busy) + machine.latency * (hops + (scope in waits))
            if chains:
                period = max(*busy, trip / self._overlap(scope, times))
                in_turn += entries * trip + (times - entries) * period
                continue
            # Loops that follow each other overlap only by the blocks that their buffers hold.
            ahead = max(0, 1 - depth * entries / times) if scope.role == "reduction" else 1
            period = max(busy[1], (trip - busy[2]) / depth if scope in waits else 0)
            in_turn += max(times * busy[0], (times - 1) * period * ahead)
            exposed = max(exposed, trip - max(busy))
        return max(total, in_turn) + exposed + 2 * machine.latency + math.prod(self.groups)

    def _overlap(self, scope: Scope, times: int) -> int:
        """How many of its trips are under way at once, in a kernel with chains."""
        chains = self._dense.chains
        if any(scope in inner.outwards() for inner in chains if inner is not scope):
            return 1
        if scope not in chains:
            return times
        is_skewed = chains[scope] == 2 and not any(total.inputs[0].scope is scope for total in self._unheld)
        return 1 + _LAG * is_skewed

    def _vector(self, room: float) -> defaultdict[Scope, float]:
        """Strips share the `room`."""
        totals, machine = defaultdict[Scope, float](float), self._machine
        room, each = max(room, 1024), machine.simple / TILE_ELEMENTS
        for step, passes in (*self._dense.passes.items(), *((total, 1) for total in self._unheld)):
            block = step.inputs[0] if step.kind == "reduce" else step
            size, columns = self._own(block), self._sides(block)[1]
            rows = size / columns
            strips = min(max(rows / 2, 1), math.ceil(4 * _STRIP_TEMPORARIES * size / room))
            calls, extra = _CALLS.get(step.kind, passes), 0.0
            if step.kind == "reduce":
                calls += min(rows / strips, columns / _RUN) if 1 in step.detail[1] else math.log2(rows)
                extra = _REDUCE_ROW * rows * (1 in step.detail[1])
            elif not block.axes[1] and step not in self._dense.kept and step.kind != "total":
                size = rows
            scope = step.detail[0] if step.kind == "total" else step.scope
            totals[scope] += self._repeats(scope) * (
                calls * strips * machine.call + passes * size * each + extra
            )
        return totals

    def _shape(self, step: Step) -> tuple[int, int]:
        """Of what a copy moves: rows, and the bytes of each."""
        sides = zip(self._sides(step), step.axes, strict=True)
        rows, columns = (min(side, value_at(v.size, self._work.usual)) if v else 1 for side, v in sides)
        return rows, round_up(columns * FORMATS[step.dtype].bytes, 32)

    def _copies(self) -> tuple[defaultdict[Scope, float], set[Scope]]:
        """The cycles of a vector core's own, and the loops that have any."""
        work, machine, totals = self._dense, self._machine, defaultdict[Scope, float](float)
        for step in (step for step in work.copies if step not in work.far):
            (rows, length), halves = self._shape(step), work.vector_cores if step.axes[0] else 1
            if step.detail.way is Way.ELEMENTS:
                time = rows / halves * (machine.latency + machine.gather * length / FORMATS[step.dtype].bytes)
            else:
                cores = math.prod(self.groups) * halves / (self._sharers(step) if work.matmuls else 1)
                time = rows * length / halves / min(machine.core_rate, machine.rate / cores)
            totals[step.scope] += self._repeats(step.scope) * max(time, 8 * machine.call)
        return totals, {*totals}

    def _cube_work(self) -> defaultdict[Scope, float]:
        """Its products overlap its copies, which all share one link."""
        work, cube, machine = self._dense, self._cube, self._machine
        links, products = defaultdict[Scope, float](float), defaultdict[Scope, float](float)
        miss = 1 / min(cube.core_rate, machine.rate / math.prod(self.groups)) - 1 / machine.shared_rate
        for step in work.matmuls:
            times, sides, size = self._repeats(step.scope), self._sides(step), FORMATS[step.dtype].bytes
            depth, parts = self._sides(step.inputs[0])[1], [ceil_div(side, cube.side) for side in sides]
            calls = math.prod(parts) * ceil_div(depth * size, _LINE_BYTES // 2)
            loads = [depth * size * sides[n] * parts[1 - n] for n in (0, 1)]
            multiply = (
                math.prod(sides) * depth / TILE_SIDE**3 * machine.product[size > 2] + calls * machine.call
            )
            to_l0 = sum(load / rate for load, rate in zip(loads, cube.load_rates, strict=True))
            products[work.homes[step.scope]] += times * max(
                multiply, to_l0 + 4 * calls * machine.call, calls * machine.latency / 4
            )
            times_of = [load / self._rate(side) for load, side in zip(loads, step.inputs, strict=True)]
            saved = max(times_of[n] * (1 - 1 / uses) for n in (0, 1) for uses in self._uses(step, n, parts))
            links[work.homes[step.scope]] += times * (sum(times_of) - saved)
        for step in (step for step in work.copies if step in work.far):
            rows, length = self._shape(step)
            links[work.homes[step.scope]] += self._fresh(step) * rows * length * miss / self._sharers(step)
        for step in (*work.ends, *(total.inputs[0] for total in self._unheld)):
            times, is_store = self._repeats(step.scope), step.kind == "store"
            size = self._elements(step) * (FORMATS[step.dtype].bytes if is_store else 4)
            links[work.homes[step.scope]] += size * (
                times / self._rate(step) + (not is_store) * min(times, cube.slots) * miss
            )
        return max(links, products, key=lambda each: sum(each.values()))

    def _fresh(self, step: Step) -> float:
        """How many different blocks a core moves."""
        variables, times = step.detail.load.number.variables, self._repeats(step.scope)
        for scope in step.scope.outwards():
            if scope.parent and scope.role != "reduction":
                trips = self._repeats(scope) / self._repeats(scope.parent)
                same = math.prod(self._count(v) for v in scope.variables if v not in variables)
                times /= min(trips, same)
        return times

    def _rate(self, step: Step) -> float:
        """From and to L2. Rows that are not whole lines are slower, unless they follow each other."""
        step = step.inputs[0] if step.kind == "transpose" else step
        column = step.axes[1]
        is_cut = step.kind in ("load", "store") and column is not None and self._count(column) > 1
        is_off = is_cut and self._shape(step)[1] % _LINE_BYTES != 0
        return self._machine.shared_rate * (self._cube.off_line if is_off else 1)

    def _uses(self, product: Step, side: int, parts: list[int]) -> Iterator[float]:
        """How often an operand serves for each time that it is loaded, if it stays in L1."""
        yield 1
        operand = product.inputs[side]
        if operand in self._dense.operands:
            return
        variables = (
            operand.inputs[0] if operand.kind == "transpose" else operand
        ).detail.load.number.variables
        size, uses = self._elements(operand) * FORMATS[operand.dtype].bytes, parts[1 - side]
        for scope in product.scope.outwards():
            trips = self._repeats(scope) / self._repeats(scope.parent or scope)
            if scope.role == "reduction" and not variables.isdisjoint(scope.variables):
                size *= trips
                continue
            if size / (parts[side] if side == 0 else 1) <= self._cube.memory:
                yield uses
            if size > self._cube.memory or (trips > 1 and not variables.isdisjoint(scope.variables)):
                return
            yield (uses := uses * trips)
