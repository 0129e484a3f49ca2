"""Wraps the graph of an elementwise function in the three threads of a flat kernel."""

from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.dialects import arith, func, scf
from xdsl.dialects.builtin import IndexType, TensorType, f32
from xdsl.ir import Attribute, Block, SSAValue

from ttl_compiler.dialects import ttl
from ttl_compiler.dialects.ttl.types import type_of
from ttl_compiler.ir.builder import Builder
from ttl_compiler.ir.expressions import Node
from ttl_compiler.ir.scf import terminator
from ttl_compiler.ir.threads import ThreadKind, make_thread
from ttl_compiler.tensors import TensorSpec

_DOUBLE_BUFFERED = 2


@dataclass(frozen=True)
class Kernel:
    """An elementwise function, ready to be written out at any tile length."""

    function: func.FuncOp
    tensors: tuple[TensorSpec, ...]
    results: Sequence[Node]

    def threads(self, tile_length: int) -> list[func.FuncOp]:
        """The reader, the compute thread and the writer."""
        nodes = self.results[0].graph.needed_for(self.results)
        arguments, results = range(len(self.function.args)), range(len(self.function.args), len(self.tensors))
        used = {int(node.number) for node in nodes if node.kind == "argument"}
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
        values = {n: blocks[int(n.number)] for n in nodes if n.kind == "argument" and n.number in blocks}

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
        scalar = self.arguments[int(node.number)]
        wide = scalar if node.dtype == "f32" else self.builder.value(arith.ExtFOp(scalar, f32))
        return self.builder.value(ttl.SplatOp(wide, block))
