"""Replaces xDSL's hottest accessors with quicker ones of the same meaning, for a command's own process.

They are a third of the time of a large compile. The library never calls this: it would change xDSL for
the whole of the caller's program.
"""

# pyright: reportPrivateUsage=false

from abc import ABCMeta
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import Any

from xdsl.dialects.builtin import LocationAttr, UnknownLoc
from xdsl.ir import (
    Attribute,
    Block,
    BlockOps,
    Operation,
    OpOperands,
    OpResult,
    Region,
    SSAValue,
    SSAValues,
    Use,
)
from xdsl.irdl import IRDLOperation, OpDef, VarIRConstruct
from xdsl.irdl.operations import BeforeVariadicSingleAccessor, get_op_constructs

_item, _items = tuple[Any, ...].__getitem__, tuple[Any, ...].__iter__


class _PlainInstances(ABCMeta):
    """ABCMeta answers `isinstance` in Python, for the sake of virtual subclasses. IR classes have none."""

    __instancecheck__ = type.__instancecheck__  # pyright: ignore[reportAssignmentType]


@cache
def speed_up_xdsl() -> None:
    for root in (Operation, SSAValue, Attribute):
        _answer_isinstance_plainly(root)
    replacements: list[tuple[type, str, object]] = [
        *(
            (root, name, getattr(object, name))
            for root in (Operation, IRDLOperation, SSAValue, Block)
            for name in ("__hash__", "__eq__")
        ),
        (Operation, "__init__", _init),
        (BlockOps, "__iter__", _ops),
        (OpOperands, "__iter__", _operands),
        (Block, "walk", _walk),
        (BeforeVariadicSingleAccessor, "__get__", _named),
        (OpDef, "verify", _verify),
    ]
    for owner, name, replacement in replacements:
        setattr(owner, name, replacement)


def _answer_isinstance_plainly(root: type) -> None:
    if type(root) is ABCMeta:
        root.__class__ = _PlainInstances
    for derived in type.__subclasses__(root):
        _answer_isinstance_plainly(derived)


_UNKNOWN = UnknownLoc()


def _init(
    op: Operation,
    *,
    operands: Sequence[SSAValue] = (),
    result_types: Sequence[Attribute] = (),
    properties: Mapping[str, Attribute] = {},
    attributes: Mapping[str, Attribute] = {},
    location: LocationAttr | None = None,
    successors: Sequence[Block] = (),
    regions: Sequence[Region] = (),
) -> None:
    op._operands = SSAValues(operands)
    op._operand_uses = tuple([Use(op, index) for index in range(len(op._operands))])
    for operand, use in zip(op._operands, op._operand_uses, strict=True):
        operand.add_use(use)
    op.results = SSAValues([OpResult(type, op, index) for index, type in enumerate(result_types)])
    op.properties, op.attributes = dict(properties), dict(attributes)
    op.location = _UNKNOWN if location is None else location
    if successors:
        op.successors = successors
    for region in regions:
        op.add_region(region)
    op.__post_init__()


def _ops(ops: BlockOps) -> Iterator[Operation]:
    op = ops.block._first_op
    while op is not None:
        following = op._next_op
        yield op
        op = following


def _operands(operands: OpOperands) -> Iterator[SSAValue]:
    return _items(operands._op._operands)


def _walk(body: Block, *, reverse: bool = False, region_first: bool = False) -> Iterator[Operation]:
    op = body._last_op if reverse else body._first_op
    while op is not None:
        following = op._prev_op if reverse else op._next_op
        if op.regions:
            yield from op.walk(reverse=reverse, region_first=region_first)
        else:
            yield op
        op = following


def _named(accessor: BeforeVariadicSingleAccessor, op: Operation, owner: type | None = None) -> object:
    if accessor.construct is VarIRConstruct.OPERAND:
        return _item(op._operands, accessor.idx)
    if accessor.construct is VarIRConstruct.RESULT:
        return _item(op.results, accessor.idx)
    return accessor.index(get_op_constructs(op, accessor.construct))


_stock_verify = OpDef.verify
_verified: dict[tuple[object, ...], list[Attribute]] = {}


def _verify(definition: OpDef, op: Operation) -> None:
    """The constraints see only types and properties, so an op with the very same ones passes too."""
    if op.regions or op.attributes or op._successors:
        return _stock_verify(definition, op)
    parts = [*(value.type for value in (*op._operands, *op.results)), *op.properties.values()]
    key = type(op), len(op.results), *op.properties, *map(id, parts)
    if key not in _verified:
        _stock_verify(definition, op)
        _verified[key] = parts  # Kept alive, so that no other attribute gets one of these ids.
    else:
        for trait in definition.traits:
            trait.verify(op)
