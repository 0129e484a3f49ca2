"""The sizes that a run, or `--tensor`, gives to a function over tensors that leaves some open."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from xdsl.dialects import func, tensor
from xdsl.dialects.builtin import DYNAMIC_INDEX, ModuleOp, TensorType
from xdsl.rewriter import Rewriter

from ttl_compiler._xdsl.arith import element_type
from ttl_compiler.analysis.functions import declared_shape, dtypes, is_elementwise, plain_function, signature
from ttl_compiler.analysis.sizes import OpenSizeError, Sizes
from ttl_compiler.arrays import NOISE_SIZE, describe
from ttl_compiler.diagnostics import InputError, remark
from ttl_compiler.ir.builder import Builder
from ttl_compiler.ir.polynomials import value_at
from ttl_compiler.tensors import Shape, TensorFlag, TensorSpec


def fitting(function: func.FuncOp, shapes: Mapping[int, Shape]) -> dict[int, Shape]:
    """Those that the types of the arguments allow."""
    declared = {value.index: declared_shape(value.type) for value in function.args}
    return {
        number: shape
        for number, shape in shapes.items()
        if number in declared
        and len(shape) == len(declared[number])
        and all(wanted in (None, size) for wanted, size in zip(declared[number], shape, strict=True))
    }


def run_signature(
    function: func.FuncOp, shapes: Mapping[int, Sequence[int]], length: int | None
) -> Sequence[TensorSpec]:
    """For the interpreter. What is left open is `length`, which counts an elementwise function's elements."""
    if is_elementwise(function):
        with suppress(OpenSizeError):
            return [
                replace(spec, open=()) for spec in signature(function, Sizes(function, is_elementwise=True))
            ]
    given = {number: shapes[number] for number in fitting(function, {n: (*s,) for n, s in shapes.items()})}
    with suppress(OpenSizeError):
        sizes, size = Sizes(function, given), NOISE_SIZE if length is None else length
        given = {value.index: [value_at(own, size) for own in sizes.shape(value)] for value in function.args}
    rest = {v.index: [NOISE_SIZE if n is None else n for n in declared_shape(v.type)] for v in function.args}
    return signature(function, Sizes(function, rest | given))


def needs_sizes(module: ModuleOp) -> bool:
    """Whether no one folder could serve all the sizes that its function takes."""
    if (function := plain_function(module)) is None or is_elementwise(function):
        return False
    try:
        sizes = Sizes(function)
    except OpenSizeError:
        return True
    return len(sizes.open) > 1 or bool(sizes.reasons)


def fix_sizes(module: ModuleOp, shapes: Mapping[int, Shape]) -> None:
    """Gives the function's arguments these shapes, and says so."""
    function = plain_function(module)
    assert function is not None
    fixed: list[str] = []
    for number, shape in fitting(function, shapes).items():
        if (old := function.args[number].type) and declared_shape(old) != shape:
            sizes = [DYNAMIC_INDEX if size is None else size for size in shape]
            new = Rewriter.replace_value_with_new_type(
                function.args[number], TensorType(element_type(old), sizes)
            )
            cast = tensor.CastOp.create(result_types=[old])
            new.replace_all_uses_with(cast.results[0])
            cast.operands = [new]
            Builder.at_start(function.body.block, function).add(cast)
            fixed.append(f"arg{number} is {describe(TensorSpec(shape, dtypes(function)[number]))}")
    function.update_function_type()
    if fixed:
        remark(
            function,
            f"this function is compiled for the sizes given, and serves no others: {', '.join(fixed)}",
        )


def apply_flags(module: ModuleOp, flags: Sequence[TensorFlag]) -> None:
    """`--tensor` for a file of MLIR."""
    if (function := plain_function(module)) is None:
        raise InputError.at(
            module, "--tensor is for Python and for functions over tensors, and this has threads"
        )
    shapes = dict(enumerate(flag.shape for flag in flags))
    wanted = [
        TensorSpec(declared_shape(v.type), dtype)
        for v, dtype in zip(function.args, dtypes(function), strict=False)
    ]
    if [flag.dtype for flag in flags] != [spec.dtype for spec in wanted] or fitting(
        function, shapes
    ) != shapes:
        raise InputError.at(function, f"this needs a --tensor for each of {', '.join(map(describe, wanted))}")
    fix_sizes(module, shapes)
