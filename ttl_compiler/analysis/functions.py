"""Plain functions over tensors: which tensors one takes and gives, and whether it is elementwise."""

from __future__ import annotations

from xdsl.dialects import arith, func, tensor
from xdsl.dialects.builtin import (
    ArrayAttr,
    DenseIntOrFPElementsAttr,
    DenseResourceAttr,
    MemRefType,
    ModuleOp,
    StringAttr,
    TensorType,
    UnrankedMemRefType,
    i8,
)
from xdsl.ir import Attribute, Operation
from xdsl.utils.hints import isa

from ttl_compiler._xdsl.arith import element_type
from ttl_compiler.analysis.sizes import Sizes
from ttl_compiler.diagnostics import error, note
from ttl_compiler.dialects import ttl
from ttl_compiler.dialects.ttl.types import open_shape
from ttl_compiler.formats import FLOATS, FORMATS, INTEGERS, DType, listed
from ttl_compiler.ir.loops import Loops, sources
from ttl_compiler.ir.polynomials import as_line
from ttl_compiler.ir.scalars import width
from ttl_compiler.ir.scf import terminator
from ttl_compiler.ir.threads import NO_KERNEL, THREAD_KINDS, thread_functions
from ttl_compiler.limits import MAX_RANK, MAX_TENSORS
from ttl_compiler.registry import TARGETS
from ttl_compiler.tensors import Shape, TensorSpec

DTYPES = "ttl.dtypes"
"""On a function: the type of each argument and result by our names, which tell signed from unsigned."""
FUSED = "ttl.fused"
"""On a function: `ttl-fuse-tensors` has marked its kernels."""

_STRUCTURE = frozenset(
    {"tensor.empty", "tensor.dim", "tensor.splat", "tensor.cast", "linalg.yield", "func.return", "cf.assert"}
)
_SIGNLESS = {1: "bool", 8: "u8", 16: "i16", 32: "i32", 64: "i64"}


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
                f"this {op.name} is one too many: a module without threads holds one function",
                note(functions[0], "this is the function"),
            )
    if len(functions[0].body.blocks) != 1:
        raise error(functions[0], "a function over tensors has a body of one block")
    dtypes(functions[0])
    return functions[0]


def required_function(module: ModuleOp) -> func.FuncOp:
    if (function := plain_function(module)) is None:
        raise error(module, NO_KERNEL)
    return function


def _check_is_plain(function: func.FuncOp) -> None:
    dialects = {op.dialect_name() for op in function.walk()}
    owners = dialects | {key.partition(".")[0] for key in function.attributes if key not in (DTYPES, FUSED)}
    if not owners.isdisjoint(TARGETS.values()):
        raise error(
            function, "this function is lowered already: `ttl-opt -t TARGET` prints our lowered IR as C++"
        )
    if "ttl" in owners:
        raise error(function, f"this function is a thread, and needs ttl.kernel_thread: {THREAD_KINDS}")
    for op in function.walk():
        if isinstance(op, arith.ConstantOp) and isinstance(op.value, DenseResourceAttr):
            raise error(op, f"the file has no data for the resource '{op.value.resource_handle.data}'")
        if (op.regions and op is not function and not (Loops.of(op) or isinstance(op, tensor.PadOp))) or not (
            op.results or op.name in (*_STRUCTURE, "tensor.yield", "func.func")
        ):
            raise error(op, f"{op.name} is not supported in a tensor program")


def dtypes(function: func.FuncOp) -> list[DType]:
    """Of the arguments and then the results. An `i8` is unsigned, unless ops read it only as signed."""
    inputs, outputs = function.function_type.inputs.data, function.function_type.outputs.data
    reads = {op.name for op in function.walk() if op.operands and element_type(op.operands[0].type) == i8}
    is_signed = reads & {"arith.sitofp", "arith.extsi"} and not reads & {"arith.uitofp", "arith.extui"}
    names = [f"argument {i}" for i in range(len(inputs))] + [f"result {i}" for i in range(len(outputs))]
    found = [
        _dtype(function, *pair, "i8" if is_signed else "u8")
        for pair in zip(names, inputs + outputs, strict=True)
    ]
    if not outputs or len(found) > MAX_TENSORS:
        raise error(function, f"a function has a result, and at most {MAX_TENSORS} tensors")
    if (given := function.attributes.get(DTYPES)) is None:
        return found
    named = [name.data for name in given] if isa(given, ArrayAttr[StringAttr]) else []
    if len(named) != len(found) or not all(
        a == b or ({a, b} <= {*INTEGERS} - {"bool"} and FORMATS[a].bytes == FORMATS[b].bytes)
        for a, b in zip(named, found, strict=True)
    ):
        raise error(function, f"{DTYPES} must name the type of each argument and result, as in {found}")
    return named


