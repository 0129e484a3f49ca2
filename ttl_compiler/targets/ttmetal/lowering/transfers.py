"""Lowers a copy to NoC transfers, one for each page, and a single element to a load or a store."""

from collections.abc import Mapping, Sequence

from xdsl.dialects import arith
from xdsl.dialects.builtin import bf16, f32, i32
from xdsl.ir import Operation, SSAValue

from ttl_compiler.analysis.lifetimes import Lifetimes
from ttl_compiler.analysis.program import Thread
from ttl_compiler.dialects import ttl
from ttl_compiler.dialects.ttl.marks import FLUSH
from ttl_compiler.dialects.ttl.types import RECEIPT, element_shape
from ttl_compiler.formats import FORMATS
from ttl_compiler.integers import row_major
from ttl_compiler.ir.folding import Int, named
from ttl_compiler.ir.linear import Index, dot, index_of
from ttl_compiler.ir.scalars import integer_constant
from ttl_compiler.ir.strided import Strided
from ttl_compiler.passes.rewrites.traps import check_element, trap_if
from ttl_compiler.targets.cpp.text import identifier
from ttl_compiler.targets.ttmetal import dialect as ttkernel
from ttl_compiler.targets.ttmetal.lowering.kernel import Axes, Kernel
from ttl_compiler.targets.ttmetal.lowering.strided import StridedCopies
from ttl_compiler.targets.ttmetal.planning.batches import Iteration
from ttl_compiler.tensors import TILE_ELEMENTS, TILE_SIDE, tile_bytes


