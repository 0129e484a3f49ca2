"""A PyTorch function or module, through `torch.export`, as a function over tensors."""

from __future__ import annotations

import inspect
import re
import traceback
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import takewhile
from typing import Any
from unittest import mock

import sympy
import torch
from torch.export import Dim
from torch.export.graph_signature import InputKind, OutputKind
from torch.fx import Node
from torch.fx.experimental import _config as tracing
from torch.fx.experimental.proxy_tensor import get_proxy_mode
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map_only
from xdsl.dialects.builtin import ModuleOp

from ttl_compiler.diagnostics import CompileError, InputError, Position, called_from, warn
from ttl_compiler.frontends.torch.decompositions import SUBSTITUTES, decompositions
from ttl_compiler.frontends.torch.scalars import DTYPES, UnsupportedError
from ttl_compiler.frontends.torch.translation import (
    Translation,
    ancestors,
    calls_of,
    formula_of,
    is_check,
    is_users,
    name_of,
    position_at,
    refusal,
)
from ttl_compiler.ir.names import name_parameters
from ttl_compiler.ir.verify import verify
from ttl_compiler.limits import MAX_OPEN_SIZE
from ttl_compiler.tensors import TensorFlag

_TRACED_SIZES = 48, 960, 2
"""A `?` is traced at the first of these that the model takes."""


class _Lines(TorchFunctionMode):
    """Gives each new node the calls that led to it. PyTorch keeps only those in a `forward`."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result, mode = (SUBSTITUTES.get(func) or func)(*args, **(kwargs or {})), get_proxy_mode()
        nodes = reversed(mode.tracer.graph.nodes) if mode else ()
        if fresh := [
            *takewhile(lambda node: node.op != "placeholder" and "has_lines" not in node.meta, nodes)
        ]:
            frames = takewhile(
                lambda frame: frame[0].f_code is not _Traced.forward.__code__,
                traceback.walk_stack(inspect.currentframe()),
            )
            lines = [
                f'File "{frame.f_code.co_filename}", line {line}, in {frame.f_code.co_name}\n  ...\n'
                for frame, line in frames
                if is_users(frame.f_code.co_filename)
            ]
            for node in fresh:
                node.meta.update(has_lines=True, stack_trace="".join(reversed(lines)))
        return result


def _length(sized: Any, own: Callable[[Any], int] = len) -> int:
    """Python's own `len` would fix an open size."""
    return sized.shape[0] if isinstance(sized, torch.Tensor) and sized.dim() else own(sized)


class _Traced(torch.nn.Module):
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, *inputs: Any) -> Any:
        with _Lines(), mock.patch("builtins.len", _length):
            return self.model(*inputs)


def _function_of(model: Any) -> Any:
    return inspect.unwrap(model.forward if isinstance(model, torch.nn.Module) else model)


def _origin(model: Any) -> Position | None:
    code = getattr(_function_of(model), "__code__", None)
    return position_at(code.co_filename, code.co_firstlineno) if code and is_users(code.co_filename) else None


def _positional(model: Any) -> list[inspect.Parameter]:
    function = _function_of(model)
    given = inspect.signature(function).parameters.values() if hasattr(function, "__code__") else ()
    return [each for each in given if each.kind <= each.VAR_POSITIONAL]


def _parameters(model: Any, count: int) -> list[str]:
    """The names of its first arguments. Empty where it does not name them all."""
    names = [each.name for each in _positional(model) if each.kind != each.VAR_POSITIONAL]
    return names[:count] if len(names) >= count else []


def _shapes_by_input(model: Any, count: int, shapes: Any, origin: Position | None) -> tuple[Any, ...]:
    """`torch.export` takes an entry for each parameter, by place or name, and so one for all of `*args`."""
    given = _positional(model)[:count]
    if isinstance(shapes, Mapping):
        if strangers := shapes.keys() - {each.name for each in given}:
            raise InputError.at(
                origin, f"dynamic_shapes names '{min(strangers)}', which is no argument of the model"
            )
        shapes = [shapes.get(each.name) for each in given]
    if len(shapes) == len(given) > 0 and given[-1].kind == inspect.Parameter.VAR_POSITIONAL:
        *named, rest = shapes
        if not isinstance(rest, Mapping):
            return *named, *(rest or [None] * (count - len(named)))
    return tuple(shapes)


