"""A kernel in index notation: a graph of elementwise ops, whose leaves read tensors, count or reduce."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from ttl_compiler.formats import STORED_AS, DType
from ttl_compiler.frontends.linalg.indices import Guards, Index, Variable
from ttl_compiler.ir.expressions import Graph, Node
from ttl_compiler.ir.launches import Role
from ttl_compiler.ir.polynomials import Size, volume


@dataclass(frozen=True, eq=False)
class Tensor:
    """One in a device's memory."""

    role: Role
    name: str
    shape: tuple[Size, ...]
    dtype: DType
    data: bytes | None = None

    @property
    def stored(self) -> DType:
        return STORED_AS.get(self.dtype, self.dtype)

    @property
    def matrices(self) -> tuple[Size, Size, Size]:
        """Their number, their height and their width."""
        *leading, height, width = 1, 1, *self.shape
        return volume(leading), height, width


class Load(NamedTuple):
    """The element of that number, in row-major order. Where a guard fails it may be anything."""

    tensor: Tensor
    number: Index
    guards: Guards = ()


class Reduction(NamedTuple):
    """Joins a term for each value of the variables, by `add`, `mul`, `max` or `min`.

    Those variables hide any of the same name outside. A matmul's term is the product of its two `factors`.
    """

    kind: str
    variables: tuple[Variable, ...]
    term: Node
    factors: tuple[Node, ...] = ()


Leaf: TypeAlias = Load | Reduction | Index


class Expressions:
    """A leaf is an `argument` of the graph, whose number is its place in `leaves`."""

    def __init__(self, graph: Graph) -> None:
        self.graph, self.leaves = graph, list[Leaf]()
        self._numbers: dict[Leaf, int] = {}
        self._free: dict[Node, frozenset[Variable]] = {}
        self._depths: dict[Node, int] = {}

    def leaf(self, leaf: Leaf, dtype: DType) -> Node:
        if (number := self._numbers.setdefault(leaf, len(self.leaves))) == len(self.leaves):
            self.leaves.append(leaf)
        return self.graph.node("argument", dtype, number=number)

    def leaf_of(self, node: Node) -> Leaf | None:
        return self.leaves[int(node.number)] if node.kind == "argument" else None

    def operands(self, node: Node) -> tuple[Node, ...]:
        leaf = self.leaf_of(node)
        return leaf.factors or (leaf.term,) if isinstance(leaf, Reduction) else node.operands

    def free(self, node: Node) -> frozenset[Variable]:
        """The variables that it depends on."""
        if node not in self._free:
            found = frozenset[Variable]().union(*map(self.free, self.operands(node)))
            leaf = self.leaf_of(node)
            if isinstance(leaf, Load):
                found = leaf.number.variables.union(*(index.variables for index, _ in leaf.guards))
            elif leaf is not None:
                found = leaf.variables if isinstance(leaf, Index) else found.difference(leaf.variables)
            self._free[node] = found
        return self._free[node]

    def depth(self, node: Node) -> int:
        """The most reductions on a way to a leaf. Of two with one depth, neither needs the other."""
        if node not in self._depths:
            below = max(map(self.depth, self.operands(node)), default=0)
            self._depths[node] = below + isinstance(self.leaf_of(node), Reduction)
        return self._depths[node]

    def below(self, roots: Iterable[Node], *, through_reductions: bool = True) -> Iterator[Node]:
        """They, and all that they are made from, each once."""
        work = list(roots)
        seen = set(work)
        while work:
            yield (node := work.pop())
            for operand in self.operands(node) if through_reductions else node.operands:
                if operand not in seen:
                    seen.add(operand)
                    work.append(operand)

    def loads(self, roots: Iterable[Node], *, through_reductions: bool = True) -> list[Load]:
        leaves = map(self.leaf_of, self.below(roots, through_reductions=through_reductions))
        return [leaf for leaf in leaves if isinstance(leaf, Load)]
