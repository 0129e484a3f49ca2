"""Inserts new ops, each stamped with the source location of the op that it stands for."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Self, TypeVar

from xdsl.dialects.builtin import IndexType, IntegerType, UnknownLoc
from xdsl.ir import Block, Operation, SSAValue
from xdsl.rewriter import InsertPoint

from ttl_compiler.ir.scalars import constant_op

_Op = TypeVar("_Op", bound=Operation)


@dataclass
class Builder:
    """Ops appear at `point` in the order they are added. Set `source` to change their location."""

    point: InsertPoint
    source: Operation

    @classmethod
    def before(cls, op: Operation, source: Operation | None = None) -> Self:
        return cls(InsertPoint.before(op), source or op)

    @classmethod
    def after(cls, op: Operation, source: Operation | None = None) -> Self:
        return cls(InsertPoint.after(op), source or op)

    @classmethod
    def at_start(cls, body: Block, source: Operation) -> Self:
        return cls(InsertPoint.at_start(body), source)

    @classmethod
    def at_end(cls, body: Block, source: Operation) -> Self:
        return cls(InsertPoint.at_end(body), source)

    def add(self, op: _Op) -> _Op:
        """Inserts `op`. It and the ops inside it get the location, unless they have one."""
        for new in op.walk() if op.regions else (op,):
            if isinstance(new.location, UnknownLoc):
                new.location = self.source.location
        if self.point.insert_before is None:
            self.point.block.add_op(op)
        else:
            self.point.block.insert_op_before(op, self.point.insert_before)
        return op

    def value(self, op: Operation, name: str | None = None) -> SSAValue:
        """Inserts `op` and gives its one result."""
        (result,) = self.add(op).results
        if name is not None:
            result.name_hint = name
        return result

    def integer(self, number: int, type: IntegerType | IndexType | None = None) -> SSAValue:
        """A constant, of type `index` unless told otherwise."""
        return self.value(constant_op(number, type or IndexType()))
