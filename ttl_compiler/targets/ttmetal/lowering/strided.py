"""Lowers the copy of a `ttl.strided_slice`: by pages if it is `tiled`, and otherwise an element at a time."""

from collections.abc import Mapping
from functools import cached_property

from xdsl.ir import SSAValue

from ttl_compiler.diagnostics import error
from ttl_compiler.dialects import ttl
from ttl_compiler.formats import BLOCK_FLOATS, FORMATS
from ttl_compiler.ir.folding import named
from ttl_compiler.ir.linear import Index, index_of
from ttl_compiler.ir.scalars import constant
from ttl_compiler.ir.strided import Strided
from ttl_compiler.targets.ttmetal import dialect as ttkernel
from ttl_compiler.targets.ttmetal.lowering.kernel import Kernel
from ttl_compiler.tensors import TILE_SIDE, tile_bytes

_STAGED_PAGES = 2


class StridedCopies:
    def __init__(self, kernel: Kernel, values: Mapping[SSAValue, SSAValue]) -> None:
        self._kernel, self._values = kernel, values

    def copy(self, op: ttl.CopyOp, part: Strided, accessor: SSAValue, address: Index) -> None:
        view, dtype = part.op, ttl.dtype_of(part.op.result)
        if view.padded is not None or (view.tiled is None and (op.is_write or dtype in BLOCK_FLOATS)):
            raise error(
                view,
                "on Tensix a strided slice is never padded, and must be tiled for a write or block floats",
            )
        kernel, across = self._kernel, ttl.shape_of(view.result)[1]
        height, width = (kernel.calculate(self._values[size], "max", 1) for size in (view.height, view.width))
        block = named(kernel.operand(address), "block_l1")
        template = f"uint{8 * FORMATS[dtype].bytes}_t"
        if view.tiled is None:
            cache = [kernel.value(ttkernel.CounterOp(), name) for name in ("recent", "older")]
            with part.elements(kernel) as (i, j, number):
                place = number, height, width, block, i, j, across
                kernel.call("gather_element", accessor, *place, self._staging, *cache, template=template)
            return
        calculate = kernel.calculate
        tall, wide = (calculate(size, "ceil/", TILE_SIDE) for size in (height, width))
        (top, bottom), (left, right) = (
            (calculate(start, "/", TILE_SIDE), calculate(end, "ceil/", TILE_SIDE))
            for start, end in (part.rows, part.columns)
        )
        if part.symbols:
            matrix, *corner = part.symbols
            row, column = calculate(corner[0], "+", top), calculate(corner[1], "+", left)
        else:
            number = part.number(kernel, part.rows[0], part.columns[0])
            above = calculate(number, "/", width)
            matrix = calculate(above, "/", height)
            row = calculate(calculate(above, "%", height), "/", TILE_SIDE)
            column = calculate(calculate(number, "%", width), "/", TILE_SIDE)
        above = calculate(calculate(matrix, "*", tall), "+", row)
        first = calculate(calculate(above, "*", wide), "+", column, "first_page")
        with kernel.loop(top, bottom, 1, "row") as i, kernel.loop(left, right, 1, "column") as j:
            step = calculate(calculate(calculate(i, "-", top), "*", wide), "+", calculate(j, "-", left))
            target = index_of(block) + (index_of(i) * across + index_of(j)) * tile_bytes(dtype)
            if constant(view.end_row) == 1 and not op.is_write and dtype not in BLOCK_FLOATS:
                kernel.call(
                    "read_first_row", calculate(first, "+", step), accessor, target, template=template
                )
            else:
                function = "noc_async_write_page" if op.is_write else "noc_async_read_page"
                kernel.call(function, calculate(first, "+", step), accessor, target)

    @cached_property
    def _staging(self) -> SSAValue:
        """Reserved for good."""
        kernel = self._kernel
        buffer = kernel.scratch("staging", _STAGED_PAGES, "f32", direct=False, is_shared=False)
        with kernel.within(kernel.setup):
            kernel.call("cb_reserve_back", buffer, _STAGED_PAGES)
            return kernel.ask("get_write_ptr", buffer, name="staging")
