"""Plans the kernel that writes some values of a function: its variables, its blocks and its tensors."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product
from typing import NamedTuple

from xdsl.dialects import func
from xdsl.ir import SSAValue

from ttl_compiler.analysis.functions import dtypes
from ttl_compiler.analysis.sizes import Sizes
from ttl_compiler.formats import INTEGERS, DType
from ttl_compiler.frontends.linalg.accesses import Access, Axes, Way, access_of
from ttl_compiler.frontends.linalg.elements import bits_of, float_type
from ttl_compiler.frontends.linalg.estimates import Schedule
from ttl_compiler.frontends.linalg.indices import (
    Index,
    Name,
    Space,
    Variable,
    ravel,
    splits_for,
    strides_of,
    unravel,
)
from ttl_compiler.frontends.linalg.integers import I32, Integer
from ttl_compiler.frontends.linalg.leaves import Load, Reduction, Tensor
from ttl_compiler.frontends.linalg.nests import Layout
from ttl_compiler.frontends.linalg.reading import Home, Reader, Source
from ttl_compiler.frontends.linalg.schedules import Search
from ttl_compiler.ir.expressions import Node
from ttl_compiler.ir.polynomials import Size, value_at, volume
from ttl_compiler.ir.scf import terminator
from ttl_compiler.limits import MAX_I64
from ttl_compiler.target import LAUNCH_CYCLES, Machine
from ttl_compiler.tensors import TILE_ELEMENTS

_ROUNDS_OF_SPLITS = 3
_LAYOUTS_SEARCHED = 2


def source_of(function: func.FuncOp, sizes: Sizes, *, fast_math: bool) -> Source:
    homes: dict[SSAValue, Home] = {}
    for value, dtype in zip(function.args, dtypes(function), strict=False):
        tensor = Tensor("argument", value.name_hint or f"arg{value.index}", sizes.shape(value), dtype)
        homes[value] = Home(tensor, (-MAX_I64, MAX_I64) if dtype == "i64" else _bounds(dtype))
    return Source(function, sizes, fast_math, homes)


def _bounds(dtype: DType) -> tuple[int, int] | None:
    """Of what a device holds for it."""
    own = {
        "bool": (0, 1),
        "i8": (0, 255),
        "u8": (0, 255),
        "i16": (-(2**15), 2**15 - 1),
        "u16": (0, 2**16 - 1),
    }
    return own.get(dtype, I32) if dtype in INTEGERS else None


class Kernel(NamedTuple):
    cycles: float
    """With its launch, and with the copies that its results still need."""
    schedule: Schedule | None
    """None where it has nothing to write."""
    homes: Sequence[Home]


@dataclass
class Planner:
    """An open size is taken to be `usual`."""

    source: Source
    machine: Machine
    usual: int
    _homes: dict[SSAValue, Home] = field(default_factory=dict[SSAValue, Home])

    @cached_property
    def results(self) -> list[tuple[SSAValue, Tensor]]:
        function = self.source.function
        values, kinds = terminator(function.body.block).operands, dtypes(function)[len(function.args) :]
        names = [f"out{number}" for number in range(len(values))] if values[1:] else ["out"]
        return [
            (v, Tensor("result", name, self.source.sizes.shape(v), dtype))
            for v, name, dtype in zip(values, names, kinds, strict=True)
        ]

    def wanted(self, value: SSAValue) -> Home:
        """Its place in row-major order: in the first result that it is, or else in the workspace."""
        if value not in self._homes:
            tensor, bounds = next((tensor for result, tensor in self.results if result is value), None), None
            shape, dtype = self.source.sizes.shape(value), "f32"
            if bits_of(value.type):
                reader = Reader(self.source, {}, Space({}))
                found = reader.elements.integer(
                    self.source.function, reader.element(value, reader.space.axes(shape))
                )
                found = self._as_stored(found, value, tensor) if tensor else found
                bounds, dtype = (found.low, found.high), "f32" if found.is_small else "i32"
            elif not tensor:
                dtype = float_type(self.source.function, value.type)
            self._homes[value] = Home(
                tensor or Tensor("workspace", value.name_hint or "partial", shape, dtype), bounds
            )
        return self._homes[value]

    def reader(
        self, values: Sequence[SSAValue], homes: Mapping[SSAValue, Home], space: Space
    ) -> tuple[Reader, tuple[Index, ...]]:
        reader = Reader(self.source, homes, space)
        return reader, reader.space.axes(self.source.sizes.shape(values[0]))

    def plan(
        self,
        targets: Sequence[tuple[SSAValue, Home]],
        homes: Mapping[SSAValue, Home],
        *,
        is_copy: bool = False,
    ) -> Kernel:
        """The values have one shape. Unless it `is_copy`, the kernel may put them somewhere else."""
        if volume(self.source.sizes.shape(targets[0][0])) == 0:
            return Kernel(0, None, [home for _, home in targets])
        starts: list[tuple[float, Search, Sequence[Home]]] = []
        for shares in True, False:
            searches = [
                (extra, Search(layout, self.machine, self.usual), own)
                for reading in self._readings(targets, homes, shares)
                for layout, own, extra in self._layouts(*reading, [home for _, home in targets], is_copy)
            ]
            starts += [each for each in searches if each[1].is_sound]
            if searches[0][1].is_sound:
                break
        starts.sort(key=lambda start: start[0] + start[1].start().cycles)
        found = ((extra, search.best(), own) for extra, search, own in starts[:_LAYOUTS_SEARCHED])
        return min(
            (Kernel(LAUNCH_CYCLES + extra + best.cycles, best, own) for extra, best, own in found),
            key=lambda kernel: kernel.cycles,
        )

    def _readings(
        self, targets: Sequence[tuple[SSAValue, Home]], homes: Mapping[SSAValue, Home], shares: bool
    ) -> Iterator[tuple[Reader, tuple[Index, ...], list[Node]]]:
        """With the variables as they are, and split so that reshapes leave no digits."""
        splits: dict[Name, Size] = {}
        for number in range(_ROUNDS_OF_SPLITS + 1):
            reader, place = self.reader([value for value, _ in targets], homes, Space(splits, shares=shares))
            nodes = [self._node(reader, value, place, home.tensor) for value, home in targets]
            loads = reader.expressions.loads(nodes)
            indices = [load.number for load in loads]
            if not self.machine.is_dense:
                indices += [index for load in loads for index in unravel(load.number, load.tensor.matrices)]
            more = splits_for(indices) if number < _ROUNDS_OF_SPLITS else {}
            if not number or not more:
                yield reader, place, nodes
            if not more:
                return
            splits = splits | more

    def _node(self, reader: Reader, value: SSAValue, place: tuple[Index, ...], tensor: Tensor) -> Node:
        element, end = reader.element(value, place), terminator(self.source.function.body.block)
        if not bits_of(value.type):
            return reader.elements.real(end, element)
        found = self._as_stored(reader.elements.integer(end, element), value, tensor)
        return found.real if found.is_small else found.wide

    @staticmethod
    def _as_stored(found: Integer, value: SSAValue, tensor: Tensor) -> Integer:
        if tensor.role != "result":
            return found
        return found.read(bits_of(value.type), signed=tensor.dtype not in ("bool", "i8", "u8", "u16"))

    def _layouts(
        self,
        reader: Reader,
        place: Sequence[Index],
        nodes: Sequence[Node],
        wanted: Sequence[Home],
        is_copy: bool,
    ) -> Iterator[tuple[Layout, list[Home], float]]:
        """Each with the homes that it gives, and the cycles that these cost later kernels."""
        expressions, is_dense = reader.expressions, self.machine.is_dense
        variables = [atom for index in place for atom in index.terms if isinstance(atom, Variable)]
        number = ravel(place, wanted[0].tensor.shape)
        elements = value_at(volume(wanted[0].tensor.shape), self.usual)
        for axes in self._axes(variables, [Load(wanted[0].tensor, number), *expressions.loads(nodes)]):
            stores, homes, extra = list[tuple[Node, Access]](), list[Home](), 0.0
            for node, home in zip(nodes, wanted, strict=True):
                access = access_of(Load(home.tensor, number), axes, is_dense=is_dense)
                if access.way is Way.ELEMENTS:
                    extra += (LAUNCH_CYCLES + self.machine.latency * 4 + elements * 4) * (
                        home.tensor.role == "result"
                    )
                    home, access = self._natural(home, variables, axes, None)
                stores.append((node, access))
                homes.append(home)
            if is_copy and homes != [*wanted]:
                continue
            yield Layout(expressions, variables, axes, stores, is_dense), homes, extra
            reduction = expressions.leaf_of(nodes[0])
            parts = self.machine.cores // -(-max(elements, 1) // (TILE_ELEMENTS if all(axes) else 128))
            if (
                not is_copy
                and not nodes[1:]
                and isinstance(reduction, Reduction)
                and reduction.kind != "mul"
                and parts > 1
            ):
                terms = value_at(volume(v.size for v in reduction.variables), self.usual)
                if (parts := min(parts, terms // 128)) > 1:
                    part = Variable((parts, -1, ""), parts)
                    home, access = self._natural(wanted[0], variables, axes, part)
                    extra = (
                        LAUNCH_CYCLES * (wanted[0].tensor.role == "result") + parts * self.machine.latency / 4
                    )
                    layout = Layout(expressions, variables, axes, [(nodes[0], access)], is_dense, part)
                    yield layout, [home._replace(joined_by=reduction.kind)], extra

    @staticmethod
    def _axes(variables: Sequence[Variable], loads: Sequence[Load]) -> list[Axes]:
        """Those of each tensor's own last two axes, and what pairs those of two tensors make."""
        rows, columns = dict[Variable | None, None](), dict[Variable | None, None]()
        for load in loads:
            own = sorted(
                (v for v in variables if v in load.number.terms),
                key=lambda v: abs(value_at(load.number.terms[v], 1 << 20)),
            )
            columns |= dict.fromkeys(
                own[:1] if own and load.number.terms[own[0]] == 1 else [None] if own else []
            )
            width = load.tensor.matrices[2]
            rows |= dict.fromkeys(v for v in own if load.number.terms[v] == width)
        *_, second, first = None, None, *variables
        pairs = [(second, first), (None, first), (first, None), *product(rows | columns, columns)]
        return [
            axes
            for axes in dict.fromkeys(pairs)
            if axes[0] is not axes[1] or (axes[0] is None and not variables)
        ] + _own_axes(loads[0], variables)

    def _natural(
        self, home: Home, variables: Sequence[Variable], axes: Axes, part: Variable | None
    ) -> tuple[Home, Access]:
        """A tensor in the workspace whose last two axes are those of the blocks."""
        order = [*[part] * bool(part), *(v for v in variables if v not in axes), *axes]
        shape = tuple(v.size if v else 1 for v in order)
        is_plain = home.bounds is None and not part
        dtype = (
            home.tensor.dtype
            if is_plain
            else "i32"
            if home.bounds and max(map(abs, home.bounds)) >> 24
            else "f32"
        )
        tensor = Tensor("workspace", home.tensor.name, shape, dtype)
        strides = dict(zip(order, strides_of(shape), strict=True))
        load = Load(tensor, Index(0, {v: stride for v, stride in strides.items() if v}))
        own = [v.size for v in variables], [strides[v] for v in variables]
        return Home(tensor, home.bounds, own), access_of(load, axes, is_dense=self.machine.is_dense)


def _own_axes(store: Load, variables: Sequence[Variable]) -> list[Axes]:
    """A result with an axis of size 1 among its last two."""
    _, height, width = store.tensor.matrices
    return [(None, None)] if variables and height == width == 1 else []
