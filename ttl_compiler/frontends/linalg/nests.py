"""Turns a kernel in index notation into a nest of loops over blocks.

Each value is computed in the outermost loop that its variables allow. Reductions over one variable that do
not need each other share a loop, and a later loop may recall blocks that an earlier one has kept.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import permutations
from typing import Any, Literal, NamedTuple

from xdsl.ir import Operation

from ttl_compiler.formats import FORMATS, DType
from ttl_compiler.frontends.linalg.accesses import Access, Axes, Way, access_of
from ttl_compiler.frontends.linalg.indices import Index, Variable
from ttl_compiler.frontends.linalg.leaves import Expressions, Load, Reduction
from ttl_compiler.frontends.linalg.reductions import NEUTRAL
from ttl_compiler.ir.expressions import Node
from ttl_compiler.ir.polynomials import value_at
from ttl_compiler.tensors import TILE_SIDE

_FREE = ("fill", "splat", "iota", "spread", "cast", "mask")
"""Steps that are no dearer to repeat than to recall."""
_PASS_ROUNDINGS_ON = ("cast", "scale", "add", "sub", "mul", "neg", "relu", "div", "select")
_HALF = 1 << 16


@dataclass(eq=False)
class Step:
    """One block. Its `kind` is that of a `Node`, or else has this `detail`:

    load, store: an Access    total: its loop and how it joins    reduce: the kind and the axes
    splat: an Index           mask: the axis and the filler       matmul: whether its right side is turned
    iota, spread, transpose, retype and recall have none.
    """

    kind: str
    dtype: DType
    axes: Axes
    inputs: tuple[Step, ...]
    scope: Scope
    source: Operation
    detail: Any = None
    is_padded: bool = False
    """For a load: it must be zero beyond the edges."""


@dataclass(eq=False)
class Scope:
    """A loop. The cores share out the `items` and the `columns`, and each runs the whole of a `reduction`."""

    role: Literal["kernel", "items", "columns", "reduction"]
    parent: Scope | None = None
    variables: Sequence[Variable] = ()
    depth: float = math.inf
    """Of its reductions."""
    known: dict[object, Step] = field(default_factory=dict[object, Step])
    loops: list[Scope] = field(default_factory=list["Scope"])
    ends: list[Step] = field(default_factory=list[Step])
    """Its totals or stores."""
    has_masks: bool = False
    body: list[Step | Scope] = field(default_factory=list["Step | Scope"])

    def outwards(self) -> Iterator[Scope]:
        yield self
        yield from self.parent.outwards() if self.parent else ()

    def steps(self) -> Iterator[Step]:
        for entry in self.body:
            yield from entry.steps() if isinstance(entry, Scope) else (entry,)

    def loop(self, role: Any, variables: Sequence[Variable], depth: float = math.inf) -> Scope:
        self.loops.append(Scope(role, self, variables, depth))
        return self.loops[-1]


class Shape(NamedTuple):
    """The choices that change which loops there are."""

    whole: frozenset[Variable]
    """Those that one block covers, and that so have no loop."""
    even: frozenset[Variable]
    """Those that end with a block, and that so need no mask."""
    columns_first: bool = False
    keeps: bool = False


@dataclass
class Layout:
    """A kernel, with the variables that lie along the rows and the columns of its results' blocks."""

    expressions: Expressions
    variables: Sequence[Variable]
    axes: Axes
    stores: Sequence[tuple[Node, Access]]
    is_dense: bool
    part: Variable | None = None
    """Numbers the cores that share the outermost loop of the one result, which is a reduction."""
    untiled: set[Variable] = field(default_factory=set[Variable])
    """Those that some loop of its nests takes a value at a time."""
    _choices: dict[tuple[Node, Axes], Axes | Variable] = field(default_factory=dict[tuple[Node, Axes], Any])
    _accesses: dict[tuple[Load, Axes], Access] = field(default_factory=dict[tuple[Load, Axes], Access])

    def own_axes(self, node: Node, axes: Axes) -> Axes:
        free = self.expressions.free(node)
        return axes[0] if axes[0] in free else None, axes[1] if axes[1] in free else None

    def access(self, load: Load, axes: Axes) -> Access:
        if (load, axes) not in self._accesses:
            self._accesses[load, axes] = access_of(load, axes, is_dense=self.is_dense)
        return self._accesses[load, axes]

    def terms_of(self, node: Node, reduction: Reduction, axes: Axes) -> Axes | Variable:
        """The axes of the blocks that it reduces, or the inner variable of its matmul."""
        if (node, axes) not in self._choices:
            self._choices[node, axes] = min(self._ways(reduction, axes), key=lambda way: way[0])[1]
        return self._choices[node, axes]

    def _ways(self, reduction: Reduction, axes: Axes) -> Iterator[tuple[float, Axes | Variable]]:
        def price(*blocks: tuple[Node, Axes]) -> float:
            """For each term, roughly."""
            total = 1.0
            for node, both in blocks:
                for each in self.expressions.below([node], through_reductions=False):
                    if isinstance(load := self.expressions.leaf_of(each), Load):
                        access = self.access(load, own := self.own_axes(each, both))
                        total += 0.5 * (access.axes != own) + (100 if all(own) else 3) * (
                            access.way is Way.ELEMENTS
                        )
            used = {axis for _, both in blocks for axis in both if axis}
            return total / math.prod(min(value_at(axis.size, TILE_SIDE), TILE_SIDE) for axis in used)

        row, column = axes
        for left, right in permutations(reduction.factors, 2) if row or column else ():
            if column not in self.expressions.free(left) and row not in self.expressions.free(right):
                yield from (
                    (price((left, (row, k)), (right, (k, column))) / 4, k) for k in reduction.variables[::-1]
                )
                break
        is_tiled = reduction.kind != "mul" and reduction.term.dtype != "i32"
        others = [*reduction.variables[::-1][:4] * is_tiled, None]
        for both in ((r, c) for c in ([column] if column else others) for r in ([row] if row else others)):
            if both[0] is not both[1] or both[0] is None:
                yield price((reduction.term, both)), both

    @cached_property
    def sensitive(self) -> set[Node]:
        """The values whose rounding to 16 bits could show in a result."""
        expressions, found = self.expressions, list[Node]()
        for node, access in self.stores:
            found += [node] if access.load.tensor.stored not in ("bf16", "f16") else []
        for node in expressions.below(node for node, _ in self.stores):
            leaf = expressions.leaf_of(node)
            if node.kind not in _PASS_ROUNDINGS_ON and not (
                isinstance(leaf, Reduction) and leaf.kind == "add"
            ):
                found += expressions.operands(node)
            elif node.kind in ("div", "select"):
                found.append(node.operands[node.kind == "div"])
        return set(expressions.below(found))

    @cached_property
    def is_narrow(self) -> bool:
        """Whether all its results have 16 bits."""
        return all(access.load.tensor.stored in ("bf16", "f16") for _, access in self.stores)

    def is_shared(self, loop: Scope) -> bool:
        """Whether it is the loop of which each `part` takes a share."""
        is_outermost = loop.parent is not None and loop.parent.role != "reduction"
        return bool(self.part) and is_outermost and loop.depth == self.expressions.depth(self.stores[0][0])

    def nest(self, shape: Shape) -> Scope:
        return _Planner(self, shape).kernel


