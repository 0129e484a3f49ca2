"""Plain functions over tensors: whether one is elementwise, and which tensors it takes and gives."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from xdsl.dialects import arith, func, tensor
from xdsl.dialects.builtin import (
    DenseIntOrFPElementsAttr,
    DenseResourceAttr,
    MemRefType,
    ModuleOp,
    TensorType,
    UnrankedMemRefType,
)
from xdsl.ir import Attribute, Block, Operation, SSAValue
from xdsl.ir.affine import AffineDimExpr, AffineMap
from xdsl.utils.hints import isa

from ttl_compiler._xdsl.arith import element_type
from ttl_compiler._xdsl.linalg import LOOP_OPS
from ttl_compiler.analysis.sizes import Sizes
from ttl_compiler.diagnostics import error, note
from ttl_compiler.dialects import ttl
from ttl_compiler.dialects.ttl.types import open_shape
from ttl_compiler.formats import FLOATS, DType, listed
from ttl_compiler.ir.threads import THREAD_KINDS, thread_functions
from ttl_compiler.limits import MAX_RANK, MAX_TENSORS
from ttl_compiler.registry import TARGETS
from ttl_compiler.tensors import Shape, TensorSpec

OPEN_SIZES = "fix the sizes in the types, or a single open one with --length"
_STRUCTURE = frozenset(
    {"tensor.empty", "tensor.dim", "tensor.splat", "tensor.cast", "linalg.yield", "func.return", "cf.assert"}
)


def plain_function(module: ModuleOp) -> func.FuncOp | None:
    """The one function of a module that has no threads. None where it has threads, or no function."""
    functions = [op for op in module.ops if isinstance(op, func.FuncOp)]
    if not functions or thread_functions(module):
        return None
    for function in functions:
        _check_is_plain(function)
    for op in module.ops:
        if op is not functions[0]:
            raise error(
                op,
                f"this {op.name} is one too many: a module without threads holds one elementwise function",
                note(functions[0], "this is the function"),
            )
    if len(functions[0].body.blocks) != 1:
        raise error(functions[0], "an elementwise function has a body of one block")
    return functions[0]


def _check_is_plain(function: func.FuncOp) -> None:
    dialects = {op.dialect_name() for op in function.walk()}
    owners = dialects | {key.partition(".")[0] for key in function.attributes}
    if not owners.isdisjoint(TARGETS.values()):
        raise error(
            function, "this function is lowered already: `ttl-opt -t TARGET` prints our lowered IR as C++"
        )
    if "ttl" in owners:
        raise error(function, f"this function is a thread, and needs ttl.kernel_thread: {THREAD_KINDS}")


def signature(module: ModuleOp) -> tuple[TensorSpec, ...]:
    """The arguments and then the results of a plain function. Raises CompileError unless it is elementwise.

    Every tensor gets the one shape that they share, with each size that any type in the function fixes.
    """
    if (function := plain_function(module)) is None:
        raise error(module, "the module has no kernel: no TTL thread and no elementwise function")
    inputs, outputs = function.function_type.inputs.data, function.function_type.outputs.data
    for type in inputs + outputs:
        if isinstance(type, MemRefType | UnrankedMemRefType):
            raise error(
                function,
                f"this function works on memrefs, such as {type}, but must take tensors and return tensors: "
                "give the IR from before bufferization",
            )
    if not outputs or len(inputs) + len(outputs) > MAX_TENSORS:
        raise error(function, f"an elementwise function has a result, and at most {MAX_TENSORS} tensors")
    specs: list[TensorSpec] = []
    names = [f"argument {i}" for i in range(len(inputs))] + [f"result {i}" for i in range(len(outputs))]
    dtypes: list[DType] = [_dtype(function, *pair) for pair in zip(names, inputs + outputs, strict=True)]
    for op in function.body.walk():
        _check_op(op)
    for index, type in enumerate(outputs):
        if not _shape(type):
            raise error(function, f"result {index} is {type}, but must be a tensor with at least one axis")
    shape = _common_shape(function)
    check_asserts(function, Sizes(function, shape), is_final=False)
    for argument, dtype in zip(function.args, dtypes, strict=False):
        is_scalar = not _shape(argument.type)
        is_read = is_scalar or any(_reads(use.operation, use.index) for use in argument.uses)
        specs.append(TensorSpec(() if is_scalar else shape, dtype, "read" if is_read else "none"))
    return (*specs, *(TensorSpec(shape, dtype, "write") for dtype in dtypes[len(inputs) :]))


def check_asserts(function: func.FuncOp, sizes: Sizes, *, is_final: bool) -> None:
    """Refuses an assert that fails. With `is_final` no more will be known, so also one that may."""
    for op in function.walk():
        if op.name != "cf.assert":
            continue
        if op.operands[0] not in sizes:
            raise error(op, "a cf.assert may test only sizes and constants, and this one tests elements")
        holds, text = sizes.number(op.operands[0]), op.get_attr_or_prop("msg")
        if holds == 0:
            raise error(op, f"this assert fails: {text}")
        if holds is None and is_final:
            raise error(op, f"this assert may fail, and the kernel cannot check it: {text}; {OPEN_SIZES}")


def _dtype(function: func.FuncOp, what: str, type: Attribute) -> DType:
    if element_type(type) not in ttl.FLOAT_TYPES.values():
        raise error(
            function, f"{what} is {type}: only ranked tensors and scalars of {listed(FLOATS, 'or')} work"
        )
    return ttl.dtype_of(type)


def _shape(type: Attribute) -> Shape:
    return open_shape(type.get_shape()) if isa(type, TensorType) else ()


def _reads(op: Operation, operand: int) -> bool:
    """Whether `op` looks at the elements of an operand, and not only at its shape."""
    if isinstance(op, LOOP_OPS):
        return any(element.first_use for element in op.body.block.args[operand : operand + 1])
    return not isinstance(op, tensor.DimOp)


def _check_op(op: Operation) -> None:
    if isinstance(op, LOOP_OPS):
        _check_loop(op, [attribute.data for attribute in op.get_indexing_maps()], op.body.block)
    elif isinstance(op, arith.ConstantOp) and isa(op.result.type, TensorType):
        dense = op.value
        if isinstance(dense, DenseResourceAttr):
            raise error(op, f"the file has no data for the resource '{dense.resource_handle.data}'")
        if not isa(dense, DenseIntOrFPElementsAttr) or not _is_splat(dense):
            raise error(op, "a constant tensor must repeat one value: pass any other as an argument")
    elif op.name not in _STRUCTURE and op.dialect_name() not in ("arith", "math"):
        raise error(op, f"{op.name} is not an elementwise op")


def _is_splat(dense: DenseIntOrFPElementsAttr) -> bool:
    raw = dense.data.data
    size = dense.get_element_type().compile_time_size
    return raw == raw[:size] * (len(raw) // size)


def _check_loop(op: Operation, maps: list[AffineMap], body: Block) -> None:
    """Every iteration must read and write the same place of each tensor."""
    outputs = op.operand_types[len(op.operands) - len(op.results) :]
    yielded = body.last_op.operand_types if body.last_op else ()
    if not op.results or op.result_types != outputs or yielded != tuple(map(element_type, outputs)):
        raise error(op, f"{op.name} must give a tensor for each of its outs, and yield an element of each")
    wanted, sizes = maps[-1], _shape(outputs[-1])
    if not wanted.num_dims == len(sizes) == len({e for e in wanted.results if isinstance(e, AffineDimExpr)}):
        raise error(op, f"this {op.name} is not elementwise: it reduces or scatters, through {wanted}")
    for index, (operand, found) in enumerate(zip(op.operands, maps, strict=True)):
        shape = _shape(operand.type)
        is_input = index < len(op.operands) - len(op.results)
        if is_input and (not shape or isinstance(operand.owner, arith.ConstantOp)):
            continue
        # Along an axis of size 1 every index is 0, however it is written.
        axes = zip(shape, sizes, found.results, wanted.results, strict=False)
        if len(shape) != len(sizes) or not all(a == b or m == n == 1 for m, n, a, b in axes):
            raise error(
                op,
                f"this {op.name} is not elementwise: operand {index} has the map {found}, "
                f"and the result has {wanted}",
            )


def _declared_shapes(function: func.FuncOp) -> Iterator[tuple[Operation, Shape]]:
    """The shape of every type in the function, but for those of constants, which may be spread."""
    for type in (*function.function_type.outputs, *function.function_type.inputs):
        yield function, _shape(type)
    for op in function.body.walk():
        if not isinstance(op, arith.ConstantOp):
            yield from ((op, _shape(type)) for type in op.result_types)


def _computed_shapes(function: func.FuncOp, sizes: Sizes, rank: int) -> Iterator[tuple[Operation, Shape]]:
    """What the sizes that are given at run time, and the asserts, say of the shape."""
    for op in function.body.walk():
        if isinstance(op, tensor.EmptyOp | tensor.SplatOp):
            given = iter(op.dynamic_sizes if isinstance(op, tensor.EmptyOp) else op.dynamicSizes)
            declared = enumerate(_shape(op.results[0].type))
            yield op, tuple(_size(op, i, next(given, None), sizes) if n is None else n for i, n in declared)
        elif op.name == "cf.assert":
            for axis, size in sizes.fixed_by(op.operands[0]):
                yield op, tuple(size if index == axis else None for index in range(rank))


def _size(op: Operation, axis: int, size: SSAValue | None, sizes: Sizes) -> int | None:
    """A size given at run time: a constant, or None where it is the open size of that axis."""
    if size is not None and (fixed := sizes.number(size)) is not None and fixed >= 0:
        return fixed
    if size is None or sizes.axis(size) != axis:
        raise error(op, f"size {axis} of this {op.name} must be a constant, or a tensor.dim of axis {axis}")
    return None


def _common_shape(function: func.FuncOp) -> Shape:
    declared = _merged((), _declared_shapes(function))
    if len(declared) > MAX_RANK:
        raise error(function, f"the tensors have rank {len(declared)}; the limit is {MAX_RANK}")
    return _merged(declared, _computed_shapes(function, Sizes(function, declared), len(declared)))


def _merged(common: Shape, shapes: Iterable[tuple[Operation, Shape]]) -> Shape:
    for op, shape in shapes:
        if not shape or not common:
            common = common or shape
            continue
        pairs = list(zip(common, shape, strict=False))
        if len(shape) != len(common) or any(None not in pair and pair[0] != pair[1] for pair in pairs):
            found, wanted = ("x".join("?" if n is None else str(n) for n in s) for s in (shape, common))
            raise error(
                op, f"this is not elementwise: it has a tensor of shape {found} beside one of {wanted}"
            )
        common = tuple(b if a is None else a for a, b in pairs)
    return common
