"""Turns nodes of a graph of ATen ops into a module with one function over tensors."""

from __future__ import annotations

import linecache
import operator
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import sympy
import torch
from torch.fx import Node
from torch.fx.node import map_arg
from torch.utils._pytree import tree_leaves
from xdsl.dialects import builtin, func
from xdsl.dialects.builtin import ArrayAttr, IntAttr, ModuleOp, StringAttr
from xdsl.ir import Region

from ttl_compiler.analysis.functions import DTYPES as DTYPES_ATTRIBUTE
from ttl_compiler.analysis.sizes import OpenSizeError
from ttl_compiler.diagnostics import CompileError, Diagnostic, Position, called_from
from ttl_compiler.frontends.python.source import shown_path
from ttl_compiler.frontends.torch import layouts, pointwise, reductions, windows
from ttl_compiler.frontends.torch.scalars import DTYPES, UnsupportedError, element_of, plain
from ttl_compiler.frontends.torch.tensors import LOWERINGS, Function, Spec, Tensor
from ttl_compiler.ir.loops import sources

_FILLERS = layouts, pointwise, reductions, windows
"""Importing them fills LOWERINGS."""
_SYMBOLIC = torch.SymInt, torch.SymFloat, torch.SymBool
_PLACEMENT = ("dtype", "layout", "device", "pin_memory", "non_blocking", "memory_format", "requires_grad")
"""Keyword arguments that change no value, or that the result's type already tells."""
_FRAME = re.compile(r'^\s*File "(.*)", line (\d+)', re.MULTILINE)
_LIBRARIES = tuple(f"{folder}/" for folder in (Path(torch.__file__).parent, Path(__file__).parents[2]))


def is_users(file: str) -> bool:
    return (
        not file.startswith((*_LIBRARIES, "<eval_with_key", "<frozen"))
        and Path(file).parent != Path(linecache.__file__).parent
    )


def position_at(file: str, line: int) -> Position:
    text = linecache.getline(file, line)
    return Position(shown_path(file), line, len(text) - len(text.lstrip()) + 1)


def calls_of(node: Node) -> list[Position]:
    """The user's lines that made it, from the inside out."""
    frames = _FRAME.findall(node.meta.get("stack_trace") or "")
    return [position_at(file, int(line)) for file, line in reversed(frames) if is_users(file)]


def name_of(node: Node) -> str:
    return str(getattr(node.target, "overloadpacket", getattr(node.target, "__name__", node.target)))


def lowering_of(node: Node) -> Callable[..., Any]:
    for name in (str(node.target), name_of(node)):
        if name.startswith(("aten.", "prims.")) and (found := LOWERINGS.get(name.removeprefix("aten."))):
            return found
    raise UnsupportedError


def refusal(node: Node, reason: str, otherwise: Position | None = None, *notes: Diagnostic) -> CompileError:
    first, *calls = calls_of(node) or [otherwise]
    return CompileError.at(
        first, f"{name_of(node)} is not supported {reason}".strip(), *called_from(calls), *notes
    )


def is_number(node: Node) -> bool:
    """Whether it is a size or is made of sizes."""
    return isinstance(node.meta.get("val"), (*_SYMBOLIC, int, float))


def tensors_of(node: Node) -> list[torch.Tensor]:
    return [value for value in tree_leaves(node.meta.get("val")) if isinstance(value, torch.Tensor)]


def attribute_of(node: Node) -> Any:
    return operator.attrgetter(str(node.target))(node.graph.owning_module)


def is_check(node: Node) -> bool:
    """Whether it only repeats what tracing has established, or tests the classes of `one_hot`."""
    if name_of(node) == "aten._assert_async":
        return str(node.args[-1]).startswith("one_hot")
    return name_of(node) in ("aten._assert_tensor_metadata", "aten.sym_constrain_range_for_size")


def formula_of(size: Any) -> Any:
    return plain(size.node.expr) if isinstance(size, _SYMBOLIC) else size


def ancestors(nodes: Iterable[Node], passes: Callable[[Node], bool] = lambda _: True) -> set[Node]:
    """The nodes, and what those that `passes` are made from. A size does not lead to its tensor."""
    found, work = set[Node](), [*nodes]
    while work:
        if (node := work.pop()) not in found:
            found.add(node)
            work += node.all_input_nodes if passes(node) and not is_number(node) else ()
    return found


