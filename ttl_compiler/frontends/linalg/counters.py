"""Where a thread stands in its loops, and the index arithmetic that follows from that."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from xdsl.dialects import arith
from xdsl.ir import SSAValue

from ttl_compiler.frontends.linalg.indices import Atom, Index, Variable
from ttl_compiler.ir.folding import FoldingBuilder, Int
from ttl_compiler.ir.polynomials import Size, factors, quotient, times


@dataclass
class Counters:
    build: FoldingBuilder
    open_size: SSAValue
    blocks: Mapping[Variable, int]
    counters: dict[Variable, SSAValue] = field(default_factory=dict[Variable, SSAValue])
    """The number of the block, or the value of a variable that lies in none. One with no loop is at 0."""
    full: set[Variable] = field(default_factory=set[Variable])
    """Those whose block is known not to be the ragged last."""

    def size(self, size: Size) -> SSAValue:
        total = self.build.number(0)
        for term, factor in factors(size).items():
            part: Int = factor
            for _ in term:
                part = self.build.calculate(self.open_size, "*", part)
            total = self.build.calculate(part, "+", total)
        return total

    def count(self, variable: Variable) -> SSAValue:
        """Its blocks."""
        return self.build.calculate(self.size(variable.size), "ceil/", self.blocks.get(variable, 1))

    def index(self, index: Index, unit: int = 1) -> SSAValue:
        """At the corner of the block, in units that divide each of its terms."""
        total = self.size(quotient(index.constant, unit) or 0)
        for atom, factor in index.terms.items():
            step = times(factor, self.blocks.get(atom, 1)) if isinstance(atom, Variable) else factor
            if not isinstance(atom, Variable) or atom in self.counters:
                part = self.build.calculate(self._atom(atom), "*", self.size(quotient(step, unit) or 0))
                total = self.build.calculate(part, "+", total)
        return total

    def _atom(self, atom: Atom) -> SSAValue:
        if isinstance(atom, Variable):
            return self.counters[atom]
        build, number = self.build, self.index(atom.index)
        divisor = build.calculate(self.size(atom.divisor), "max", 1)
        whole = build.unique(arith.FloorDivSIOp(number, divisor))[0]
        return (
            build.calculate(number, "-", build.calculate(whole, "*", divisor)) if atom.is_remainder else whole
        )

    def inside(self, variable: Variable) -> SSAValue:
        """How much of the block lies before the variable's end."""
        block = self.blocks[variable]
        if variable in self.full or quotient(variable.size, block) is not None:
            return self.build.number(block)
        return self.build.calculate(self.index(Index(variable.size, {variable: -1})), "min", block, "inside")