def from_torch(
    model: Any, inputs: Any, dynamic_shapes: Any = None, origin: Position | None = None
) -> ModuleOp:
    origin = _origin(model) or origin
    inputs = tuple(inputs) if isinstance(inputs, tuple | list) else (inputs,)
    if not callable(model):
        raise InputError.at(origin, f"the model must be a function or a module, not {type(model).__name__}")
    names = _parameters(model, len(inputs))
    shapes = dynamic_shapes and (_shapes_by_input(model, len(inputs), dynamic_shapes, origin),)
    # One tensor given twice would be traced as one argument.
    inputs = tree_map_only(torch.Tensor, lambda each: each.detach().clone(), inputs)
    dims = {each for each in tree_leaves(shapes) if isinstance(each, Dim)}
    is_tied = len(dims) == 1 and all(each is None or type(each) in (int, Dim) for each in tree_leaves(shapes))
    if not any(hasattr(each, "root") for each in dims):
        # With a named size PyTorch refuses whatever it has to assume, such as that it is not 1.
        shapes = tree_map_only(Dim, _unnamed, shapes)
    program = _export(model, inputs, shapes, origin)
    is_flat = all(isinstance(each, torch.Tensor) for each in inputs)
    return _translate(program, model, names if is_flat else [], origin, is_tied=is_tied)


def _unnamed(dim: Dim) -> Any:
    return Dim.DYNAMIC(min=dim.min, max=dim.max if isinstance(dim.max, int) else None)


def from_flags(model: Any, flags: Sequence[TensorFlag], file: Position) -> ModuleOp:
    """For `--tensor`."""
    origin, dtypes = _origin(model) or file, {name: dtype for dtype, name in reversed(DTYPES.items())}
    for flag in flags:
        if flag.dtype not in dtypes or flag.place != "dram":
            wrong = f"is in {flag.place}" if flag.dtype in dtypes else f"has the type {flag.dtype}"
            raise InputError.at(origin, f"no tensor of a PyTorch function {wrong}")
    if hasattr(function := _function_of(model), "__code__"):
        try:
            inspect.signature(function).bind(*flags)
        except TypeError:
            text = f"{function.__name__}({', '.join(inspect.signature(function).parameters)})"
            raise InputError.at(
                origin,
                f"{text} needs a flag such as --tensor 64x256xbf16 for each tensor, and has {len(flags)}",
            ) from None
    shapes = [{n: Dim.DYNAMIC for n, size in enumerate(flag.shape) if size is None} for flag in flags]
    problems: list[CompileError] = []
    for traced in _TRACED_SIZES if any(shapes) else _TRACED_SIZES[:1]:
        inputs = [
            torch.empty([traced if n is None else n for n in shape], dtype=dtypes[dtype])
            for shape, dtype, _ in flags
        ]
        try:
            program = _export(model, tuple(inputs), (tuple(shapes),) if any(shapes) else None, origin)
        except CompileError as problem:
            problems.append(problem)
        else:
            return _translate(program, model, _parameters(model, len(flags)), origin, is_tied=True)
    raise problems[0]


def _export(model: Any, inputs: tuple[Any, ...], dynamic_shapes: Any, origin: Position | None) -> Any:
    try:
        # Otherwise PyTorch assumes, and does not record, that no open size is 0 or 1.
        with tracing.patch(backed_size_oblivious=True), warnings.catch_warnings():  # pyright: ignore
            warnings.filterwarnings("ignore", ".*LeafSpec", FutureWarning)
            program = torch.export.export(_Traced(model), inputs, dynamic_shapes=dynamic_shapes or None)
            return program.run_decompositions({**decompositions()})
    except Exception as problem:
        frames = traceback.extract_tb(problem.__traceback__)
        first, *calls = [
            position_at(f.filename, f.lineno or 1) for f in reversed(frames) if is_users(f.filename)
        ] or [origin]
        text = str(problem).strip().partition("\n")[0]
        if "DataDependent" in type(problem).__name__:
            text = "what Python does here depends on the elements of a tensor"
        elif text.startswith("Constraints violated"):
            text = "a size that is open must be fixed, or within bounds, for what the model does with it"
        raise CompileError.at(
            first, f"PyTorch cannot trace this: {type(problem).__name__}: {text}", *called_from(calls)
        ) from problem


