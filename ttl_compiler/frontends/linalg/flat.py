"""The simplest kernel: an elementwise function, whose tensors can be taken flattened and need no tiles."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from xdsl.dialects import arith, func, scf
from xdsl.dialects.builtin import IndexType, ModuleOp, TensorType, f32
from xdsl.ir import Attribute, Block, SSAValue

from ttl_compiler.analysis.functions import declared_shape, is_elementwise, signature
from ttl_compiler.analysis.sizes import OpenSizeError, Sizes
from ttl_compiler.analysis.tiling import MAX_LENGTH
from ttl_compiler.diagnostics import error, plural
from ttl_compiler.dialects import ttl
from ttl_compiler.dialects.ttl.types import type_of
from ttl_compiler.formats import FLOATS
from ttl_compiler.frontends.linalg.indices import Space
from ttl_compiler.frontends.linalg.kernels import source_of
from ttl_compiler.frontends.linalg.leaves import Load
from ttl_compiler.frontends.linalg.reading import Reader, in_order
from ttl_compiler.ir.builder import Builder
from ttl_compiler.ir.expressions import Node
from ttl_compiler.ir.scf import terminator
from ttl_compiler.ir.threads import ThreadKind, kernel_module, make_thread
from ttl_compiler.target import FlatFunction, Options, Split, Target
from ttl_compiler.tensors import Shape, TensorSpec

_DOUBLE_BUFFERED = 2


@dataclass(frozen=True)
class Kernel:
    """An elementwise function, ready to be written out at any tile length."""

    function: func.FuncOp
    tensors: tuple[TensorSpec, ...]
    results: Sequence[Node]
    arguments: Mapping[Node, int]
    length: int | None

    @staticmethod
    def of(function: func.FuncOp, options: Options) -> Kernel | None:
        """None unless the function is elementwise, and depends on no size that is left open."""
        if not is_elementwise(function):
            return None
        results = terminator(function.body.block).operands
        shapes = map(declared_shape, function.function_type.inputs)
        axes: Iterable[Shape] = zip(*filter(None, shapes), strict=True)
        shape: Shape = tuple(next((size for size in axis if size), axis[0]) for axis in axes)
        with suppress(OpenSizeError):
            sizes = Sizes(function, is_elementwise=True)
            shape = tuple(size if isinstance(size, int) else None for size in sizes.shape(results[0]))
            if kernel := Kernel._read(function, sizes, options, _length(function, shape, options.length)):
                return kernel
        fixed = math.prod(size for size in shape if size is not None)
        if (
            (length := _length(function, shape, options.length)) is None
            or shape.count(None) != 1
            or not fixed
        ):
            return None
        # The length fixes a size that is the only open one. The kernel then takes no other.
        given = [length // fixed if size is None else size for size in shape]
        return Kernel._read(
            function, Sizes(function, dict.fromkeys(range(len(function.args)), given)), options, length
        )

    @staticmethod
    def _read(function: func.FuncOp, sizes: Sizes, options: Options, length: int | None) -> Kernel | None:
        end, source = terminator(function.body.block), source_of(function, sizes, fast_math=options.fast_math)
        reader = Reader(source, {}, Space({}), folds=False)
        place = reader.space.axes(shape := sizes.shape(end.operands[0]))
        places = {shape: place, (): ()}

        def element(value: SSAValue) -> object:
            return sizes.shape(value) in places and reader.element(value, places[sizes.shape(value)])

        in_order(function.body.block, end.operands, element)
        results = [reader.elements.real(end, reader.element(value, place)) for value in end.operands]
        numbers = {home.tensor: number for number, home in enumerate(source.arguments.values())}
        nodes, arguments = reader.expressions.graph.needed_for(results), dict[Node, int]()
        for node in nodes:
            if isinstance(load := reader.expressions.leaf_of(node), Load):
                arguments[node] = numbers[load.tensor]
            elif load is not None or node.dtype not in FLOATS:
                return None
        tensors = tuple(replace(spec, open=()) for spec in signature(function, sizes))
        return None if sizes.reasons else Kernel(function, tensors, results, arguments, length)

    def module(self, target: Target, options: Options) -> ModuleOp:
        def tiled(split: Split) -> ModuleOp:
            mark = ttl.FlatAttr.of(self.function.sym_name.data, split.align, split.tile_length, self.length)
            return kernel_module([*self.threads(split.tile_length)], split.grid, mark)

        flat = FlatFunction(self.function, self.tensors, self.results, self.length, tiled)
        return tiled(target.limits.split(flat, options))

    def threads(self, tile_length: int) -> list[func.FuncOp]:
        """The reader, the compute thread and the writer."""
        nodes = self.results[0].graph.needed_for(self.results)
        arguments, results = range(len(self.function.args)), range(len(self.function.args), len(self.tensors))
        used = set(self.arguments.values())
        scalars = [index for index in arguments if not self.tensors[index].shape]
        inputs = [index for index in arguments if self.tensors[index].shape]
        read = [index for index in inputs if index in used]
        buffers = {tensor: index for index, tensor in enumerate([*read, *results])}

        def thread(kind: ThreadKind, parameters: Sequence[int], moved: Sequence[int]) -> _Thread:
            return _Thread(self, kind, parameters, {tensor: buffers[tensor] for tensor in moved}, tile_length)

        reader = thread(ThreadKind.READER, inputs, read)
        reader.copy("producer")
        compute = thread(ThreadKind.COMPUTE, scalars, list(buffers))
        compute.compute(nodes, dict(zip(results, self.results, strict=True)))
        writer = thread(ThreadKind.WRITER, results, results)
        writer.copy("consumer")
        return [reader.func, compute.func, writer.func]

    def name(self, index: int) -> str:
        """What the function calls an argument; its results are `out`, or `out0`, `out1` and so on."""
        result = index - len(self.function.args)
        if result < 0:
            return self.function.args[index].name_hint or f"arg{index}"
        return f"out{result}" if len(self.results) > 1 else "out"

    def type(self, index: int) -> Attribute:
        spec = self.tensors[index]
        return type_of(spec) if spec.shape else ttl.FLOAT_TYPES[spec.dtype]


def _length(function: func.FuncOp, shape: Shape, wanted: int | None) -> int | None:
    fixed = math.prod(size for size in shape if size is not None)
    is_open = None in shape and fixed > 0
    length = wanted if is_open or wanted is not None else fixed
    if length is not None and not 0 <= length <= MAX_LENGTH:
        raise error(function, f"the length is {length}, but must be from 0 to 2^60")
    if length is not None and (length % fixed if is_open else length != fixed):
        has = f"a multiple of {fixed} elements" if is_open else plural(fixed, "element")
        raise error(function, f"the length is {length}, but the tensors have {has}")
    return length


class _Thread:
    """A function with the loop over this core's tiles. Tensors are known by their global index."""

    def __init__(
        self,
        kernel: Kernel,
        kind: ThreadKind,
        parameters: Sequence[int],
        buffers: dict[int, int],
        tile_length: int,
    ) -> None:
        self.kernel = kernel
        self.tile_length = tile_length
        self.func = func.FuncOp(kind.name.lower(), ([kernel.type(index) for index in parameters], []))
        self.func.location = kernel.function.location
        make_thread(self.func, kind, parameters)
        self.arguments: dict[int, SSAValue] = dict(zip(parameters, self.func.args, strict=True))
        for index, argument in self.arguments.items():
            argument.name_hint = kernel.name(index)

        outer = Builder.at_end(self.func.body.block, kernel.function)
        self.buffers: dict[int, SSAValue] = {}
        for tensor, index in buffers.items():
            element = ttl.FLOAT_TYPES[kernel.tensors[tensor].dtype]
            bind = ttl.BindOp(index, ttl.BufferType.of([tile_length], element, _DOUBLE_BUFFERED))
            self.buffers[tensor] = outer.value(bind, f"{kernel.name(tensor)}_buf")
        self.span = outer.add(ttl.CoreSpanOp())
        self.span.start.name_hint, self.span.length.name_hint = "start", "length"
        body = Block([scf.YieldOp()], arg_types=[IndexType()])
        body.args[0].name_hint = "done"
        self.loop = outer.add(
            scf.ForOp(outer.integer(0), self.span.length, outer.integer(tile_length), [], body)
        )
        outer.add(func.ReturnOp())
        self.builder = Builder.before(terminator(body), kernel.function)

    def acquire(self, tensor: int, side: ttl.Side) -> SSAValue:
        return self.builder.value(
            ttl.ACQUIRES[side](self.buffers[tensor]), f"{self.kernel.name(tensor)}_tile"
        )

    def copy(self, side: ttl.Side) -> None:
        """Starts every copy before it waits for one, so that their latencies overlap."""
        build, done = self.builder, self.loop.body.block.args[0]
        left = build.value(arith.SubiOp(self.span.length, done))
        count = build.value(arith.MinSIOp(left, self.loop.step), "count")
        offset = build.value(arith.AddiOp(self.span.start, done), "offset")
        transfers: list[SSAValue] = []
        for tensor in self.buffers:
            block = self.acquire(tensor, side)
            part = build.value(ttl.FlatSliceOp(self.arguments[tensor], offset, count))
            transfers.append(
                build.value(ttl.CopyOp(part, block) if side == "producer" else ttl.CopyOp(block, part))
            )
        for transfer in transfers:
            build.add(ttl.TransferWaitOp(transfer))
        for buffer in self.buffers.values():
            build.add(ttl.RELEASES[side](buffer))

    def compute(self, nodes: Sequence[Node], results: dict[int, Node]) -> None:
        """Stores each result as soon as it is there, so that it needs no scratch of its own."""
        sides: dict[int, ttl.Side] = {t: "producer" if t in results else "consumer" for t in self.buffers}
        blocks = {tensor: self.acquire(tensor, side) for tensor, side in sides.items()}
        targets: dict[Node, list[SSAValue]] = {}
        for tensor, node in results.items():
            targets.setdefault(node, []).append(blocks[tensor])
        values = {node: blocks[number] for node, number in self.kernel.arguments.items() if number in blocks}

        def value(node: Node) -> SSAValue:
            # Constants and scalars are made anew for each use, and so are never live for long.
            return values.get(node) or self.emit(node, [])

        for node in nodes:
            if node.operands:
                self.builder.source = node.source
                values[node] = self.emit(node, list(map(value, node.operands)))
            for block in targets.get(node, ()):
                self.builder.add(ttl.StoreOp(value(node), block))
        self.builder.source = self.kernel.function
        for tensor, side in sides.items():
            self.builder.add(ttl.RELEASES[side](self.buffers[tensor]))

    def emit(self, node: Node, operands: list[SSAValue]) -> SSAValue:
        block = TensorType(ttl.FLOAT_TYPES[node.dtype], [self.tile_length])
        if node.kind != "argument":
            return self.builder.value(node.op(operands, block))
        scalar = self.arguments[self.kernel.arguments[node]]
        wide = scalar if node.dtype == "f32" else self.builder.value(arith.ExtFOp(scalar, f32))
        return self.builder.value(ttl.SplatOp(wide, block))
