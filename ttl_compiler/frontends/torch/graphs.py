"""Runs the graphs of `torch.compile`, forward and backward. Each is compiled when it is first called."""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import sympy
import torch
from torch._dynamo.backends.common import aot_autograd
from torch.fx import GraphModule, Node
from torch.fx.node import map_arg
from xdsl.dialects.builtin import ModuleOp

from ttl_compiler.analysis.sizes import OpenSizeError
from ttl_compiler.arrays import Array, from_host
from ttl_compiler.diagnostics import Diagnostic, InputError, note, plural, remark, warn
from ttl_compiler.formats import listed
from ttl_compiler.frontends.torch.decompositions import decompositions
from ttl_compiler.frontends.torch.partition import Part, Partition, sizes_of
from ttl_compiler.frontends.torch.scalars import UnsupportedError, plain
from ttl_compiler.frontends.torch.translation import (
    attribute_of,
    calls_of,
    formula_of,
    is_number,
    name_of,
    refusal,
)
from ttl_compiler.host.progress import Progress

Program: TypeAlias = Callable[[Sequence[Array]], Sequence[Array]]
Compiler: TypeAlias = Callable[[ModuleOp], Program]


def compile_graph(module: Any, inputs: Any, compiler: Compiler, *, fallback: bool) -> Callable[..., Any]:
    def runner(graph: GraphModule, _: Any) -> Runner:
        return Runner(graph, compiler, fallback)

    return aot_autograd(fw_compiler=runner, decompositions={**decompositions()})(module, inputs)


class Runner:
    def __init__(self, module: GraphModule, compiler: Compiler, fallback: bool) -> None:
        self._module, self._compiler, self._fallback = module, compiler, fallback
        self._steps: list[Part | Node] | None = None
        self._programs: dict[tuple[Part, frozenset[tuple[Any, Any]]], Program | None] = {}
        self._boxed_call = True  # PyTorch then passes the arguments in one list.

    def __call__(self, arguments: Sequence[Any]) -> Any:
        graph = self._module.graph
        values = dict(zip(graph.find_nodes(op="placeholder"), arguments, strict=True))
        known = _symbols(values)

        def value(node: Node) -> Any:
            if node.op == "get_attr":
                return attribute_of(node)
            if node not in values:
                size = sympy.sympify(formula_of(node.meta["val"])).subs(known) if is_number(node) else None
                target: Any = node.target
                is_known = size is not None and not size.free_symbols
                values[node] = (
                    plain(size)
                    if is_known
                    else target(*map_arg(node.args, value), **map_arg(node.kwargs, value))
                )  # pyright: ignore
            return values[node]

        if self._steps is None:
            self._steps = self._plan(known)
        parts = [step for step in self._steps if isinstance(step, Part)]
        for step in self._steps:
            if isinstance(step, Node):
                value(step)
                continue
            given = [*map(value, step.arguments)]
            arrays = self._run(
                step, [*map(from_host, given)], known, f"part {parts.index(step) + 1} of {len(parts)}"
            )
            for node, array in zip(step.results, arrays, strict=True):
                values[node] = _like(node.meta["val"], array, known)
        return [*map_arg(graph.output_node().args[0], value)]  # pyright: ignore

    def _plan(self, known: Mapping[Any, Any]) -> list[Part | Node]:
        partition = Partition(self._module.graph, known)
        lacking = [(n, why) for n, why in partition.lacking.items() if n.target is not operator.getitem]
        if lacking and not self._fallback:
            raise refusal(
                *lacking[0], None, note(None, 'with options={"fallback": True}, PyTorch runs such ops')
            )
        if firsts := {name_of(node): (node, why) for node, why in reversed(lacking)}:
            notes = [refusal(*pair).diagnostics[0] for pair in lacking if pair in firsts.values()]
            warn(
                notes[0].position,
                f"PyTorch runs {plural(len(lacking), 'op')} of this graph: {listed(sorted(firsts))}",
                *(Diagnostic("note", each.message, each.position) for each in notes),
            )
        return partition.steps

    def _run(
        self, part: Part, arrays: Sequence[Array], known: Mapping[Any, Any], name: str
    ) -> Sequence[Array]:
        """One size stays open if it can. Other programs serve only the sizes of their call."""
        fixed = {symbol: known[symbol] for symbol in part.symbols}
        sizes = (
            sympy.sympify(formula_of(size)) for node in part.arguments for size in node.meta["val"].shape
        )
        if len(opened := {symbol for size in sizes for symbol in size.free_symbols}) == 1:
            rest = {symbol: number for symbol, number in fixed.items() if symbol not in opened}
            try:
                if program := self._program(part, rest, name):
                    return program(arrays)
            except (OpenSizeError, UnsupportedError):
                self._programs[part, frozenset(rest.items())] = None
            except InputError:
                pass  # The program may have limits on its open size that PyTorch has not.
        if opened and (part, frozenset(fixed.items())) not in self._programs:
            place = next((at for node in part.nodes for at in calls_of(node)), None)
            remark(place, "this graph is compiled for the sizes of this call, and will be again for others")
        program = self._program(part, fixed, name)
        assert program is not None
        return program(arrays)

    def _program(self, part: Part, fixed: Mapping[Any, Any], name: str) -> Program | None:
        if (key := (part, frozenset(fixed.items()))) not in self._programs:
            with Progress(f"compiling {name}"):
                self._programs[key] = self._compiler(part.module(fixed))
        return self._programs[key]


def _symbols(values: Mapping[Node, Any]) -> dict[Any, Any]:
    """The value of each open size, from a graph's arguments."""
    pairs = (
        zip(sizes_of(node.meta.get("val")), sizes_of(value), strict=False) for node, value in values.items()
    )
    found = {formula_of(size): number for each in pairs for size, number in each}
    return {symbol: number for symbol, number in found.items() if isinstance(symbol, sympy.Symbol)}


def _like(traced: torch.Tensor, array: Array, known: Mapping[Any, Any]) -> torch.Tensor:
    """With the type and the strides that later views count on."""
    strides = [int(sympy.sympify(formula_of(stride)).subs(known)) for stride in traced.stride()]
    made = torch.empty_strided(array.shape, strides, dtype=traced.dtype, device=traced.device)
    return made.copy_(torch.tensor(array))