def _translate(
    program: Any, model: Any, names: Sequence[str], origin: Position | None, *, is_tied: bool
) -> ModuleOp:
    nodes = {node.name: node for node in program.graph.nodes}
    state = {**program.state_dict, **program.constants}
    inputs = [(nodes[spec.arg.name], spec) for spec in program.graph_signature.input_specs]
    arguments = [
        n
        for n, spec in inputs
        if spec.kind == InputKind.USER_INPUT and isinstance(n.meta["val"], torch.Tensor)
    ]
    held = {node: spec.target for node, spec in inputs if spec.target in state}
    results = _results(program, held, origin)
    for what, given in (("argument", arguments), ("result", results)):
        for number, node in enumerate(given):
            dtype = getattr(node.meta["val"], "dtype", None) if isinstance(node, Node) else None
            if dtype and (dtype not in DTYPES or dtype == torch.float64):
                raise CompileError.at(origin, f"{what} {number} is {dtype}, which no target has")
    sizes = [size for node in arguments for size in node.meta["val"].shape if not isinstance(size, int)]
    symbols = sorted(
        {symbol for size in sizes for symbol in sympy.sympify(formula_of(size)).free_symbols}, key=str
    )
    translation = Translation(
        arguments, dict.fromkeys(symbols[1:], symbols[0]) if is_tied and symbols else {}, origin
    )
    for condition in dict.fromkeys(_assumptions(sizes, symbols) if symbols else ()):
        translation.require(condition)
    checks = [
        node
        for node in nodes.values()
        if "assert" in name_of(node)
        and node.op == "call_function"
        and not is_check(node)
        and name_of(node) != "aten._assert_scalar"
    ]
    needed = ancestors([*checks, *(result for result in results if isinstance(result, Node))])
    for node in (node for node in nodes.values() if node in needed and node not in arguments):
        try:
            if node in held:
                translation.constant(node, state[held[node]])
            elif node.op == "call_function":
                translation.lower(node)
        except UnsupportedError as problem:
            raise refusal(node, str(problem), origin) from None
    name = getattr(model, "__name__", type(model).__name__)
    module = translation.module(re.sub(r"\W", "", name, flags=re.ASCII) or "model", results, names)
    if names:
        name_parameters(module, names)
    verify(module)
    return module


def _results(program: Any, held: Mapping[Node, str], origin: Position | None) -> list[Any]:
    """What it returns, and then each argument that it has changed in place and does not return."""
    outputs = [*zip(program.graph.output_node().args[0], program.graph_signature.output_specs, strict=True)]
    results = [node for node, spec in outputs if spec.kind == OutputKind.USER_OUTPUT and node is not None]
    results += [
        node for node, spec in outputs if spec.kind == OutputKind.USER_INPUT_MUTATION and node not in results
    ]
    if not results:
        raise CompileError.at(origin, "this function returns no tensor, and changes none")
    read = {held.get(node) for node in ancestors(result for result in results if isinstance(result, Node))}
    for node, spec in outputs:
        if spec.kind in (OutputKind.BUFFER_MUTATION, OutputKind.PARAMETER_MUTATION):
            place, text = [*calls_of(node), origin][0], f"this changes {spec.target.removeprefix('model.')}"
            if spec.target in read:
                raise CompileError.at(
                    place,
                    f"{text}, which is compiled as a constant: pass it as an argument, or use torch.compile",
                )
            warn(place, f"{text}, which the compiled function does not do")
    return results


def _assumptions(sizes: Sequence[Any], symbols: Sequence[Any]) -> Iterator[Any]:
    """What tracing assumed of the open sizes. PyTorch's own tests for 0 and 1 only choose strides."""
    known = sizes[0].node.shape_env
    for symbol in symbols:
        ends = known.var_to_range[symbol]
        yield symbol >= ends.lower if ends.lower > 2 else True
        yield symbol <= ends.upper if ends.upper < MAX_OPEN_SIZE else True
    for guard in known.guards:
        condition = known.replace(guard.expr)
        above_one = condition.subs({n: sympy.Dummy(integer=True, nonnegative=True) + 2 for n in symbols})
        is_own = is_users(getattr(guard.sloc.framework_loc, "filename", "<frozen"))
        if condition.free_symbols <= {*symbols} and (is_own or above_one is not sympy.true):
            yield condition