class _Planner:
    def __init__(self, layout: Layout, shape: Shape) -> None:
        self._layout, self._expressions, self._whole = layout, layout.expressions, shape.whole
        self._even = shape.even
        self.kernel = scope = Scope("kernel")
        column = layout.axes[1]
        items = [v for v in (*[layout.part] * bool(layout.part), *layout.variables) if v and v is not column]
        layout.untiled.update(v for v in items if v not in layout.axes)
        loops = [("items", [v for v in items if v not in shape.whole])]
        loops += [("columns", [column])] if column and column not in shape.whole else []
        for role, variables in loops[:: -1 if shape.columns_first else 1]:
            scope = scope.loop(role, variables)
        self._innermost = scope
        for node, access in layout.stores:
            value = self._spread(self._plan(node, layout.axes, scope), layout.axes, scope)
            value = self._cast(self._turned(value, access.axes), access.load.tensor.stored)
            scope.ends.append(Step("store", value.dtype, access.axes, (value,), scope, node.source, access))
        if shape.keeps:
            self._recall(self.kernel)
        self._order(scope, set())

    def _home(self, variables: frozenset[Variable] | set[Variable | None], scope: Scope) -> Scope:
        return next((s for s in scope.outwards() if not variables.isdisjoint(s.variables)), self.kernel)

    def _step(
        self,
        kind: str,
        *inputs: Step,
        axes: Axes | None = None,
        detail: Any = None,
        dtype: str = "",
        scope: Scope | None = None,
    ) -> Step:
        """In the innermost scope of its inputs."""
        scope = scope or max((each.scope for each in inputs), key=lambda own: len([*own.outwards()]))
        axes, dtype = axes or inputs[0].axes, dtype or inputs[-1].dtype
        key = kind, inputs, axes, repr(detail) if isinstance(detail, float) else detail, dtype
        source = self._expressions.graph.source
        return scope.known.setdefault(key, Step(kind, dtype, axes, inputs, scope, source, detail))

    def _fill(self, number: float, like: Step) -> Step:
        return self._step("fill", axes=like.axes, detail=float(number), dtype=like.dtype, scope=self.kernel)

    def _cast(self, step: Step, dtype: DType) -> Step:
        if step.dtype == dtype:
            return step
        return self._step("cast", step if dtype == "f32" else self._cast(step, "f32"), dtype=dtype)

    def _moved(self, kind: str, step: Step, axes: Axes, scope: Scope) -> Step:
        """Only floats can be spread or turned, so an `i32` goes as two parts that are exact in `f32`."""
        if step.dtype != "i32":
            return self._step(kind, step, axes=axes, scope=scope)
        shifted = self._cast(self._step("mul", step, self._fill(_HALF, step)), "f32")
        low = self._step("scale", shifted, detail=1 / _HALF)
        high = self._cast(self._step("sub", step, self._cast(low, "i32")), "f32")
        return self._step(
            "add", *(self._cast(self._moved(kind, part, axes, scope), "i32") for part in (high, low))
        )

    def _turned(self, step: Step, axes: Axes) -> Step:
        if step.axes == axes:
            return step
        return (
            step.inputs[0] if step.kind == "transpose" else self._moved("transpose", step, axes, step.scope)
        )

    def _spread(self, step: Step, axes: Axes, scope: Scope) -> Step:
        """It is done where it is used, as the result is large and cheap."""
        if step.axes == axes:
            return step
        if step.kind in ("fill", "splat"):
            return self._step(step.kind, axes=axes, detail=step.detail, dtype=step.dtype, scope=step.scope)
        if (
            not self._layout.is_dense
            and step.kind == "cast"
            and (step.inputs[0].dtype, step.dtype) == ("bf16", "f32")
        ):
            return self._cast(self._spread(step.inputs[0], axes, scope), "f32")
        return self._moved("spread", step, axes, scope)

    def _masked(self, step: Step, variable: Variable, filler: float, scope: Scope) -> Step:
        """With `filler` beyond the end of the variable."""
        plain = _loaded(step)
        if variable in self._even:
            return step
        if self._layout.is_dense and filler == 0 and plain.kind == "load":
            plain.is_padded = True
            return step
        binder = self._home({variable}, scope)
        binder.has_masks, axis = True, step.axes.index(variable)
        return self._step(
            "mask", self._iota(variable, axis), step, axes=step.axes, detail=(axis, filler), scope=scope
        )

    def _iota(self, variable: Variable, axis: int) -> Step:
        return self._step(
            "iota", axes=(None, variable) if axis else (variable, None), dtype="f32", scope=self.kernel
        )

    def _plan(self, node: Node, axes: Axes, scope: Scope) -> Step:
        axes, scope = self._layout.own_axes(node, axes), self._home(self._expressions.free(node), scope)
        if self._layout.part and node is self._layout.stores[0][0]:
            scope = self._innermost
        if (node, axes) not in scope.known:
            scope.known[node, axes] = self._make(node, axes, scope)
        return scope.known[node, axes]

    def _make(self, node: Node, axes: Axes, scope: Scope) -> Step:
        leaf, graph = self._expressions.leaf_of(node), self._expressions.graph
        if isinstance(leaf, Reduction):
            return self._reduction(node, leaf, axes, scope)
        operands = [self._plan(operand, axes, scope) for operand in node.operands]
        graph.source = node.source
        if isinstance(leaf, Load):
            access = self._layout.access(leaf, axes)
            step = self._step("load", axes=access.axes, detail=access, dtype=leaf.tensor.stored, scope=scope)
            return self._turned(self._cast(step, node.dtype), axes)
        if leaf is not None:
            return self._count(leaf, axes, scope)
        if node.kind == "cast":
            return self._cast(operands[0], node.dtype)
        inputs = (self._spread(operand, axes, scope) for operand in operands)
        return self._step(
            node.kind, *inputs, axes=axes, detail=float(node.number), dtype=node.dtype, scope=scope
        )

    def _count(self, index: Index, axes: Axes, scope: Scope) -> Step:
        """An index as a float: that of the block's corner, and a multiple of each place in the block."""
        total = self._step("splat", axes=axes, detail=index, dtype="f32", scope=scope)
        for axis, variable in enumerate(axes):
            if variable and (factor := index.terms[variable]):
                part = self._iota(variable, axis)
                if factor != 1:
                    size = self._step(
                        "splat", axes=part.axes, detail=Index(factor), dtype="f32", scope=self.kernel
                    )
                    part = self._step("mul", part, size)
                total = self._step("add", self._spread(part, axes, scope), total)
        return total

    def _reduction(self, node: Node, reduction: Reduction, axes: Axes, scope: Scope) -> Step:
        terms = self._layout.terms_of(node, reduction, axes)
        tiled = (
            [terms] if isinstance(terms, Variable) else [v for v in terms if v and v in reduction.variables]
        )
        self._layout.untiled.update(v for v in reduction.variables if v not in tiled)
        loops, depth = list[Scope](), self._expressions.depth(node)
        for variable in [v for v in reduction.variables if v not in tiled] + [
            v for v in tiled if v not in self._whole or v is self._shared(node, reduction, tiled)
        ]:
            shared = (loop for loop in scope.loops if loop.depth == depth and loop.variables == [variable])
            scope = next(shared, None) or scope.loop("reduction", [variable], depth)
            loops.append(scope)
        if isinstance(terms, Variable):
            step = self._matmul(node, reduction, axes, terms, scope)
        else:
            step = self._within_blocks(node, reduction, terms, tiled, scope)
        for loop in reversed(loops):
            assert loop.parent is not None
            step = self._step("total", step, detail=(loop, reduction.kind), scope=loop.parent)
            loop.ends += [step] * (step not in loop.ends)
        if step.dtype == node.dtype:
            return step
        return self._step("cast" if node.dtype == "f32" else "retype", step, dtype=node.dtype)

    def _shared(self, node: Node, reduction: Reduction, tiled: Sequence[Variable]) -> Variable | None:
        """One that needs a loop, however short, for the parts to share."""
        has_loop = any(v not in tiled or v not in self._whole for v in reduction.variables)
        return tiled[0] if self._layout.part and node is self._layout.stores[0][0] and not has_loop else None

    def _within_blocks(
        self, node: Node, reduction: Reduction, axes: Axes, tiled: Sequence[Variable], scope: Scope
    ) -> Step:
        step = self._plan(reduction.term, axes, scope)
        self._expressions.graph.source = node.source
        if step.kind == "cast" and step.inputs[0].dtype in ("bf16", "f16") and step.dtype == "f32":
            step = step.inputs[0]
        step = self._spread(step, axes, scope)
        if not tiled:
            return step
        is_least = reduction.kind == "min"
        step = self._step("sub", self._fill(0, step), step) if is_least else step
        kind = "sum" if reduction.kind == "add" else "max"
        if kind == "max" and step.dtype == "f32" and not (self._layout.is_dense or self._layout.is_narrow):
            # Tensix's maximum skips a NaN whose sign bit is set.
            step = self._step("select", self._step("ne", step, step), self._fill(math.nan, step), step)
        for variable in tiled:
            step = self._masked(step, variable, NEUTRAL["add" if kind == "sum" else "max"], scope)
        along = tuple(axis for axis, variable in enumerate(axes) if variable in tiled)
        left = None if 0 in along else axes[0], None if 1 in along else axes[1]
        step = self._step("reduce", step, axes=left, detail=(kind, along), scope=scope)
        return self._step("sub", self._fill(0, step), step) if is_least else step

    def _matmul(self, node: Node, reduction: Reduction, axes: Axes, inner: Variable, scope: Scope) -> Step:
        (row, column), free = axes, self._expressions.free
        factors = reduction.factors
        factors = factors[::-1] if column in free(factors[0]) or row in free(factors[1]) else factors
        dtypes = sorted({factor.dtype for factor in factors}, key=lambda dtype: FORMATS[dtype].bytes)
        may_round = node not in self._layout.sensitive and dtypes[-1] == "f32" and dtypes[0] == "bf16"
        dtype = dtypes[0] if len(dtypes) == 1 or may_round else "f32"
        sides: list[Step] = []
        for factor, both in zip(factors, ((row, inner), (inner, column)), strict=True):
            step = self._plan(factor, both, scope)
            self._expressions.graph.source = node.source
            step = self._spread(step, both, scope)
            step = step.inputs[0] if sides and step.kind == "transpose" else step
            sides.append(self._masked(self._cast(step, dtype), inner, 0.0, scope))
        # The cube multiplies whole blocks, so their padding must be defined even where it reaches no result.
        work = {*sides} if self._layout.is_dense else set[Step]()
        while work:
            step = work.pop()
            step.is_padded |= step.kind == "load"
            work.update(step.inputs)
        return self._step("matmul", *sides, axes=axes, detail=sides[1].axes[0] is not inner, scope=scope)

    def _recall(self, scope: Scope) -> None:
        """Each loop takes what it can from the last before it that has gone over the same variable."""
        forms: dict[object, int] = {}
        earlier: dict[tuple[Variable, int], Step] = {}
        for loop in sorted(scope.loops, key=lambda loop: loop.depth):
            self._recall(loop)
            if (
                len(loop.variables) != 1
                or not isinstance(loop.variables[0].size, int)
                or loop.role == "items"
            ):
                continue
            numbers, seen = dict[Step, object](), dict[Step, tuple[Variable, int]]()
            work = [each for end in loop.ends for each in end.inputs]
            for step in work:
                _number(step, loop, numbers, forms)
            while work:
                if (step := work.pop()) not in seen and isinstance(number := numbers[step], int):
                    seen[step] = key = loop.variables[0], number
                    if key in earlier and step.scope is loop and step.kind not in _FREE:
                        _loaded(earlier[key]).is_padded |= _loaded(step).is_padded
                        step.kind, step.inputs = "recall", (earlier[key],)
                    else:
                        work += step.inputs if step.kind != "recall" else ()
            earlier |= {key: step for step, key in seen.items() if step.scope is loop}

    def _order(self, entry: Step | Scope, seen: set[Step | Scope]) -> None:
        """Puts each step in its scope's body after all that it needs, and each loop before its totals."""
        if entry in seen:
            return
        seen.add(entry)
        if isinstance(entry, Scope):
            for end in entry.ends:
                self._order(end if end.kind == "store" else end.inputs[0], seen)
            if entry.parent:
                entry.parent.body.append(entry)
                if entry.role != "reduction":
                    self._order(entry.parent, seen)
            return
        loop = (
            entry.detail[0]
            if entry.kind == "total"
            else entry.inputs[0].scope
            if entry.kind == "recall"
            else None
        )
        for needed in [loop] if loop else entry.inputs:
            self._order(needed, seen)
        entry.scope.body.append(entry)


def _loaded(step: Step) -> Step:
    """The one whose elements it has."""
    return _loaded(step.inputs[0]) if step.kind in ("cast", "transpose", "recall") else step


def _number(step: Step, loop: Scope, numbers: dict[Step, object], forms: dict[object, int]) -> object:
    """The same for steps of two loops that compute the same. One outside the loop stands for itself."""
    if step not in numbers:
        if loop in step.scope.outwards():
            detail = (*step.detail[0].variables, step.detail[1]) if step.kind == "total" else step.detail
            inputs = (_number(each, loop, numbers, forms) for each in step.inputs)
            numbers[step] = forms.setdefault((step.kind, step.dtype, step.axes, detail, *inputs), len(forms))
        else:
            numbers[step] = step
    return numbers[step]
