"""Gives each buffer of a merged program its queue or pool, and lowers acquires and releases to them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import cast

from xdsl.dialects import func
from xdsl.dialects.builtin import IntegerAttr, StringAttr, UnitAttr, i64
from xdsl.ir import Attribute, Block, SSAValue

from ttl_compiler.analysis.lifetimes import Lifetimes
from ttl_compiler.analysis.naming import distinct, moved_tensors, own_name
from ttl_compiler.diagnostics import error
from ttl_compiler.dialects import ttl
from ttl_compiler.dialects.ttl.marks import EXTERNAL
from ttl_compiler.formats import FORMATS
from ttl_compiler.ir.folding import INDEX, FoldingBuilder
from ttl_compiler.ir.names import given_name
from ttl_compiler.ir.scf import bodies
from ttl_compiler.targets.ascendc import dialect as ascendc
from ttl_compiler.targets.ascendc.dialect import Route
from ttl_compiler.targets.ascendc.planning.queues import fitting_queues, pushed_out_of_order
from ttl_compiler.targets.ascendc.planning.ub import slot_bytes
from ttl_compiler.targets.ascendc.planning.windows import Windows, find_windows
from ttl_compiler.targets.cpp.text import identifier
from ttl_compiler.tensors import TILE_SIDE

WORKSPACE = "workspace"
_HOLDERS: dict[Route, tuple[str, str]] = {
    "in": ("incoming", "VECIN"),
    "through": ("incoming", "VECIN"),
    "out": ("outgoing", "VECOUT"),
    "local": ("locals", "VECCALC"),
}
"""The name and position of the `TBuf` that holds the pools of each route."""
_PIPES: dict[Route, tuple[str, str]] = {
    "in": ("MTE2", "V"),
    "out": ("V", "MTE3"),
    "through": ("MTE2", "MTE3"),
}
"""The pipes that fill and drain a block."""


def integer(number: int) -> IntegerAttr:
    return IntegerAttr(number, i64)


def unit(present: bool) -> UnitAttr | None:
    return UnitAttr() if present else None


@dataclass
class Storage:
    """Where one buffer lives."""

    bind: ttl.BindOp
    name: str
    route: Route
    windows: Windows | None
    """Where each slot holds a whole window."""
    is_queue: bool = False
    is_counted: bool = False
    """Whether a task asks it how full it is."""
    offset: int = 0
    """In its holder, unless it is a queue."""

    @property
    def in_workspace(self) -> bool:
        """Its blocks are then global tensors, and whoever touches one orders the pipes."""
        return ascendc.IN_WORKSPACE in self.bind.attributes

    @property
    def holder(self) -> str:
        return WORKSPACE if self.in_workspace else _HOLDERS[self.route][0]

    @property
    def blocks_per_slot(self) -> int:
        return self.windows.size if self.windows else 1

    @property
    def slots(self) -> int:
        return self.bind.cb.type.block_count // self.blocks_per_slot

    @property
    def block_length(self) -> int:
        return slot_bytes(self.bind.cb.type) // FORMATS[ttl.dtype_of(self.bind.cb)].bytes

    @property
    def length(self) -> int:
        return self.blocks_per_slot * self.block_length

    @property
    def bytes(self) -> int:
        return self.slots * self.blocks_per_slot * slot_bytes(self.bind.cb.type)

    @property
    def member(self) -> StringAttr | None:
        """None for a lone slot, which needs no bookkeeping."""
        if self.is_queue or self.is_counted or self.slots > 1:
            return StringAttr(f"{self.name}_{'queue' if self.is_queue else 'pool'}")
        return None

    @property
    def type(self) -> Attribute:
        kind = ascendc.SlotType if self.member and not self.is_queue else ascendc.LocalType
        return (ascendc.GlobalType if self.in_workspace else kind)(
            ascendc.ELEMENTS[ttl.dtype_of(self.bind.cb)]
        )

    def acquire(self, build: FoldingBuilder, side: ttl.Side) -> SSAValue:
        if self.member:
            kind = ascendc.AllocOp if side == "producer" else ascendc.DequeOp
            op = build.make(kind, result=self.type, member=self.member)
        else:
            place = {"offset": integer(self.offset), "length": integer(self.length)}
            op = build.make(ascendc.GetOp, result=self.type, member=StringAttr(self.holder), **place)
        if not self.is_queue and not self.in_workspace and self.route in _PIPES:
            pipes = _PIPES[self.route][:: -1 if side == "producer" else 1]
            build.make(ascendc.SyncOp, event=StringAttr("_".join(pipes)))
        is_copied = self.route in ("through", "in" if side == "producer" else "out")
        suffix = ("loading" if side == "producer" else "storing") if is_copied else "block"
        op.results[0].name_hint = f"{self.name}_{suffix}"
        return op.results[0]

    def release(self, build: FoldingBuilder, side: ttl.Side, block: SSAValue) -> None:
        if self.member:
            build.make(ascendc.EnqueOp if side == "producer" else ascendc.FreeOp, block, member=self.member)


class HandOver(Storage):
    """A buffer whose other end is the cube core, by a ring in GM that such buffers share.

    Its blocks are the ring's slots if it is in the workspace, and otherwise copies of them. A block of short
    tiles is one vector core's half of a slot.
    """

    @property
    def bytes(self) -> int:
        return 0 if self.in_workspace else super().bytes

    @property
    def member(self) -> StringAttr | None:
        return None if self.in_workspace else super().member

    def acquire(self, build: FoldingBuilder, side: ttl.Side) -> SSAValue:
        if self.in_workspace:
            return self._take(build)
        if side == "consumer":
            slot, block = self._take(build), super().acquire(build, "producer")
            build.make(ascendc.CopyOp, block, slot, self.block_length)
            self._give(build)
            super().release(build, "producer", block)
        return super().acquire(build, side)

    def release(self, build: FoldingBuilder, side: ttl.Side, block: SSAValue) -> None:
        if self.in_workspace:
            self._give(build)
            return
        super().release(build, side, block)
        if side == "producer":
            slot, block = self._take(build), super().acquire(build, "consumer")
            build.make(ascendc.CopyOp, slot, block, self.block_length)
            self._give(build)
            super().release(build, "consumer", block)

    @property
    def _ring(self) -> dict[str, Attribute | None]:
        ring = self.bind.attributes[EXTERNAL]
        return {"ring": ring, "fills": unit(ring == StringAttr("operands"))}

    def _take(self, build: FoldingBuilder) -> SSAValue:
        kind = ascendc.GlobalType(ascendc.ELEMENTS[ttl.dtype_of(self.bind.cb)])
        slot = build.make(ascendc.TakeSlotOp, result=kind, **self._ring).results[0]
        if cast(ttl.TileType, self.bind.cb.type.element).rows.data == TILE_SIDE:
            return slot
        start = build.calculate(build.pure(ascendc.SubBlockOp, result=INDEX), "*", self.block_length)
        return build.make(ascendc.ViewOp, slot, start, result=kind).results[0]

    def _give(self, build: FoldingBuilder) -> None:
        build.make(ascendc.GiveSlotOp, result=None, **self._ring)


def plan_storage(
    lives: Mapping[func.FuncOp, Lifetimes], tensor_names: Mapping[SSAValue, str], ids: int
) -> dict[int, Storage]:
    """The buffers in use, by index. One with no name is named after the tensor that passes through it."""
    binds: dict[int, ttl.BindOp] = {}
    for op in (op for function in lives for op in function.walk() if isinstance(op, ttl.SyncOp)):
        binds.setdefault(op.buffer, cast(ttl.BindOp, op.cb.owner))
    names = moved_tensors(lives.values(), tensor_names)
    indices = sorted(binds)
    names |= {index: identifier(name) for index, bind in binds.items() if (name := given_name(bind))}
    chosen = distinct([names.get(i) or own_name(binds[i].cb) or f"buffer{i}" for i in indices], indices)
    windows = find_windows(*lives.values()) if len(lives) == 1 else {}
    far = {index for index, bind in binds.items() if ascendc.IN_WORKSPACE in bind.attributes}
    storage = {
        i: (HandOver if EXTERNAL in binds[i].attributes else Storage)(
            binds[i], name, _route(binds[i]), None if i in far else windows.get(i)
        )
        for i, name in zip(indices, chosen, strict=True)
    }
    unordered = {index for function, life in lives.items() for index in pushed_out_of_order(function, life)}
    slots = {index: place.slots for index, place in storage.items() if index not in unordered | far}
    queues = fitting_queues(slots, {i: place.route for i, place in storage.items() if i not in far}, ids)
    tops: Counter[str] = Counter()
    for index, place in storage.items():
        place.is_queue = index in queues
        place.is_counted = len(lives) > 1 and place.route != "local" and not isinstance(place, HandOver)
        if not place.is_queue:
            place.offset = tops[place.holder]
            tops[place.holder] += place.bytes
    return storage


def _route(bind: ttl.BindOp) -> Route:
    route = bind.attributes.get(ascendc.ROUTE)
    if not isinstance(route, StringAttr) or route.data not in _HOLDERS:
        raise error(bind, f"buffer {bind.index} has no {ascendc.ROUTE}: run ttl-merge-threads first")
    return route.data


def declare_storage(build: FoldingBuilder, storage: Mapping[int, Storage], life: Lifetimes) -> None:
    """Adds the members. `life` is that of the kernel's own function."""
    depths = _most_enqueued(life.uses.func.body.block, life, Counter())
    pooled = [place for place in storage.values() if not place.is_queue and not place.in_workspace]
    for holder, position in dict.fromkeys(_HOLDERS[place.route] for place in pooled):
        size = sum(place.bytes for place in pooled if place.holder == holder)
        declare_buffer(build, holder, position, size)
    for index, place in storage.items():
        if place.member is None:
            continue
        build.source = place.bind
        make = partial(
            build.make,
            member=place.member,
            tensor=place.type,
            length=integer(place.length),
            slots=integer(place.slots),
        )
        if place.is_queue:
            depth = place.slots if place.is_counted else max(1, depths[index] // place.blocks_per_slot)
            make(
                ascendc.QueueOp,
                route=StringAttr(place.route),
                depth=integer(depth),
                counted=unit(place.is_counted),
            )
        else:
            make(ascendc.PoolOp, buffer=StringAttr(place.holder), offset=integer(place.offset))


def declare_buffer(build: FoldingBuilder, name: str, position: str, size: int) -> None:
    build.make(ascendc.BufferOp, member=StringAttr(name), position=StringAttr(position), bytes=integer(size))


def _most_enqueued(body: Block, life: Lifetimes, enqueued: Counter[int]) -> Counter[int]:
    """In fused code a loop's body changes no count, and both arms of a branch change it alike."""
    most: Counter[int] = Counter()
    for op in body.ops:
        if isinstance(op, ttl.PushOp):
            enqueued[op.buffer] += len(life.ends(op))
            most[op.buffer] = max(most[op.buffer], enqueued[op.buffer])
        elif isinstance(op, ttl.WaitOp):
            enqueued[op.buffer] -= 1
        elif op.regions:
            arms = bodies(op)
            for arm in arms:
                most |= _most_enqueued(arm, life, enqueued if arm is arms[-1] else enqueued.copy())
    return most
