"""Puts a function's kernels together: their tensors, their launches, and a few lines on each for the user."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.ir import Operation, SSAValue

from ttl_compiler.analysis.naming import distinct
from ttl_compiler.analysis.sizes import OpenSizeError
from ttl_compiler.diagnostics import plural, remark
from ttl_compiler.frontends.linalg.accesses import Way
from ttl_compiler.frontends.linalg.estimates import Schedule
from ttl_compiler.frontends.linalg.fusion import Group
from ttl_compiler.frontends.linalg.indices import Variable
from ttl_compiler.frontends.linalg.kernels import Planner
from ttl_compiler.frontends.linalg.leaves import Tensor
from ttl_compiler.frontends.linalg.reading import Home
from ttl_compiler.frontends.linalg.threads import kernel_of
from ttl_compiler.ir.launches import Held, Launch, Launches
from ttl_compiler.ir.names import name_parameters
from ttl_compiler.ir.polynomials import as_line, value_at, volume
from ttl_compiler.tensors import TILE_ELEMENTS, TensorSpec


def program_of(planner: Planner, groups: Sequence[Group]) -> list[Operation]:
    """The ops of the module that takes the function's place. Equal kernels are made once."""
    function, sizes = planner.source.function, planner.source.sizes
    tensors = [*(home.tensor for home in planner.source.arguments.values()), *(t for _, t in planner.results)]
    kernels, launches = dict[str, ModuleOp](), list[Launch]()
    for schedule in filter(None, _schedules(planner, groups)):
        module, own = kernel_of(schedule, function)
        tensors += [tensor for tensor in own if tensor and tensor not in tensors]
        name = next(
            (name for name, other in kernels.items() if _is_same(module, other)), f"kernel{len(kernels)}"
        )
        if kernels.setdefault(name, module) is module:
            module.sym_name = StringAttr(name)
            name_parameters(module, [tensor.name if tensor else "size" for tensor in own])
            _remark_on_gathers(schedule)
        launches.append(
            Launch(name, [tensor and tensors.index(tensor) for tensor in own], _described(schedule))
        )
    held = [Held(tensor.role, _spec(tensor, function), tensor.data) for tensor in tensors]
    names = distinct([tensor.name for tensor in tensors], range(len(tensors)))
    return [*Launches(held, launches, sizes.most, "; ".join(sizes.reasons)).ops(names), *kernels.values()]


def _schedules(planner: Planner, groups: Sequence[Group]) -> Iterator[Schedule | None]:
    homes: dict[SSAValue, Home] = {}
    for group in groups:
        kernel = planner.plan([(value, planner.wanted(value)) for value in group], homes)
        homes |= zip(group, kernel.homes, strict=True)
        yield kernel.schedule
    for value, tensor in planner.results:
        if value not in homes or homes[value].tensor is not tensor:
            yield planner.plan(
                [(value, planner.wanted(value)._replace(tensor=tensor))], homes, is_copy=True
            ).schedule


def _is_same(one: ModuleOp, other: ModuleOp) -> bool:
    is_placed_alike = all(other.attributes[key] == value for key, value in one.attributes.items())
    return is_placed_alike and one.body.is_structurally_equivalent(other.body)


def _spec(tensor: Tensor, at: Operation) -> TensorSpec:
    lines = [as_line(size) for size in tensor.shape if not isinstance(size, int)]
    if None in lines:
        raise OpenSizeError.of(at, f"a size of {tensor.name} is no multiple of the open size")
    shape = tuple(size if isinstance(size, int) else None for size in tensor.shape)
    return TensorSpec(shape, tensor.dtype, open=tuple(filter(None, lines)))


def _remark_on_gathers(schedule: Schedule) -> None:
    for step in schedule.nest.steps():
        if step.kind == "load" and step.detail.way is Way.ELEMENTS and all(step.axes):
            tensor: Tensor = step.detail.load.tensor
            if value_at(volume(tensor.shape), TILE_ELEMENTS) > TILE_ELEMENTS:
                return remark(step.source, f"{tensor.name} is read an element at a time here, which is slow")


def _described(schedule: Schedule) -> str:
    """Its tiles, and its former and tail cores."""
    layout, blocks = schedule.layout, schedule.choice.blocks
    steps = [*schedule.nest.steps()]
    written = ", ".join(step.detail.load.tensor.name for step in steps if step.kind == "store")
    tile = "x".join(str(blocks[axis]) if axis else "1" for axis in layout.axes)
    loops = {step.detail[0].variables[0]: None for step in steps if step.kind == "total"}
    parts = [f"{_size(variable)} in parts of {blocks.get(variable, 1)}" for variable in loops]
    lines = [f"{written} in tiles of {tile}" + f", reducing {' and '.join(parts)}" * bool(parts)]
    column = layout.axes[1]
    rows = [variable for variable in (layout.part, *layout.variables) if variable and variable is not column]
    for noun, variables, groups in zip(
        ("rows", "columns"), (rows, [column] if column else []), schedule.groups, strict=True
    ):
        sizes = [variable.size for variable in variables]
        where = plural(groups, "core" if 1 in schedule.groups else "group")
        if groups > 1 and not all(isinstance(size, int) for size in sizes):
            lines.append(f"{noun} of tiles: shared at launch among {where}, former and tail")
        elif groups > 1:
            total = math.prod(map(schedule.choice.blocks_of, variables))
            each, formers = divmod(total, groups)
            shares = f"{formers} former with {each + 1}, {groups - formers} tail with {each}"
            shares = shares if formers else f"{groups} former with {each}, no tail"
            lines.append(f"{total} {noun} of tiles on {where}: {shares}")
    return "\n".join(lines)


def _size(variable: Variable) -> str:
    return str(variable.size) if isinstance(variable.size, int) else "?"
