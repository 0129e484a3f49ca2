"""A tiled tensor program: its tensors, and the launches of its kernels in their order."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias, get_args

from xdsl.dialects.builtin import DenseArrayBase, IndexType, IntegerAttr, ModuleOp, StringAttr, i64
from xdsl.ir import Operation, SSAValue

from ttl_compiler.diagnostics import error
from ttl_compiler.dialects.ttl.launches import LaunchOp, OpenSizeOp, TensorOp
from ttl_compiler.dialects.ttl.types import open_shape, shape_of, type_of
from ttl_compiler.formats import BLOCK_FLOATS, FORMATS
from ttl_compiler.ir.threads import tensor_indices, thread_functions
from ttl_compiler.limits import MAX_OPEN_SIZE
from ttl_compiler.tensors import Access, TensorSpec

Role: TypeAlias = Literal["argument", "result", "workspace", "constant"]


class Held(NamedTuple):
    role: Role
    spec: TensorSpec
    data: bytes | None = None
    """A constant's elements as a device holds them, in row-major order."""


class Launch(NamedTuple):
    kernel: str
    arguments: Sequence[int | None]
    """The number of each tensor, or None for the open size."""
    plan: str = ""


@dataclass(frozen=True)
class Launches:
    tensors: Sequence[Held]
    """The arguments and the results come first."""
    launches: Sequence[Launch]
    most: int = MAX_OPEN_SIZE
    reason: str = ""
    """Why the open size may not be just any."""

    @property
    def signature(self) -> tuple[TensorSpec, ...]:
        return tuple(held.spec for held in self.tensors if held.role in ("argument", "result"))

    @property
    def problem(self) -> str | None:
        """What is wrong with it, if it has been edited."""
        roles = [
            get_args(Role).index(held.role) if held.role in get_args(Role) else -1 for held in self.tensors
        ]
        if -1 in roles or [min(n, 2) for n in roles] != sorted(min(n, 2) for n in roles):
            return (
                "the tensors must be arguments, then results, and then those of the workspace and constants"
            )
        for number, (role, spec, data) in enumerate(self.tensors):
            if (
                spec.dtype not in FORMATS
                or spec.dtype in BLOCK_FLOATS
                or spec.shape.count(None) != len(spec.open)
            ):
                return f"tensor {number} needs a type, and a factor and an offset for each open size"
            if any(factor < 1 or offset < 0 for factor, offset in spec.open):
                return f"an open size of tensor {number} is not a positive form"
            if (
                role == "constant"
                and len(data or b"") != math.prod(spec.sized(0)) * FORMATS[spec.stored].bytes
            ):
                return f"tensor {number} is a constant, and has too little data or too much"
        return None

    def ops(self, names: Sequence[str]) -> list[Operation]:
        reason = {"reason": StringAttr(self.reason)} if self.reason else {}
        size = OpenSizeOp.create(
            properties={"most": IntegerAttr(self.most, i64), **reason}, result_types=[IndexType()]
        )
        tensors: list[Operation] = []
        for (role, spec, data), name in zip(self.tensors, names, strict=True):
            lines = (
                DenseArrayBase.from_list(i64, [n for line in spec.open for n in line]) if spec.open else None
            )
            properties = {"role": StringAttr(role), "dtype": StringAttr(spec.dtype), "open": lines}
            properties["data"] = None if data is None else StringAttr(data.hex())
            tensors.append(
                TensorOp.build(
                    properties=properties, result_types=[type_of(TensorSpec(spec.shape, spec.stored))]
                )
            )
            tensors[-1].results[0].name_hint = name if SSAValue.is_valid_name(name) else None
        launches = [
            LaunchOp.build(
                operands=[[(size if n is None else tensors[n]).results[0] for n in arguments]],
                properties={"kernel": StringAttr(kernel), "plan": StringAttr(plan)},
            )
            for kernel, arguments, plan in self.launches
        ]
        return [*[size] * any(held.spec.open for held in self.tensors), *tensors, *launches]

    @staticmethod
    def of(module: ModuleOp) -> Launches | None:
        declared = [op for op in module.ops if isinstance(op, TensorOp)]
        if not declared:
            return None
        numbers: dict[SSAValue, int] = {op.result: number for number, op in enumerate(declared)}
        kernels, launches = kernels_of(module), list[Launch]()
        for op in (op for op in module.ops if isinstance(op, LaunchOp)):
            kernel = kernels.get(op.kernel.data)
            taken = (
                (index for thread in thread_functions(kernel) for index in tensor_indices(thread))
                if kernel
                else ()
            )
            if (
                kernel is None
                or not re.fullmatch(r"[a-z]\w{0,63}", op.kernel.data, re.ASCII)
                or max(taken, default=-1) >= len(op.arguments)
            ):
                raise error(
                    op, "this must give the plain name of a module beside it, and each of its arguments"
                )
            launches.append(
                Launch(op.kernel.data, [*map(numbers.get, op.arguments)], op.plan.data if op.plan else "")
            )
        size = next((op for op in module.ops if isinstance(op, OpenSizeOp)), None)
        limits = (
            (size.most.value.data, size.reason.data if size.reason else "") if size else (MAX_OPEN_SIZE, "")
        )
        found = Launches([*map(_held, declared)], launches, *limits)
        if found.problem:
            raise error(declared[0], found.problem)
        return found


def _held(op: TensorOp) -> Held:
    role, lines = op.role.data, op.open.get_values() if op.open else ()
    access: Access = "write" if role == "result" else "read" if op.result.first_use else "none"
    spec = TensorSpec(
        open_shape(shape_of(op.result)),
        op.dtype.data,
        access,
        open=(*zip(lines[::2], lines[1::2], strict=False),),
    )
    if (op.data and not re.fullmatch(r"[0-9a-fA-F]*", op.data.data)) or (op.data and len(op.data.data) % 2):
        raise error(op, "the data must be two hex digits for each byte")
    return Held(role, spec, bytes.fromhex(op.data.data) if op.data else None)  # pyright: ignore[reportArgumentType]


def kernels_of(module: ModuleOp) -> dict[str, ModuleOp]:
    """Empty unless it is a tiled tensor program."""
    is_program = isinstance(module.body.block.first_op, TensorOp | OpenSizeOp)
    return (
        {op.sym_name.data: op for op in module.ops if isinstance(op, ModuleOp) and op.sym_name}
        if is_program
        else {}
    )
