"""The attributes that make functions the threads of a kernel. Nothing else reads or writes them."""

from collections.abc import Iterable
from enum import IntEnum

from xdsl.dialects import func
from xdsl.dialects.builtin import ArrayAttr, IntegerAttr, ModuleOp, i32, i64
from xdsl.ir import Operation
from xdsl.utils.hints import isa

from ttl_compiler.diagnostics import error
from ttl_compiler.dialects import ttl
from ttl_compiler.limits import MAX_CORES

THREAD_KINDS = "#ttkernel.thread<compute> or #ttkernel.thread<noc>"
NO_KERNEL = "the module has no kernel: no TTL thread and no function over tensors"
_KIND, _NOC, _TENSORS = "ttl.kernel_thread", "ttl.noc_index", "ttl.crta_indices"
_GRID, _FLAT = "ttl.launch_grid", "ttl.flat"


class ThreadKind(IntEnum):
    """The processors of a core, in the order in which data usually passes through them."""

    READER = 0
    """Moves data on NoC 0, in either direction."""
    COMPUTE = 1
    WRITER = 2
    """The same on NoC 1."""


def thread_functions(module: ModuleOp) -> list[func.FuncOp]:
    return [op for op in module.ops if isinstance(op, func.FuncOp) and _KIND in op.attributes]


def is_compute(thread: Operation) -> bool:
    return isinstance(kind := thread.attributes.get(_KIND), ttl.ThreadAttr) and kind.data == "compute"


def compute_thread(module: ModuleOp) -> func.FuncOp | None:
    return next(filter(is_compute, thread_functions(module)), None)


def thread_kinds(functions: Iterable[Operation]) -> dict[func.FuncOp, ThreadKind]:
    """A thread that names no NoC takes the first that is free. Raises CompileError at any other op."""
    kinds: dict[func.FuncOp, ThreadKind] = {}
    for op in functions:
        given, noc = op.attributes.get(_KIND), op.attributes.get(_NOC)
        if given is not None and not isinstance(given, ttl.ThreadAttr):
            raise error(op, f"{_KIND} is {given}, but must be {THREAD_KINDS}")
        if not isinstance(op, func.FuncOp) or given is None or op.is_declaration:
            raise error(op, f"this {op.name} is not a thread: a function with a body and {_KIND}")
        wanted = [ThreadKind.COMPUTE] if is_compute(op) else [ThreadKind.READER, ThreadKind.WRITER]
        free = {int(kind is ThreadKind.WRITER): kind for kind in wanted if kind not in kinds.values()}
        if not free:
            raise error(op, "a core has only one compute thread and two data-movement threads")
        if noc is None or is_compute(op):
            kinds[op] = free[min(free)]
        elif isa(noc, IntegerAttr) and noc.value.data in free:
            kinds[op] = free[noc.value.data]
        else:
            raise error(op, f"{_NOC} is {noc}, but must be {' or '.join(map(str, free))}")
    return kinds


def tensor_indices(function: func.FuncOp) -> tuple[int, ...]:
    """The global index of each tensor that a thread takes."""
    return _integers(function, _TENSORS) or ()


def make_thread(function: func.FuncOp, kind: ThreadKind | None, tensors: Iterable[int]) -> None:
    """With no `kind`, the function keeps its tensors and is a thread no longer."""
    function.attributes[_TENSORS] = ArrayAttr(IntegerAttr(index, i32) for index in tensors)
    if kind is None:
        function.attributes = {_TENSORS: function.attributes[_TENSORS]}
        return
    function.attributes[_KIND] = ttl.ThreadAttr("compute" if kind is ThreadKind.COMPUTE else "noc")
    if kind is not ThreadKind.COMPUTE:
        function.attributes[_NOC] = IntegerAttr(int(kind is ThreadKind.WRITER), i32)


def wish(thread: Operation, key: str) -> bool | None:
    """An option of the compute thread that the user may have set either way."""
    given = thread.attributes.get(key)
    return bool(given.value.data) if isa(given, IntegerAttr) else None


def launch_grid(module: ModuleOp) -> tuple[int, int]:
    """Columns and rows: x, then y."""
    if (grid := _integers(module, _GRID)) is None:
        return 1, 1
    if len(grid) != 2 or min(grid) < 1:
        raise error(module, f"{_GRID} is {list(grid)}, but must be [columns, rows], each at least 1")
    if grid[0] * grid[1] > MAX_CORES:
        raise error(module, f"the grid has {grid[0] * grid[1]} cores; the limit is {MAX_CORES}")
    return grid[0], grid[1]


def flat_of(module: ModuleOp) -> ttl.FlatAttr | None:
    flat = module.attributes.get(_FLAT)
    if flat is not None and not isinstance(flat, ttl.FlatAttr):
        raise error(module, f"{_FLAT} is {flat}, but must be a #ttl.flat")
    return flat


def kernel_module(
    threads: list[Operation], grid: tuple[int, int], flat: ttl.FlatAttr | None = None
) -> ModuleOp:
    attributes = {_GRID: ArrayAttr(IntegerAttr(size, i64) for size in grid)}
    return ModuleOp(threads, attributes | ({_FLAT: flat} if flat else {}))


def _integers(op: Operation, key: str) -> tuple[int, ...] | None:
    found = op.attributes.get(key)
    if found is None:
        return None
    if not isa(found, ArrayAttr[IntegerAttr]):
        raise error(op, f"{key} is {found}, but must be a list of integers")
    return tuple(entry.value.data for entry in found)
