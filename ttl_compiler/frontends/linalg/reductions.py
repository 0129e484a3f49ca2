"""The reductions of `linalg` in index notation. Every sum is kept in `f32` or wider until it is complete."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from xdsl.dialects import arith
from xdsl.ir import Operation, SSAValue

from ttl_compiler.analysis.sizes import Sizes
from ttl_compiler.diagnostics import error
from ttl_compiler.frontends.linalg import integers
from ttl_compiler.frontends.linalg.elements import Elements, Value, bits_of
from ttl_compiler.frontends.linalg.indices import Index, Variable
from ttl_compiler.frontends.linalg.integers import EXACT, I32, Integer
from ttl_compiler.frontends.linalg.leaves import Expressions, Reduction
from ttl_compiler.ir.expressions import Node, where
from ttl_compiler.ir.loops import Loops
from ttl_compiler.ir.polynomials import value_at, volume
from ttl_compiler.ir.scalars import predicate

NEUTRAL = {"add": 0.0, "mul": 1.0, "max": -math.inf, "min": math.inf}


def factors_of(loops: Loops, result: int) -> Sequence[SSAValue]:
    """If that result is a matmul: the two floats that its body multiplies."""
    op, term = loops.combiner(result) or (None, None)
    is_product = isinstance(op, arith.AddfOp) and term is not None and isinstance(term.owner, arith.MulfOp)
    return (
        term.owner.operands
        if loops.reduced and term and is_product and isinstance(term.owner, Operation)
        else ()
    )


def unwidened(node: Node) -> Node:
    is_widened = node.kind == "cast" and node.dtype == "f32" and node.operands[0].dtype != "i32"
    return node.operands[0] if is_widened else node


@dataclass
class Reducer:
    """One `linalg` op, at one place of its results. `element` gives a value of its body."""

    expressions: Expressions
    elements: Elements
    sizes: Sizes
    loops: Loops
    axes: Sequence[Index]
    """Those that it reduces."""
    element: Callable[[SSAValue], Value]

    def result(self, number: int) -> Value:
        loops = self.loops
        first = self.element(loops.body.args[loops.first_out + number])
        if (found := loops.combiner(number)) is None:
            return self._position(number, first)
        op, term = found
        kind = {"and": "min", "ori": "max"}.get(name := op.name.removeprefix("arith.")[:3], name)
        bits = bits_of(term.type)
        if kind not in NEUTRAL or (kind != name and bits != 1) or (bits and kind == "mul"):
            raise error(op, f"a reduction by {op.name} is not supported on {term.type}")
        if bits:
            value = self.elements.integer(op, self.element(term))
            value = value if kind == "add" else value.read(bits, signed=op.name.endswith("si"))
            return self.elements.compute(op, [first, self._of_integers(op, kind, value, bits)])
        if factors := factors_of(loops, number):
            total = self._product(*(self.elements.real(op, self.element(factor)) for factor in factors))
        else:
            node = self.elements.real(op, self.element(term))
            total = self._reduce(
                kind, where(node.differs(node), NEUTRAL[kind], node) if "numf" in op.name else node
            )
        start = self.elements.real(op, first)
        return total if start.constant == NEUTRAL[kind] else self.elements.compute(op, [start, total])

    @property
    def _variables(self) -> tuple[Variable, ...]:
        return tuple(atom for axis in self.axes for atom in axis.terms if isinstance(atom, Variable))

    def _reduce(self, kind: str, term: Node, factors: tuple[Node, ...] = ()) -> Node:
        self.expressions.graph.source, narrow = self.loops.op, term if factors else unwidened(term)
        if not self._variables:
            return term
        if narrow is not term and kind in ("max", "min"):
            return self._reduce(kind, narrow).to(term.dtype)
        return self.expressions.leaf(Reduction(kind, self._variables, term, factors), term.dtype)

    def _product(self, a: Node, b: Node) -> Node:
        """What does not vary along the sum is applied to its result, so a 16-bit operand stays one."""
        steps: list[Callable[[Node], Node] | float] = []
        factors = tuple(self._bare(factor, steps) for factor in (a, b))
        total = self._reduce("add", a.like(factors[0]) * a.like(factors[1]), factors)
        for step in reversed(steps):
            total = step(total) if callable(step) else total
        scales = [step for step in steps if not callable(step)]
        return total * math.prod(scales) if scales else total

    def _bare(self, node: Node, steps: list[Callable[[Node], Node] | float]) -> Node:
        def is_fixed(other: Node) -> bool:
            return self.expressions.free(other).isdisjoint(self._variables)

        node = unwidened(node)
        if node.dtype != "f32" or not node.operands:
            return node
        first, *_, last = *node.operands[:1], *node.operands
        if node.kind == "scale":
            steps.append(node.number)
            return self._bare(first, steps)
        if node.kind == "div" and is_fixed(last):
            steps.append(lambda total: total / last)
            return self._bare(first, steps)
        if node.kind == "select" and is_fixed(first) and node.operands[1].constant == 0:
            steps.append(lambda total: where(first, 0, total))
            return self._bare(last, steps)
        return node

    def _of_integers(self, op: Operation, kind: str, x: Integer, bits: int) -> Integer:
        count = volume(variable.size for variable in self._variables)
        if kind != "add":
            # Whether all are -inf, as attention asks of its scores, can be read off their maximum.
            test = ~x.node if kind == "max" and x.node.is_inverted else x.node if kind == "min" else None
            if test and test.kind == "eq" and test.operands[1].constant == -math.inf:
                found = self._reduce("max", test.operands[0]).equals(-math.inf)
                return Integer.mask(found if kind == "min" else ~found)
            found = self._reduce(kind, x.node if x.is_small else x.wide)
            if not isinstance(count, int):
                # With no term it is infinite, which its bounds do not allow.
                found = found.apply(kind, found.like(x.like(x.low if kind == "max" else x.high).node))
            return Integer(found, x.low, x.high)
        if not isinstance(count, int) and (most := max(-x.low, x.high)) and (most == 1 or bits > 32):
            reason = "this sum of integers could overflow"
            self.sizes.limit(op, count, EXACT if most == 1 else I32[1] // most, reason)
        low, high = (end * value_at(count, self.sizes.most) for end in (min(x.low, 0), max(x.high, 0)))
        if max(-low, high) <= EXACT:
            return Integer(self._reduce(kind, x.real), low, high)
        if bits > 32:
            integers.check_range(x.node.graph, low, high)
        return Integer(self._reduce(kind, x.wide), *((low, high) if I32[0] <= low <= high <= I32[1] else I32))

    def _position(self, number: int, first: Value) -> Value:
        """Of the first extreme, as `select(term > extreme, index, position)` beside that extreme finds it."""
        loops, elements = self.loops, self.elements
        outs, choice = loops.body.args[loops.first_out :], loops.yielded[number].owner
        test = (
            choice.cond.owner if isinstance(choice, arith.SelectOp) and choice.rhs is outs[number] else None
        )
        if isinstance(choice, arith.SelectOp) and isinstance(test, arith.CmpfOp) and test.rhs in outs:
            kind = {"ogt": "max", "olt": "min"}.get(predicate(test), "")
            op, term = loops.combiner(outs.index(test.rhs)) or (test, None)
            if (
                op.name == f"arith.{kind}imumf"
                and term is test.lhs
                and [self.element(choice.lhs)] == [*self.axes]
            ):
                x, start = (elements.real(test, self.element(value)) for value in test.operands)
                place = elements.integer(choice, self.axes[0])
                beyond = place.real.like(place.high + 1)
                # Once the extreme is NaN, no later term passes the test.
                counts = place.real < self._reduce("min", where(x.differs(x), place.real, beyond))
                extreme = self._reduce(kind, where(counts, x, x.like(NEUTRAL[kind])))
                found = self._reduce("min", where(counts & x.equals(extreme), place.real, beyond))
                is_found = Integer.mask(extreme.apply(predicate(test)[1:], start))
                return integers.select(
                    is_found, Integer(found, 0, place.high), elements.integer(choice, first)
                )
        raise error(
            loops.op,
            f"result {number} of this reduction must be a sum, a product, an extreme or its position",
        )
