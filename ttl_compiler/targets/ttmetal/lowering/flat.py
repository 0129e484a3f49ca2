"""Flat kernels on Tensix. Their tensors are padded to whole pages, so every length is counted in pages."""

from collections.abc import Callable

from xdsl.dialects import arith
from xdsl.dialects.builtin import AnyFloat, IndexType, IntegerAttr, f32
from xdsl.ir import BlockArgument, Operation, SSAValue

from ttl_compiler.analysis.program import Thread
from ttl_compiler.diagnostics import error
from ttl_compiler.ir.folding import named
from ttl_compiler.ir.linear import index_of
from ttl_compiler.targets.ttmetal import dialect as ttkernel
from ttl_compiler.targets.ttmetal.lowering.kernel import Kernel
from ttl_compiler.tensors import TILE_ELEMENTS

_KEEP_THE_UNIT = (arith.AddiOp, arith.SubiOp, arith.MinSIOp, arith.MaxSIOp, arith.CmpiOp, arith.SelectOp)


def count_pages(op: Operation) -> None:
    """Makes a scalar op that counts elements count pages."""
    if not any(isinstance(value.type, IndexType) for value in (*op.operands, *op.results)):
        return
    if isinstance(op, arith.ConstantOp) and isinstance(op.value, IntegerAttr):
        pages, rest = divmod(op.value.value.data, TILE_ELEMENTS)
        if not rest:
            op.properties["value"] = IntegerAttr(pages, IndexType())
            return
    if not isinstance(op, _KEEP_THE_UNIT):
        raise error(op, f"on ttmetal a flat kernel may only add and compare multiples of {TILE_ELEMENTS}")


def core_span(
    kernel: Kernel, grid: tuple[int, int], thread: Thread, coordinate: Callable[[str], SSAValue]
) -> tuple[SSAValue, SSAValue]:
    """This core's first page and page count. The first cores take one page more (analysis/tiling.py)."""
    total = kernel.ask("get_common_arg_val", len(thread.tensors), name="total_pages")
    cores = grid[0] * grid[1]
    if cores == 1:
        return kernel.number(0), total
    row = index_of(coordinate("y")) * grid[0] if grid[1] > 1 else 0
    core = kernel.operand(row + index_of(coordinate("x")), "core")
    each = kernel.calculate(total, "/", cores, "pages_each")
    extra = kernel.calculate(total, "%", cores, "extra_pages")
    before, more = kernel.calculate(core, "*", each), kernel.calculate(core, "min", extra)
    pages = named(kernel.choose(kernel.less(core, extra), index_of(each) + 1, each), "pages")
    return kernel.calculate(before, "+", more, "first_page"), pages


def scalar_argument(kernel: Kernel, argument: BlockArgument, name: str) -> SSAValue:
    """A scalar arrives as the bits of an f32, in the place of a tensor's address."""
    with kernel.within(kernel.setup):
        value = kernel.value(
            ttkernel.FloatOp(kernel.call("get_common_arg_val", argument.index).results[0]), name
        )
        assert isinstance(argument.type, AnyFloat)
        return value if argument.type == f32 else kernel.value(arith.TruncFOp(value, argument.type))