class Translation:
    """The open sizes that are `fixed` become those numbers. `origin` stands for nodes that have no line."""

    def __init__(self, arguments: Sequence[Node], fixed: Mapping[Any, Any], origin: Position | None) -> None:
        self._function, self._fixed, self._origin = Function(), fixed, origin
        self._locate(())
        specs = (self._described(node.meta["val"], self._number) for node in arguments)
        self._arguments = [*map(self._function.argument, specs)]
        self._values: dict[Node, Any] = dict(zip(arguments, self._arguments, strict=True))
        self._tie_sizes()

    def _tie_sizes(self) -> None:
        """The first axis with an open size gives it, and the others are asserted."""
        f = self._function
        axes = [(n, axis, size) for n, x in enumerate(self._arguments) for axis, size in enumerate(x.shape)]
        for number, axis, size in sorted(
            (each for each in axes if not isinstance(each[2], int)), key=lambda each: not each[2].is_Symbol
        ):
            found, unknown = f.dim(self._arguments[number], axis), size.free_symbols - f.symbols.keys()
            if unknown:
                offset, factor = size.as_independent(symbol := unknown.pop(), as_Add=True)
                if unknown or not (factor := factor / symbol).is_Integer:
                    raise OpenSizeError.at(self._origin, f"the size {size} is too intricate to leave open")
                f.symbols[symbol] = found if size == symbol else (found - offset) // factor
            if not size.is_Symbol or f.symbols[size] is not found:
                f.require(
                    found.equals(size),
                    f"axis {axis} of arg{number} does not have the size that the model ties it to",
                )

    def require(self, condition: Any) -> None:
        """Something that tracing has assumed of the sizes."""
        if (condition := self._number(condition)) is not True:
            names = (
                {symbol: sympy.Symbol("n") for symbol in condition.free_symbols}
                if len(self._function.symbols) == 1
                else {}
            )
            text = f"the model was traced for sizes with {condition.xreplace(names)}"
            try:
                self._function.require(self._function.scalar(condition, torch.bool), text)
            except UnsupportedError:
                raise OpenSizeError.at(self._origin, f"{text}, which a launch cannot check") from None

    def _number(self, value: Any) -> Any:
        formula = formula_of(value)
        return plain(formula.subs(self._fixed)) if isinstance(formula, sympy.Basic) else formula

    def _described(self, value: Any, size: Callable[[Any], Any]) -> Any:
        if not isinstance(value, torch.Tensor):
            return value and [self._described(part, size) for part in value]
        element_of(value.dtype)
        if value.layout != torch.strided:
            raise UnsupportedError("on sparse tensors")
        return Spec([*map(size, value.shape)], value.dtype)

    def _known(self, value: Any) -> Any:
        number = self._number(value)
        if isinstance(number, sympy.Basic) and number.free_symbols - self._function.symbols.keys():
            raise UnsupportedError("where a size or a number depends on the elements of a tensor")
        return number

    def _locate(self, calls: Sequence[Position]) -> None:
        location: Any = None
        for at in reversed(calls or [*filter(None, [self._origin])]):
            own = builtin.FileLineColLoc(StringAttr(at.file), IntAttr(at.line), IntAttr(at.column))
            location = builtin.CallSiteLoc(own, location) if location else own
        self._function.location = location or builtin.UnknownLoc()

    def constant(self, node: Node, values: torch.Tensor) -> None:
        self._values[node] = self._function.constant(values)

    def lower(self, node: Node) -> None:
        """Raises UnsupportedError."""
        if is_number(node):
            self._known(node.meta["val"])
            return
        self._locate(calls_of(node))
        if node.op == "get_attr":
            return self.constant(node, attribute_of(node))
        op: Any = node.target
        if op is operator.getitem:
            self._values[node] = self._values[node.all_input_nodes[0]][node.args[1]]
            return
        lowering = lowering_of(node)
        arguments, keywords = map_arg((node.args, node.kwargs), self._value)
        positional, options = [*arguments], dict[str, Any]()
        for parameter in op._schema.arguments[len(arguments) :]:
            value = keywords.get(parameter.name, parameter.default_value)
            if not parameter.kwarg_only:
                positional.append(value)
            elif parameter.name not in _PLACEMENT:
                options[parameter.name] = value
        out = self._described(node.meta["val"], self._known)
        self._values[node] = lowering(self._function, out, *positional, **options)

    def _value(self, node: Node) -> Any:
        return self._known(node.meta["val"]) if is_number(node) else self._values[node]

    def module(self, name: str, results: Sequence[Any], names: Sequence[str] = ()) -> ModuleOp:
        """A result is a node or a number."""
        f, outs = self._function, list[Tensor]()
        self._locate(())
        for result in results:
            value = self._value(result) if isinstance(result, Node) else result
            outs.append(
                value if isinstance(value, Tensor) else f.full(Spec((), pointwise.type_of(value)), value)
            )
        f.add(func.ReturnOp(*(out.value for out in outs)))
        needed = sources(f.entry, [value for op in f.entry.ops if not op.results for value in op.operands])
        for op in reversed([*f.entry.ops]):
            if op.results and needed.isdisjoint(op.results):
                f.entry.erase_op(op)
        for argument, given in zip(f.entry.args, names, strict=False):
            argument.name_hint = re.sub(r"\W", "_", given, flags=re.ASCII)
        function = func.FuncOp(name, (f.entry.arg_types, [out.value.type for out in outs]), Region(f.entry))
        function.location = f.location
        dtypes = (StringAttr(DTYPES[x.dtype]) for x in (*self._arguments, *outs))
        function.attributes[DTYPES_ATTRIBUTE] = ArrayAttr(dtypes)
        module = ModuleOp([function])
        module.location = f.location
        return module