class Transfers:
    def __init__(
        self,
        kernel: Kernel,
        thread: Thread,
        life: Lifetimes,
        values: Mapping[SSAValue, SSAValue],
        tensor_names: list[str],
        *,
        hoist: bool,
        checks: bool,
    ) -> None:
        """`values` maps the thread's scalars and buffers to their lowered forms, as those are made."""
        self._kernel, self._thread, self._life, self._values = kernel, thread, life, values
        self._names, self._hoist, self._checks = tensor_names, hoist, checks
        self._flushes = False
        self._strided = StridedCopies(kernel, values)
        self._accessors: dict[int, SSAValue] = {}
        self._ring_starts: dict[tuple[int, ttl.Side], SSAValue] = {}
        acquires = (op for op in thread.func.walk() if isinstance(op, ttl.AcquireOp))
        self._wrapping = {(op.buffer, op.side) for op in acquires if op.wraps is not None}

    def copy(self, op: ttl.CopyOp, iteration: Iteration) -> None:
        kernel, view = self._kernel, op.slice
        if view is None:
            source = kernel.ask("get_noc_addr", self._address(op, 0, iteration), name="source")
            size = self._life.uses.used_by(op)[0].acquire.buffer_type.block_bytes
            kernel.call("noc_async_read", source, self._address(op, 1, iteration), size)
            return
        accessor = self._accessor(view.tensor, op.is_write)
        if isinstance(view, ttl.StridedSliceOp):
            address = self._address(op, 0, iteration)
            self._strided.copy(op, Strided.of(view, self._values), accessor, address)
            return
        if not isinstance(view, ttl.TensorSliceOp):
            assert isinstance(view, ttl.FlatSliceOp)
            # Lengths count pages by now.
            first = index_of(self._values[view.offset])
            sizes, walks = [self._values[view.count]], [[1], [1]]
        else:
            if self._checks:
                self._check_bounds(view)
            strides = row_major(ttl.shape_of(view.tensor))
            first = dot([index_of(self._values[start]) for start in view.indices], strides)
            sizes, walks = Axes.merged(view.extent, [strides, row_major(view.extent)])
        address = self._address(op, 0, iteration)
        if sizes:
            address = index_of(named(kernel.operand(address), f"{self._name(view.tensor)}_l1"))
            first = index_of(kernel.operand(first, f"{self._name(view.tensor)}_page"))
        with kernel.loops(sizes) as tile:
            offset = dot(tile, walks[1]) * tile_bytes(ttl.dtype_of(view.tensor))
            function = "noc_async_write_page" if op.is_write else "noc_async_read_page"
            kernel.call(function, first + dot(tile, walks[0]), accessor, address + offset)

    def block(self, op: ttl.CopyOp, iteration: Iteration) -> tuple[Index, int]:
        """The address and the bytes of a copy's first block."""
        return self._address(op, 0, iteration), self._life.uses.used_by(op)[0].acquire.buffer_type.block_bytes

    def iota(self, op: ttl.IotaOp, iteration: Iteration) -> None:
        kernel, axis = self._kernel, op.axis.value.data
        with kernel.loop(0, element_shape(op.block)[axis], 1, "i") as i:
            address = self._element_address(op, (0, i) if axis else (i, 0), iteration)
            kernel.call(
                "write_f32",
                address,
                kernel.value(arith.SIToFPOp(kernel.value(arith.IndexCastOp(i, i32)), f32)),
            )

    def _element_address(
        self, op: ttl.ElementOp | ttl.IotaOp, place: Sequence[Int], iteration: Iteration
    ) -> Index:
        kernel, (*planes, row, column) = self._kernel, map(self._kernel.operand, place)

        def part(index: SSAValue, unit: int, count: int) -> Index:
            return index_of(kernel.calculate(kernel.calculate(index, "/", unit), "%", count))

        tiles = [
            *map(index_of, planes),
            *(index_of(kernel.calculate(n, "/", TILE_SIDE)) for n in (row, column)),
        ]
        face = TILE_SIDE // 2
        within = dot(
            [part(n, unit, count) for unit, count in ((face, 2), (1, face)) for n in (row, column)],
            (512, 256, face, 1),
        )
        offset = dot(tiles, row_major(ttl.shape_of(op.block))) * TILE_ELEMENTS + within
        return self._address(op, 0, iteration) + offset * FORMATS[ttl.dtype_of(op.block)].bytes

    def element(self, op: ttl.ElementOp, iteration: Iteration, *, checks: bool) -> SSAValue | None:
        kernel, dtype = self._kernel, ttl.dtype_of(op.block)
        place = [self._values[index] for index in op.indices]
        if checks:
            check_element(kernel, op, place)
        address = self._element_address(op, place, iteration)
        if isinstance(op, ttl.ElementWriteOp):
            value = self._values[op.value]
            kernel.call(
                f"write_{dtype}", address, value if dtype == "f32" else kernel.value(arith.ExtFOp(value, f32))
            )
            return None
        value = kernel.ask(f"read_{dtype}", address, name=op.results[0].name_hint or "element")
        return value if dtype == "f32" else kernel.value(arith.TruncFOp(value, bf16))

    def wait(self, op: ttl.TransferWaitOp) -> None:
        if op.transfer.type == RECEIPT:
            self._kernel.call("pipe_wait", self._values[op.transfer])
        elif isinstance(copy := op.transfer.owner, ttl.CopyOp) and copy.pipe:
            pass  # A send is over when its call returns.
        elif op.transfer.type == ttl.TransferType("read"):
            self._kernel.call("noc_async_read_barrier")
        elif FLUSH in op.attributes:
            self._kernel.call("noc_async_writes_flushed")
            self._flushes = True
        else:
            self._kernel.call("noc_async_write_barrier")

    def finish(self) -> None:
        if self._flushes:
            self._kernel.call("noc_async_write_barrier")

    def _check_bounds(self, view: ttl.TensorSliceOp) -> None:
        kernel = self._kernel
        for start, size, whole in zip(view.indices, view.extent, ttl.shape_of(view.tensor), strict=True):
            if (known := integer_constant(start)) is None or not 0 <= known <= whole - size:
                limit = kernel.number(max(whole - size + 1, 0))
                outside = kernel.value(arith.CmpiOp(self._values[start], limit, "uge"))
                trap_if(kernel, outside, "slice out of bounds", view)

    def _name(self, tensor: SSAValue) -> str:
        return self._names[self._thread.tensor_of(tensor)]

    def _accessor(self, tensor: SSAValue, is_write: bool) -> SSAValue:
        """A writer makes its own while it would wait anyway. A reader's must not delay earlier reads."""
        kernel, index = self._kernel, self._thread.tensor_of(tensor)
        if index not in self._accessors or not self._hoist:
            name = f"{self._names[index]}_tensor"
            with kernel.within(
                (kernel.setup if is_write else kernel.body) if self._hoist else kernel.point.block
            ):
                address = kernel.call("get_common_arg_val", self._thread.tensors.index(index)).results[0]
                self._accessors[index] = kernel.value(ttkernel.AccessorOp(name, index, address), name)
        return self._accessors[index]

    def _address(self, op: Operation, which: int, iteration: Iteration) -> Index:
        """Where the first or second block of `op` starts in L1."""
        kernel, block = self._kernel, self._life.uses.used_by(op)[which]
        buffer = self._values[block.acquire.cb]
        declared = ttkernel.BufferOp.of(buffer)
        stem = identifier(declared.label.data).removesuffix("_buf")
        pointer = "get_write_ptr" if block.side == "producer" else "get_read_ptr"
        ahead, size = self._life.position(op, block), block.acquire.buffer_type.block_bytes
        address = (
            index_of(kernel.call(pointer, buffer).results[0]) + (iteration.ahead_of(block) + ahead) * size
        )
        if ahead and block.end in self._wrapping:
            if block.end not in self._ring_starts:
                with kernel.within(kernel.setup):
                    self._ring_starts[block.end] = kernel.ask(pointer, buffer, name=f"{stem}_ring")
            start = self._ring_starts[block.end]
            offset = kernel.calculate(kernel.calculate(address, "-", start), "%", declared.bytes)
            return index_of(kernel.calculate(start, "+", offset, f"{stem}_address"))
        return address
