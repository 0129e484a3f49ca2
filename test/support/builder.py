"""Writes TTL text from a few lines of Python.

k = Kernel()
x, out = k.buffer((1, 2), count=2), k.buffer((1, 2))
k.feed(x, blocks=4)      # a tensor of 4 blocks side by side, and the reader's loop
k.drain(out, blocks=4)
c = k.compute
with c.loop(4):
    c.store(c.unary("exp", c.wait(x)), c.reserve(out))
text = k.text()
"""

import itertools
from contextlib import contextmanager
from dataclasses import dataclass, field


def tile(dtype):
    return f"!ttcore.tile<32x32, {dtype}>"


def block_type(shape, dtype, layout=""):
    return f"tensor<{'x'.join(map(str, shape))}x{tile(dtype)}{layout}>"


@dataclass(frozen=True)
class Value:
    name: str
    type: str
    shape: tuple = ()
    dtype: str = ""

    def __str__(self):
        return self.name


@dataclass(frozen=True)
class Buffer:
    index: int
    shape: tuple
    dtype: str
    count: int

    @property
    def type(self):
        return f"!ttl.cb<{list(self.shape)}, {tile(self.dtype)}, {self.count}>"


@dataclass(frozen=True)
class Tensor:
    index: int
    shape: tuple
    """In elements."""
    dtype: str

    @property
    def tiles(self):
        return (*self.shape[:-2], *(-(-size // 32) for size in self.shape[-2:]))

    def type(self, tiles=None):
        layout = (
            f", #ttl.layout<shape = {list(self.shape)}, element_type = {tile(self.dtype)}, "
            "buffer = l1, grid = [1, 1], memory = interleaved>"
        )
        return block_type(tiles or self.tiles, self.dtype, layout)


@dataclass
class Region:
    """A loop or a branch. Set `yields` inside it; read `results` after it."""

    index: Value = None
    carried: list = field(default_factory=list)
    yields: list = field(default_factory=list)
    results: list = field(default_factory=list)


class Thread:
    def __init__(self, name, attributes):
        self.name, self.attributes = name, attributes
        self.lines, self.buffers, self.tensors = [], {}, {}
        self._numbers = itertools.count()

    def line(self, text):
        self.lines.append(text)

    def _fresh(self, like):
        return Value(f"%v{next(self._numbers)}", like.type, like.shape, like.dtype)

    def op(self, text, type):
        """Adds `%v = text`, and gives the value."""
        value = self._fresh(type if isinstance(type, Value) else Value("", type))
        self.line(f"{value} = {text}")
        return value

    def block_op(self, text, shape, dtype):
        """The same for a block; `{}` in the text stands for its type."""
        like = Value("", block_type(shape, dtype), tuple(shape), dtype)
        return self.op(text.replace("{}", like.type), like)

    # Scalars. A Python int stands for an index constant.

    def index(self, value):
        return value if isinstance(value, Value) else self.op(f"arith.constant {value} : index", "index")

    def arith(self, name, a, b):
        a, b = self.index(a), self.index(b)
        return self.op(f"arith.{name} {a}, {b} : {a.type}", a)

    def compare(self, predicate, a, b):
        a, b = self.index(a), self.index(b)
        return self.op(f"arith.cmpi {predicate}, {a}, {b} : {a.type}", "i1")

    def core(self, axis):
        return self.op(f"ttl.core_{axis} : index", "index")

    # Control flow.

    @contextmanager
    def loop(self, stop, carry=(), start=0, step=1):
        start, stop, step = self.index(start), self.index(stop), self.index(step)
        loop = Region(
            self._fresh(start), [self._fresh(v) for v in carry], results=[self._fresh(v) for v in carry]
        )
        pairs = ", ".join(f"{a} = {v}" for a, v in zip(loop.carried, carry, strict=True))
        carries = f" iter_args({pairs}) -> ({_types(carry)})" if carry else ""
        self.line(
            f"{_assigned(loop.results)}scf.for {loop.index} = {start} to {stop} step {step}{carries} {{"
        )
        yield loop
        self._close(loop.yields)

    @contextmanager
    def branch(self, condition):
        """`with t.branch(c) as b:` ... `t.otherwise(b)` ..."""
        branch, head = Region(), len(self.lines)
        self.line("")
        yield branch
        branch.results = [self._fresh(v) for v in branch.yields]
        types = f" -> ({_types(branch.results)})" if branch.results else ""
        self.lines[head] = f"{_assigned(branch.results)}scf.if {condition}{types} {{"
        self._close(branch.yields)

    def otherwise(self, branch):
        self._close(branch.yields, "} else {")

    def _close(self, yields, text="}"):
        if yields:
            self.line(f"scf.yield {', '.join(map(str, yields))} : {_types(yields)}")
        self.line(text)

    # Buffers and copies.

    def _cb(self, buffer):
        self.buffers[buffer.index] = buffer
        return Value(f"%cb{buffer.index}", buffer.type)

    def _acquire(self, name, buffer):
        return self.block_op(
            f"ttl.{name} {self._cb(buffer)} : {buffer.type} -> {{}}", buffer.shape, buffer.dtype
        )

    def wait(self, buffer):
        return self._acquire("cb_wait", buffer)

    def reserve(self, buffer):
        return self._acquire("cb_reserve", buffer)

    def pop(self, buffer):
        self.line(f"ttl.cb_pop {self._cb(buffer)} : {buffer.type}")

    def push(self, buffer):
        self.line(f"ttl.cb_push {self._cb(buffer)} : {buffer.type}")

    def _slice(self, tensor, starts, shape):
        self.tensors[tensor.index] = tensor
        starts = ", ".join(str(self.index(start)) for start in starts)
        view = tensor.type(shape)
        return self.op(f"ttl.tensor_slice %t{tensor.index}[{starts}] : {tensor.type()} -> {view}", view)

    def copy(self, source, target, direction, wait=True):
        source, target = (self._cb(end) if isinstance(end, Buffer) else end for end in (source, target))
        handle = f"!ttl.transfer_handle<{direction}>"
        transfer = self.op(
            f"ttl.copy {source}, {target} : ({source.type}, {target.type}) -> {handle}", handle
        )
        if wait:
            self.finish(transfer)
        return transfer

    def finish(self, transfer):
        self.line(f"ttl.wait {transfer} : {transfer.type}")

    def read(self, tensor, starts, into, wait=True):
        """Copies from the tile at `starts` into a block, or into a Buffer's latest."""
        return self.copy(self._slice(tensor, starts, into.shape), into, "read", wait)

    def write(self, block, tensor, starts, wait=True):
        return self.copy(block, self._slice(tensor, starts, block.shape), "write", wait)

    # Arithmetic.

    def unary(self, kind, a):
        return self.op(f"ttl.{kind} {a} : {a.type} -> {a.type}", a)

    def binary(self, kind, a, b):
        return self.op(f"ttl.{kind} {a}, {b} : {a.type}, {b.type} -> {a.type}", a)

    def select(self, mask, a, b):
        return self.op(f"ttl.select {mask}, {a}, {b} : {_types([mask, a, b])} -> {a.type}", a)

    def scale(self, a, factor):
        return self.op(f"ttl.mul_unary_const {a}, {factor:e} : {a.type} -> {a.type}", a)

    def fill(self, value, shape, dtype="bf16"):
        return self.block_op(f"ttl.fill {value:e} : {{}}", shape, dtype)

    def typecast(self, a, dtype):
        return self.block_op(f"ttl.typecast {a} : ({a.type}) -> {{}}", a.shape, dtype)

    def transpose(self, a):
        return self.block_op(f"ttl.transpose {a} : {a.type} -> {{}}", a.shape[::-1], a.dtype)

    def matmul(self, a, b, transpose_rhs=False):
        flag, columns = (" {transpose_rhs}", b.shape[0]) if transpose_rhs else ("", b.shape[1])
        return self.block_op(
            f"ttl.matmul {a}, {b}{flag} : {a.type}, {b.type} -> {{}}", (a.shape[0], columns), a.dtype
        )

    def reduce(self, kind, a, axes):
        one = self.fill(1.0, (1, 1), a.dtype)
        shape = [1 if axis in axes or axis - 2 in axes else size for axis, size in enumerate(a.shape)]
        code = ["sum", "max"].index(kind)
        return self.block_op(
            f"ttl.reduce {a}, {one} {code} : i32 {list(axes)} : ({a.type}, {one.type}) -> {{}}",
            shape,
            a.dtype,
        )

    def broadcast(self, a, axes, shape):
        return self.block_op(
            f"ttl.block.broadcast {a} dims = {list(axes)}, shape = {list(shape)} : {a.type} -> {{}}",
            shape,
            a.dtype,
        )

    def store(self, value, block, accumulate=False):
        self.line(f"ttl.store {value}, {block}{' {accumulate}' * accumulate} : {value.type}, {block.type}")

    def text(self):
        arguments = ", ".join(f"%t{index}: {tensor.type()}" for index, tensor in self.tensors.items())
        indices = ", ".join(f"{index} : i32" for index in self.tensors)
        binds = [
            f"%cb{b.index} = ttl.bind_cb{{cb_index = {b.index}, block_count = {b.count}}} : {b.type}"
            for b in self.buffers.values()
        ]
        attributes = f"ttl.crta_indices = [{indices}], {self.attributes}"
        head = f"func.func @{self.name}({arguments}) attributes {{{attributes}}} {{"
        return "\n".join([head, *binds, *self.lines, "return", "}"])


def _types(values):
    return ", ".join(value.type for value in values)


def _assigned(results):
    return f"{', '.join(map(str, results))} = " if results else ""


class Kernel:
    def __init__(self, grid=(1, 1)):
        self.grid, self.buffers, self.tensors = grid, [], []
        self.reader = Thread("reader", "ttl.kernel_thread = #ttkernel.thread<noc>, ttl.noc_index = 0 : i32")
        self.compute = Thread("compute", "ttl.kernel_thread = #ttkernel.thread<compute>")
        self.writer = Thread("writer", "ttl.kernel_thread = #ttkernel.thread<noc>, ttl.noc_index = 1 : i32")

    def buffer(self, shape=(1, 1), dtype="bf16", count=2):
        self.buffers.append(Buffer(len(self.buffers), tuple(shape), dtype, count))
        return self.buffers[-1]

    def tensor(self, shape, dtype="bf16"):
        self.tensors.append(Tensor(len(self.tensors), tuple(shape), dtype))
        return self.tensors[-1]

    def row_of(self, buffer, blocks):
        """A new tensor of `blocks` blocks of `buffer`, side by side."""
        *outer, rows, columns = buffer.shape
        return self.tensor((*outer, 32 * rows, 32 * columns * max(blocks, 1)), buffer.dtype)

    @staticmethod
    def starts(thread, buffer, number):
        """Where block `number` starts in such a tensor."""
        return [0] * (len(buffer.shape) - 1) + [thread.arith("muli", number, buffer.shape[-1])]

    def feed(self, *buffers, blocks):
        """The reader sends `blocks` blocks to each buffer in turn, each from a new tensor."""
        tensors = [self.row_of(buffer, blocks) for buffer in buffers]
        with self.reader.loop(blocks) as loop:
            for buffer, tensor in zip(buffers, tensors, strict=True):
                self.reader.reserve(buffer)
                self.reader.read(tensor, self.starts(self.reader, buffer, loop.index), buffer)
                self.reader.push(buffer)
        return tensors

    def drain(self, *buffers, blocks):
        """The writer takes `blocks` blocks from each buffer in turn, each to a new tensor."""
        tensors = [self.row_of(buffer, blocks) for buffer in buffers]
        with self.writer.loop(blocks) as loop:
            for buffer, tensor in zip(buffers, tensors, strict=True):
                self.writer.wait(buffer)
                self.writer.write(buffer, tensor, self.starts(self.writer, buffer, loop.index))
                self.writer.pop(buffer)
        return tensors

    def text(self):
        threads = "\n".join(thread.text() for thread in (self.reader, self.compute, self.writer))
        return f"module attributes {{ttl.launch_grid = {list(self.grid)}}} {{\n{threads}\n}}\n"
