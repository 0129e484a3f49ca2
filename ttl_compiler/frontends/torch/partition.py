"""Cuts a graph of `torch.compile` into parts to compile, and nodes that PyTorch runs.

Each repeated layer is a part of its own, so that equal layers are compiled once. Views, sizes, and what is
made from nothing belong to no part: whoever needs one makes it. So a view aliases its base, as in eager.
"""

from __future__ import annotations

import operator
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import sympy
import torch
from torch.fx import Graph, Node
from torch.utils._pytree import tree_leaves
from xdsl.dialects.builtin import ModuleOp

from ttl_compiler.frontends.torch.scalars import DTYPES, UnsupportedError
from ttl_compiler.frontends.torch.translation import (
    Translation,
    ancestors,
    calls_of,
    formula_of,
    is_check,
    is_number,
    lowering_of,
    name_of,
    tensors_of,
)

_LOOKUPS = ("aten.index", "aten._unsafe_index", "aten.index_select", "aten.embedding")
"""A kernel would read the whole table for each index, and could not refuse one that is out of range."""


@dataclass(eq=False)
class Part:
    arguments: list[Node]
    nodes: list[Node]
    results: list[Node]

    @property
    def symbols(self) -> set[Any]:
        return {symbol for node in (*self.arguments, *self.nodes) for symbol in symbols_of(node)}

    def module(self, fixed: Mapping[Any, Any]) -> ModuleOp:
        """Raises UnsupportedError."""
        translation = Translation(
            self.arguments, fixed, next((at for n in self.nodes for at in calls_of(n)), None)
        )
        for node in self.nodes:
            translation.lower(node)
        return translation.module("graph", self.results)


def sizes_of(value: Any) -> Sequence[Any]:
    return value.shape if isinstance(value, torch.Tensor) else [value]


def symbols_of(node: Node) -> set[Any]:
    formulas = (formula_of(size) for value in tree_leaves(node.meta.get("val")) for size in sizes_of(value))
    return {symbol for each in formulas if isinstance(each, sympy.Basic) for symbol in each.free_symbols}


def _is_view(node: Node) -> bool:
    if node.target is operator.getitem:
        return _is_view(node.all_input_nodes[0])
    return getattr(node.target, "is_view", False)


class Partition:
    """`known` has the value of each open size in one call."""

    def __init__(self, graph: Graph, known: Mapping[Any, Any]) -> None:
        self._order = {node: number for number, node in enumerate(graph.nodes)}
        self._output = graph.output_node()
        calls = [node for node in graph.nodes if node.op == "call_function" and not is_check(node)]
        self.lacking: dict[Node, str] = {}
        """With what completes "is not supported"."""
        made = {node for node in graph.nodes if node.op == "get_attr" and tensors_of(node)}
        self._free = {*made}
        for node in calls:
            if (reason := self._problem(node, known)) is not None:
                self.lacking[node] = reason
            elif all(each in made or is_number(each) for each in node.all_input_nodes):
                made.add(node)
                self._free.add(node)
            elif _is_view(node):
                self._free.add(node)
        self._free.update(node for node in graph.nodes if is_number(node) and node not in self.lacking)
        self.steps = self._steps([node for node in calls if node not in self._free])

    def _part(self, nodes: Sequence[Node], results: Sequence[Node]) -> Part:
        inside = {*nodes} | self._free
        reached = sorted(ancestors(nodes, inside.__contains__), key=self._order.__getitem__)
        own = [node for node in reached if node in inside and not is_number(node)]
        given = (n for node in own for n in node.all_input_nodes if n not in inside and not is_number(n))
        numbers = [node for node in reached if is_number(node)]
        return Part([*dict.fromkeys(given)], [*numbers, *own], [*results])

    def _problem(self, node: Node, known: Mapping[Any, Any]) -> str | None:
        if is_number(node):
            return None if symbols_of(node) <= known.keys() else "where a number comes from a tensor"
        if node.target is operator.getitem:
            return self.lacking.get(node.all_input_nodes[0])
        for value in (value for each in (node, *node.all_input_nodes) for value in tensors_of(each)):
            if value.dtype not in DTYPES or (value.dtype == torch.float64 and value.dim()):
                return f"on {value.dtype}"
        try:
            lowering_of(node)
            if not symbols_of(node).union(*map(symbols_of, node.all_input_nodes)) <= known.keys():
                raise UnsupportedError("where a size depends on the elements of a tensor")
            part = self._part([node], [])
            if name_of(node) in _LOOKUPS and ancestors(node.all_input_nodes[1:]) & {*part.arguments}:
                raise UnsupportedError("with indices that come from the arguments")
            part.module(known)
        except UnsupportedError as problem:
            return str(problem)
        return None

    def _steps(self, nodes: Sequence[Node]) -> list[Part | Node]:
        """Within a layer, PyTorch has the even turns. Each node takes the first turn that it can."""
        turns, groups = dict[Node, int](), defaultdict[tuple[int, int], list[Node]](list)
        layers, section, last, floor = _layers(nodes), 0, None, 0
        for node in nodes:
            if node.target is not operator.getitem and layers.get(node) != last:
                section, last = section + 1, layers.get(node)
            earliest = max(
                (turns.get(each, 0) for each in ancestors(node.all_input_nodes, self._free.__contains__)),
                default=0,
            )
            if node in self.lacking:
                # They keep their order, as random numbers need.
                floor = turns[node] = max(earliest + earliest % 2, floor)
            elif self.lacking and not earliest and node.target is not operator.getitem and _is_set_up(node):
                turns[node] = 0
            else:
                turns[node] = earliest | 1 if node.target is not operator.getitem else earliest
            groups[section, turns[node]].append(node)
        steps: list[Part | Node] = []
        for (_, turn), own in sorted(groups.items()):
            if turn % 2 == 0:
                steps += own
                continue
            others = [self._output, *({*nodes} - {*own})]
            wanted = ancestors((n for node in others for n in node.all_input_nodes), self._free.__contains__)
            if results := [node for node in own if node in wanted]:
                steps.append(self._part(own, results))
        return steps


def _is_set_up(node: Node) -> bool:
    """Integer work, such as prepares a lookup."""
    return not any(
        value.is_floating_point() for each in (node, *node.all_input_nodes) for value in tensors_of(each)
    )


def _layers(nodes: Sequence[Node]) -> dict[Node, str]:
    """The outermost module around each node that has children, and a numbered sibling of its class."""
    metas = {
        node: node.meta.get("nn_module_stack") or node.meta.get("fwd_nn_module_stack") or {} for node in nodes
    }
    stacks = {node: [*meta.values()] for node, meta in metas.items()}
    modules = {(path, str(kind)) for stack in stacks.values() for path, kind in stack[:-1]}
    counts = Counter((_family(path), kind) for path, kind in modules)
    repeated = {path for path, kind in modules if counts[_family(path), kind] > 1}
    return {node: path for node, stack in stacks.items() for path, _ in reversed(stack) if path in repeated}


def _family(path: str) -> str:
    return "".join(letter for letter in path if not letter.isdigit())