def _dtype(function: func.FuncOp, what: str, type: Attribute, byte: DType) -> DType:
    if isinstance(type, MemRefType | UnrankedMemRefType):
        raise error(
            function,
            f"this function works on memrefs, such as {type}, but must take tensors and return tensors: "
            "give the IR from before bufferization",
        )
    if len(declared_shape(type)) > MAX_RANK:
        raise error(function, f"{what} has rank {len(declared_shape(type))}; the limit is {MAX_RANK}")
    element = element_type(type)
    if element in ttl.FLOAT_TYPES.values():
        return ttl.dtype_of(type)
    if element.name != "integer_type" or width(element) not in _SIGNLESS or str(element)[0] != "i":
        kinds = listed([*FLOATS, *(f"i{bits}" for bits in _SIGNLESS)], "or")
        raise error(function, f"{what} is {type}: only ranked tensors and scalars of {kinds} work")
    return byte if element == i8 else _SIGNLESS[width(element)]


def signature(function: func.FuncOp, sizes: Sizes) -> tuple[TensorSpec, ...]:
    """The arguments and then the results. They have `open` where each open size is linear in the only one."""
    results = terminator(function.body.block).operands
    read = {value for op in function.walk() for n, value in enumerate(op.operands) if _reads(op, n)}
    specs: list[TensorSpec] = []
    for number, (value, dtype) in enumerate(zip((*function.args, *results), dtypes(function), strict=True)):
        shape = sizes.shape(value)
        lines = [as_line(size) for size in shape if not isinstance(size, int)]
        specs.append(
            TensorSpec(
                tuple(size if isinstance(size, int) else None for size in shape),
                dtype,
                "write" if number >= len(function.args) else "read" if value in read or not shape else "none",
                open=tuple(filter(None, lines)) if len(sizes.open) == 1 and None not in lines else (),
            )
        )
    return tuple(specs)


def declared_shape(type: Attribute) -> Shape:
    return open_shape(type.get_shape()) if isa(type, TensorType) else ()


def _reads(op: Operation, operand: int) -> bool:
    """Whether `op` looks at the elements of an operand, and not only at its shape."""
    if loops := Loops.of(op):
        return any(element.first_use for element in loops.body.args[operand : operand + 1]) or bool(
            loops.reduced
        )
    return not isinstance(op, tensor.DimOp)


def is_elementwise(function: func.FuncOp) -> bool:
    """Whether its tensors are floats of one shape, and each element depends on those in its own place."""
    results = terminator(function.body.block).operands
    made = (value for op in function.body.ops if not isinstance(op, arith.ConstantOp) for value in op.results)
    shapes = {declared_shape(value.type) for value in (*function.args, *results, *made)} - {()}
    needed = sources(function.body.block, results)
    return (
        all(declared_shape(value.type) for value in results)
        and {*dtypes(function)} <= {*FLOATS}
        and len({*map(len, shapes)}) == 1
        and all(len({*column} - {None}) <= 1 for column in zip(*shapes, strict=True))
        and all(
            _is_elementwise(op)
            for op in function.body.walk()
            if op.parent is not function.body.block or not needed.isdisjoint(op.results)
        )
    )


def _is_elementwise(op: Operation) -> bool:
    if isinstance(op, arith.ConstantOp) and isa(op.value, DenseIntOrFPElementsAttr):
        return is_splat(op.value)
    if (loops := Loops.of(op)) is None:
        return op.name in (*_STRUCTURE, "affine.apply") or op.dialect_name() in ("arith", "math")
    loops.check()
    wanted, sizes = loops.maps[-1], declared_shape(op.operands[-1].type)
    for index, (operand, found) in enumerate(zip(op.operands, loops.maps, strict=True)):
        shape = declared_shape(operand.type)
        if index < loops.first_out and (not shape or isinstance(operand.owner, arith.ConstantOp)):
            continue
        # Along an axis of size 1 every index is 0, however it is written.
        axes = zip(shape, sizes, found.results, wanted.results, strict=False)
        if len(shape) != len(sizes) or not all(a == b or m == n == 1 for m, n, a, b in axes):
            return False
    return not loops.reduced


def is_splat(dense: DenseIntOrFPElementsAttr) -> bool:
    raw = dense.data.data
    size = dense.get_element_type().compile_time_size
    return raw == raw[:size] * (len(raw) // size)
