"""Builds a function over tensors: loop nests from Python functions of elements, and views."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, NamedTuple, TypeAlias

import sympy
import torch
from xdsl.dialects import arith, builtin, cf, tensor
from xdsl.dialects.builtin import DYNAMIC_INDEX, ArrayAttr, IndexType, IntegerAttr, TensorType
from xdsl.dialects.linalg import ops as linalg
from xdsl.dialects.linalg.attrs import IteratorTypeAttr
from xdsl.ir import Block, Region, SSAValue
from xdsl.ir.affine import AffineExpr, AffineMap

from ttl_compiler._xdsl.linalg import GenericOp
from ttl_compiler.analysis.sizes import OpenSizeError
from ttl_compiler.frontends.torch.scalars import Scalar, Scalars, element_of, plain, widened

Size: TypeAlias = Any
"""An int, or a SymPy formula of the open sizes."""
Shape: TypeAlias = Sequence[Size]
Body: TypeAlias = Callable[..., Any]

_JOINS = {"add": Scalar.__add__, "mul": Scalar.__mul__, "max": Scalar.maximum, "min": Scalar.minimum}


class Spec(NamedTuple):
    shape: Shape
    dtype: torch.dtype

    @property
    def type(self) -> TensorType[Any]:
        return TensorType(element_of(self.dtype), _static(self.shape))


@dataclass(frozen=True)
class Tensor:
    value: SSAValue
    shape: Shape
    dtype: torch.dtype
    reshaped: Tensor | None = field(default=None, compare=False)
    """What it is a reshape of."""

    @property
    def rank(self) -> int:
        return len(self.shape)

    def at(self, *place: AffineExpr | int) -> Access:
        return Access(self, [AffineExpr.constant(e) if isinstance(e, int) else e for e in place])


class Access(NamedTuple):
    tensor: Tensor
    place: Sequence[AffineExpr]


def dims(count: int) -> list[AffineExpr]:
    return [AffineExpr.dimension(n) for n in range(count)]


def replaced(items: Sequence[Any], axis: int, *new: Any) -> list[Any]:
    return [*items[:axis], *new, *items[axis + 1 :]]


def volume(shape: Shape) -> Size:
    return plain(sympy.expand(math.prod(shape)))


def broadcast(x: Tensor, extents: Shape, loops: Sequence[AffineExpr]) -> Access:
    """Its axes follow the last of the loops, but for those of size 1."""
    axes = zip(x.shape[::-1], extents[::-1], loops[::-1], strict=False)
    return x.at(*[0 if size == 1 and extent != 1 else loop for size, extent, loop in axes][::-1])


def _static(sizes: Shape) -> list[int]:
    return [size if isinstance(size, int) else DYNAMIC_INDEX for size in map(plain, sizes)]


def _same(x: Any) -> Any:
    return x


class Function(Scalars):
    def fixed(self, *sizes: Size) -> None:
        if DYNAMIC_INDEX in _static(sizes):
            raise OpenSizeError.of(
                self.add(tensor.EmptyOp([], Spec((), torch.bool).type)).op, "this op needs a fixed size"
            )

    def argument(self, spec: Spec) -> Tensor:
        return Tensor(self.entry.insert_arg(spec.type, len(self.entry.args)), *spec)

    def dim(self, x: Tensor, axis: int) -> Scalar:
        return self._counted(self.add(tensor.DimOp(x.value, self._index(axis))))

    def require(self, condition: Scalar, text: str) -> None:
        self.add(cf.AssertOp(condition.value, text))

    def counter(self, loop: int) -> Scalar:
        return self._counted(self.create("linalg.index", IndexType(), dim=IntegerAttr(loop, 64)))

    def _counted(self, index: SSAValue) -> Scalar:
        return Scalar(self, self.create("arith.index_cast", builtin.i64, index), torch.int64)

    def _index(self, size: Size) -> SSAValue:
        if isinstance(size, int):
            return self.add(arith.ConstantOp(IntegerAttr(size, IndexType())))
        return self.create("arith.index_cast", IndexType(), self.scalar(size, torch.int64).value)

    def _mixed(self, sizes: Shape) -> list[SSAValue | int]:
        return [size if isinstance(size, int) else self._index(size) for size in map(plain, sizes)]

    def _dynamic(self, sizes: Shape) -> list[SSAValue]:
        return [size for size in self._mixed(sizes) if not isinstance(size, int)]

    def constant(self, values: torch.Tensor) -> Tensor:
        spec = Spec(tuple(values.shape), values.dtype)
        if values.numel() < 2:
            return self.full(spec, values.sum().item())
        stored = values.float() if values.dtype == torch.float64 else values
        data = stored.detach().cpu().contiguous().view(torch.uint8).numpy().tobytes()
        dense = builtin.DenseIntOrFPElementsAttr(spec.type, builtin.BytesAttr(data))
        return Tensor(self.add(arith.ConstantOp(dense)), *spec)

    def empty(self, spec: Spec) -> Tensor:
        return Tensor(self.add(tensor.EmptyOp(self._dynamic(spec.shape), spec.type)), *spec)

    def full(self, spec: Spec, number: Any) -> Tensor:
        filler = self.scalar(number, spec.dtype).value
        return Tensor(self.add(tensor.SplatOp(filler, self._dynamic(spec.shape), spec.type)), *spec)

    def element(self, x: Tensor, place: Sequence[Scalar]) -> Scalar:
        indices = [*map(self._index, place)]
        return Scalar(self, self.add(tensor.ExtractOp(x.value, indices, element_of(x.dtype))), x.dtype)

    def map(self, out: Spec, body: Body, *operands: Any) -> Tensor:
        """`body` gets an element of each tensor, which is broadcast, and any other operand as it is."""
        first = self.empty(out).at(*dims(len(out.shape)))
        return self._generic(out.shape, (), first, lambda _, *elements: body(*elements), operands)

    def cast(self, x: Tensor, dtype: torch.dtype) -> Tensor:
        return x if x.dtype == dtype else self.map(Spec(x.shape, dtype), _same, x)

    def reduce(
        self,
        kind: str,
        loops: Spec,
        axes: Sequence[int],
        body: Body,
        *operands: Any,
        keep: bool = False,
        first: Any = None,
    ) -> Tensor:
        """Joins what `body` gives along those loops. With `keep` they stay, as axes of size 1."""
        (extents, dtype), counters = loops, dims(len(loops.shape))
        dtype = widened(dtype) if kind in ("add", "mul") else dtype
        kept = [n for n in range(len(extents)) if keep or n not in axes]
        start = self.full(
            Spec([1 if n in axes else extents[n] for n in kept], dtype),
            neutral(kind, dtype) if first is None else first,
        )
        return self._generic(
            extents,
            axes,
            start.at(*(0 if n in axes else counters[n] for n in kept)),
            lambda total, *elements: _JOINS[kind](total, body(*elements)),
            operands,
        )

    def contract(self, extents: Shape, count: int, a: Access, b: Access) -> Tensor:
        """The sum of products along the last `count` loops."""
        axes = range(len(extents) - count, len(extents))
        return self.reduce("add", Spec(extents, a.tensor.dtype), axes, lambda x, y: x.wide * y.wide, a, b)

    def _generic(
        self, extents: Shape, axes: Sequence[int], out: Access, body: Body, operands: Sequence[Any]
    ) -> Tensor:
        loops = dims(len(extents))
        given = [broadcast(x, extents, loops) if isinstance(x, Tensor) else x for x in operands]
        accesses = [*(x for x in given if isinstance(x, Access)), out]
        if missing := [n for n in axes if not any(loops[n] in access.place for access in accesses)]:
            # As in linalg's own pooling, an operand that is never read gives these loops their extents.
            window = self.empty(Spec([extents[n] for n in missing], torch.float32))
            accesses.insert(-1, window.at(*(loops[n] for n in missing)))
        block = self.block = Block(arg_types=[element_of(x.dtype) for x, _ in accesses])
        try:
            elements = [
                Scalar(self, value, x.dtype) for value, (x, _) in zip(block.args, accesses, strict=True)
            ]
            rest = iter(elements)
            made = body(elements[-1], *(next(rest) if isinstance(x, Access) else x for x in given))
            self.add(linalg.YieldOp(self.scalar(made, out.tensor.dtype).value))
        finally:
            self.block = self.entry
        op = GenericOp(
            [x.value for x, _ in accesses[:-1]],
            [out.tensor.value],
            Region(block),
            [builtin.AffineMapAttr(AffineMap(len(loops), 0, tuple(place))) for _, place in accesses],
            [
                IteratorTypeAttr.reduction() if n in axes else IteratorTypeAttr.parallel()
                for n in range(len(loops))
            ],
            [out.tensor.value.type],
        )
        return Tensor(self.add(op), out.tensor.shape, out.tensor.dtype)

    def view(self, shape: Shape, access: Access | Tensor) -> Tensor:
        x = access.tensor if isinstance(access, Access) else access
        is_same = [*shape] == [*x.shape] and (x is access or access == x.at(*dims(x.rank)))
        return x if is_same else self.map(Spec(shape, x.dtype), _same, access)

    def reshape(self, x: Tensor, shape: Shape) -> Tensor:
        """Collapses and then expands the smallest groups of axes that hold the same elements."""
        x = x if [*shape] == [*x.shape] else x.reshaped or x
        if [*shape] == [*x.shape]:
            return x
        if 0 in shape:
            return self.full(Spec(shape, x.dtype), 0)
        if not x.rank:
            return self.view(shape, x)
        cuts = [(0, 0)]
        for old in range(1, x.rank):
            later = range(cuts[-1][1] + 1, len(shape))
            cuts += [(old, new) for new in later if volume(shape[:new]) == volume(x.shape[:old])][:1]
        cuts = [*cuts, (x.rank, len(shape))] if shape else []
        olds, news = ([range(a[side], b[side]) for a, b in pairwise(cuts)] for side in (0, 1))
        value, spec = x.value, Spec(shape, x.dtype)
        if len(olds) < x.rank:
            middle = Spec([volume([x.shape[n] for n in group]) for group in olds], x.dtype)
            value = self.create("tensor.collapse_shape", middle.type, value, reassociation=_groups(olds))
        if len(news) < len(shape):
            value = self.add(
                tensor.ExpandShapeOp(value, self._dynamic(shape), _groups(news), _static(shape), spec.type)
            )
        return Tensor(value, *spec, x)

    def slice(self, x: Tensor, starts: Shape, shape: Shape, steps: Shape) -> Tensor:
        spec = Spec(shape, x.dtype)
        if 0 in shape or [*shape] == [*x.shape]:
            return self.full(spec, 0) if 0 in shape else x
        window = map(self._mixed, (starts, shape, steps))
        return Tensor(self.add(tensor.ExtractSliceOp(x.value, *window, spec.type)), *spec)  # pyright: ignore

    def insert(self, whole: Tensor, part: Tensor, starts: Shape, steps: Shape) -> Tensor:
        if 0 in part.shape or [*part.shape] == [*whole.shape]:
            return whole if 0 in part.shape else part
        window = {"offsets": starts, "sizes": part.shape, "strides": steps}
        op = tensor.InsertSliceOp.build(
            operands=[part.value, whole.value, *map(self._dynamic, window.values())],
            result_types=[whole.value.type],
            properties={
                f"static_{name}": builtin.DenseArrayBase.from_list(builtin.i64, _static(sizes))
                for name, sizes in window.items()
            },
        )
        return Tensor(self.add(op), whole.shape, whole.dtype)

    def pad(
        self, x: Tensor, before: Shape, shape: Shape, number: Any = 0, steps: Shape | None = None
    ) -> Tensor:
        """Puts it at `before` in that shape, with gaps if there are `steps`. What sticks out is cut."""
        if steps and {*steps} != {1}:
            spread = [(size - 1) * step + 1 for size, step in zip(x.shape, steps, strict=True)]
            x = self.insert(self.full(Spec(spread, x.dtype), number), x, [0] * x.rank, steps)
        after = [plain(size - low - own) for size, low, own in zip(shape, before, x.shape, strict=True)]
        low, high = ([-n if isinstance(n, int) and n < 0 else 0 for n in side] for side in (before, after))
        inner = [size - a - b for size, a, b in zip(x.shape, low, high, strict=True)]
        x = self.slice(x, low, inner, [1] * x.rank)
        starts = [a + b for a, b in zip(before, low, strict=True)]
        return self.insert(self.full(Spec(shape, x.dtype), number), x, starts, [1] * x.rank)

    def concat(self, out: Spec, parts: Sequence[Tensor], axis: int) -> Tensor:
        values = [self.cast(part, out.dtype).value for part in parts]
        return Tensor(self.add(tensor.ConcatOp(values, axis, out.type)) if values[1:] else values[0], *out)


def _groups(groups: Sequence[range]) -> Any:
    return ArrayAttr(ArrayAttr(IntegerAttr(axis, 64) for axis in group) for group in groups)


def neutral(kind: str, dtype: torch.dtype) -> float:
    if kind in ("add", "mul") or dtype == torch.bool:
        return kind in ("mul", "min")
    if dtype.is_floating_point:
        return -math.inf if kind == "max" else math.inf
    return torch.iinfo(dtype).min if kind == "max" else torch.iinfo(dtype).max


LOWERINGS: dict[str, Callable[..., Any]] = {}
"""By `name` or `name.overload`. Each takes a Function, the Spec of each result, and the op's arguments."""


def lowers(names: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    def register(lowering: Callable[..., Any]) -> Callable[..., Any]:
        LOWERINGS.update(dict.fromkeys(names.split(), lowering))
        return lowering

    return register
