"""Writes a schedule out as a reader, a compute thread and a writer. All three go through the same loops."""

from __future__ import annotations

import math
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import reduce

from xdsl.dialects import arith, func, scf
from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    ArrayAttr,
    IntAttr,
    ModuleOp,
    StringAttr,
    TensorType,
    UnitAttr,
    f32,
    i32,
)
from xdsl.ir import Attribute, BlockArgument, Operation, SSAValue

from ttl_compiler.dialects import ttl
from ttl_compiler.dialects.ttl.marks import NARROW
from ttl_compiler.dialects.ttl.types import ELEMENT_TYPES, in_tiles
from ttl_compiler.formats import FLOATS, DType
from ttl_compiler.frontends.linalg.counters import Counters
from ttl_compiler.frontends.linalg.estimates import Schedule
from ttl_compiler.frontends.linalg.indices import Variable
from ttl_compiler.frontends.linalg.integers import I32
from ttl_compiler.frontends.linalg.leaves import Tensor
from ttl_compiler.frontends.linalg.nests import Scope, Step
from ttl_compiler.frontends.linalg.pieces import Pieces, pieces_of
from ttl_compiler.frontends.linalg.reductions import NEUTRAL
from ttl_compiler.frontends.linalg.slices import slice_of
from ttl_compiler.ir.dead_code import erase_dead_code
from ttl_compiler.ir.expressions import op_of
from ttl_compiler.ir.folding import INDEX, FoldingBuilder, Int
from ttl_compiler.ir.polynomials import value_at
from ttl_compiler.ir.scalars import constant
from ttl_compiler.ir.threads import ThreadKind, kernel_module, make_thread
from ttl_compiler.tensors import TILE_SIDE

_BUFFERED = ("load", "store", "iota", "recall")


def kernel_of(schedule: Schedule, source: Operation) -> tuple[ModuleOp, list[Tensor | None]]:
    """The module and its arguments. None stands for the open size."""
    steps = [step for step in schedule.nest.steps() if step.kind in _BUFFERED]
    tensors = [*dict.fromkeys(step.detail.load.tensor for step in steps if step.kind in ("load", "store"))]
    threads = [kind(schedule, steps, tensors, source) for kind in (_Reader, _Compute, _Writer)]
    is_open = sum(thread.finish() for thread in threads) > 0
    if schedule.layout.is_narrow and not schedule.layout.is_dense:
        threads[1].function.attributes[NARROW] = UnitAttr()
    module = kernel_module([thread.function for thread in threads], schedule.grid)
    module.location = source.location
    return module, [*tensors, *[None] * is_open]


def _tensor_type(tensor: Tensor) -> Attribute:
    """A kernel sees a stack of matrices, whatever the rank."""
    sizes = [size if isinstance(size, int) else DYNAMIC_INDEX for size in tensor.matrices]
    sizes = [size or 1 for size in sizes[sizes[0] == 1 :]]
    tile, grid = ttl.TileType(ELEMENT_TYPES[tensor.stored]), ArrayAttr([IntAttr(1), IntAttr(1)])
    return TensorType(
        tile, in_tiles(sizes), ttl.LayoutAttr(ArrayAttr(map(IntAttr, sizes)), tile, StringAttr("dram"), grid)
    )


class _Thread:
    kind: ThreadKind
    moves = ""

    def __init__(
        self, schedule: Schedule, buffered: Sequence[Step], tensors: Sequence[Tensor], source: Operation
    ) -> None:
        self.schedule, self._buffered, self._choice = schedule, buffered, schedule.choice
        self.pieces = pieces_of(schedule)
        own = [*dict.fromkeys(step.detail.load.tensor for step in buffered if step.kind == self.moves)]
        self.function = func.FuncOp(self.kind.name.lower(), ([*map(_tensor_type, own), INDEX], []))
        self.function.location, self._numbers = source.location, [*map(tensors.index, own), len(tensors)]
        self.arguments = dict(zip(own, self.function.args, strict=False))
        for value, name in zip(self.function.args, (*(tensor.name for tensor in own), "size"), strict=True):
            value.name_hint = name if SSAValue.is_valid_name(name) else None
        self.build = build = FoldingBuilder.at_end(self.function.body.block, source)
        self.at = Counters(build, self.function.args[-1], self._choice.blocks)
        self._buffers = {
            step: build.value(ttl.BindOp(number, self._buffer_type(step)), self._name(step))
            for number, step in enumerate(buffered)
        }
        self.values: dict[Step, SSAValue] = {}
        self.body(schedule.nest)
        build.add(func.ReturnOp())

    def finish(self) -> bool:
        """Says whether it takes the open size."""
        erase_dead_code(self.function, ttl.BindOp | ttl.SplatOp)
        size: BlockArgument = self.function.args[-1]
        if not (is_open := size.first_use is not None):
            self.function.body.block.erase_arg(size)
            self.function.update_function_type()
        make_thread(self.function, self.kind, self._numbers[: len(self.function.args)])
        return is_open

    def _name(self, step: Step) -> str:
        name = (
            step.detail.load.tensor.name
            if step.kind in ("load", "store")
            else "kept"
            if step.kind == "recall"
            else step.kind
        )
        return f"{name}_buf" if SSAValue.is_valid_name(name) else "buf"

    def _buffer_type(self, step: Step) -> ttl.BufferType:
        block, depth = self.block(step, _kept_as(step)), 1
        if step.kind == "recall":
            depth = self._choice.blocks_of(step.scope.variables[0])
        elif step.kind != "iota" and any(self._may_repeat(scope) for scope in step.scope.outwards()):
            depth = self._choice.depth
        if step.kind == "store" and self.pieces:
            with self.piece(self.pieces, 0):
                block, depth = self.block(step), depth * self.pieces.number
        return ttl.BufferType.of(block.get_shape(), block.element_type, depth)

    def _may_repeat(self, scope: Scope) -> bool:
        if scope.role in ("kernel", "reduction"):
            return scope.role == "reduction"
        total = math.prod(map(self._choice.blocks_of, scope.variables))
        return (
            any(v.is_open for v in scope.variables) or total > self.schedule.groups[scope.role == "columns"]
        )

    def block(self, step: Step, dtype: DType | None = None) -> TensorType[ttl.TileType]:
        (row, column), height, blocks = step.axes, self._choice.height, self.at.blocks
        tile = ttl.TileType(ELEMENT_TYPES[dtype or step.dtype], (height, TILE_SIDE))
        return TensorType(
            tile, (blocks[row] // height if row else 1, blocks[column] // TILE_SIDE if column else 1)
        )

    @contextmanager
    def piece(self, pieces: Pieces, number: Int) -> Generator[None]:
        """Meanwhile that piece counts as the block."""
        whole, variable, calculate = self.at, pieces.variable, self.build.calculate
        counter = calculate(calculate(whole.counters.get(variable, 0), "*", pieces.number), "+", number)
        blocks = {**whole.blocks, variable: whole.blocks[variable] // pieces.number}
        self.at = replace(whole, blocks=blocks, counters=whole.counters | {variable: counter})
        yield
        self.at = whole

    def acquire(self, step: Step, side: ttl.Side) -> SSAValue:
        return self.build.value(ttl.ACQUIRES[side](self._buffers[step]))

    def release(self, step: Step, side: ttl.Side) -> None:
        self.build.add(ttl.RELEASES[side](self._buffers[step]))

    def steps(self, steps: Sequence[Step]) -> None:
        """Those that have no loop between them."""
        raise NotImplementedError

    def body(self, scope: Scope) -> None:
        run: list[Step] = []
        for entry in (*scope.body, None):
            if isinstance(entry, Step):
                run.append(entry)
                # On Tensix a reduce goes to a buffer anyway, and need not wait for the blocks of later steps.
                if entry.kind != "reduce" or self.schedule.layout.is_dense:
                    continue
            self.steps(run)
            run = []
            if isinstance(entry, Scope):
                outer = dict(self.at.counters), set(self.at.full)
                (self._reduction if entry.role == "reduction" else self._shared)(entry)
                self.at.counters, self.at.full = outer

    def _trips(
        self,
        first: SSAValue,
        count: SSAValue,
        name: str,
        carried: Sequence[SSAValue],
        trip: Callable[[SSAValue, Sequence[SSAValue]], Sequence[SSAValue]],
    ) -> Sequence[SSAValue]:
        build = self.build
        if (known := constant(count)) is not None and known < 2:
            return trip(first, carried) if known == 1 else carried
        with build.loop(0, count, 1, name, carried) as counter:
            results = trip(build.calculate(first, "+", counter), counter.block.args[1:])
            if carried:
                build.add(scf.YieldOp(*results))
        loop = counter.block.parent_op()
        assert loop is not None
        return loop.results

    def _share(self, total: Int, groups: int, group: Int) -> tuple[SSAValue, SSAValue]:
        """The first and the number. The former groups have one more than the tail."""
        build, calculate = self.build, self.build.calculate
        each, extra = calculate(total, "/", groups, "each"), calculate(total, "%", groups, "formers")
        if constant(extra) == 0:
            return calculate(group, "*", each), each
        first = calculate(calculate(group, "*", each), "+", calculate(group, "min", extra), "first")
        return first, build.choose(build.less(group, extra), calculate(each, "+", 1), each)

    def _shared(self, scope: Scope) -> None:
        build = self.build
        calculate = self.build.calculate
        (down, across) = self.schedule.groups
        grid = self.schedule.grid
        x, y = (
            build.unique(op())[0] if size > 1 else 0
            for op, size in zip((ttl.CoreXOp, ttl.CoreYOp), grid, strict=True)
        )
        core = calculate(calculate(y, "*", grid[0]), "+", x, "core")
        groups, group = (
            (across, x if across == grid[0] else calculate(core, "%", across))
            if scope.role == "columns"
            else (down, y if across == grid[0] else calculate(core, "/", across))
        )
        counts = [self.at.count(variable) for variable in scope.variables]

        def trip(item: SSAValue, _: Sequence[SSAValue]) -> Sequence[SSAValue]:
            for number in reversed(range(len(counts))):
                self.at.counters[scope.variables[number]] = (
                    calculate(item, "%", counts[number]) if number else item
                )
                item = calculate(item, "/", counts[number]) if number else item
            self.body(scope)
            return ()

        total = reduce(lambda a, b: calculate(a, "*", b), counts, build.number(1))
        self._trips(*self._share(total, groups, group if groups > 1 else 0), scope.role[:-1], (), trip)

    def _reduction(self, scope: Scope) -> None:
        """The last block of a ragged variable has a loop of its own, so that only it is masked."""
        build, calculate, (variable,) = self.build, self.build.calculate, scope.variables
        first, count, layout = build.number(0), self.at.count(variable), self.schedule.layout
        if layout.part and layout.is_shared(scope):
            first, count = self._share(count, value_at(layout.part.size, 0), self.at.counters[layout.part])
        runs = [(first, count, False)]
        if scope.has_masks:
            block = self._choice.blocks[variable]
            full = calculate(calculate(self.at.size(variable.size), "/", block), "-", first)
            full = (
                full
                if constant(first) == 0 and not layout.part
                else calculate(calculate(full, "max", 0), "min", count)
            )
            runs = [(first, full, True), (calculate(first, "+", full), calculate(count, "-", full), False)]

        def trip(counter: SSAValue, totals: Sequence[SSAValue]) -> Sequence[SSAValue]:
            self.at.counters[variable] = counter
            self.body(scope)
            return self.join(scope, totals)

        totals = self.start(scope)
        for start, trips, is_full in runs:
            self.at.full = self.at.full - {variable} | ({variable} if is_full else set[Variable]())
            totals = self._trips(start, trips, "part", totals, trip)
        self.values.update(zip(scope.ends, totals, strict=False))

    def start(self, scope: Scope) -> Sequence[SSAValue]:
        return ()

    def join(self, scope: Scope, totals: Sequence[SSAValue]) -> Sequence[SSAValue]:
        return ()

    def copy(self, steps: Iterable[Step], side: ttl.Side) -> None:
        """Starts every copy before it waits for one, so that their latencies overlap."""
        build, transfers = self.build, dict[Step, SSAValue]()
        for step in steps:
            build.source = step.source
            block = self.acquire(step, side)
            part = build.value(
                slice_of(
                    step,
                    self.at,
                    self.arguments[step.detail.load.tensor],
                    self.block(step),
                    self.schedule.layout.is_dense,
                )
            )
            transfers[step] = build.value(
                ttl.CopyOp(part, block) if side == "producer" else ttl.CopyOp(block, part)
            )
        for transfer in transfers.values():
            build.add(ttl.TransferWaitOp(transfer))
        for step in transfers:
            self.release(step, side)


def _kept_as(step: Step) -> DType:
    """A computed value has more bits than its type."""
    if step.kind != "recall":
        return step.dtype
    kept = step.inputs[0]
    return _kept_as(kept) if kept.kind in ("load", "recall") or kept.dtype not in FLOATS else "f32"


class _Reader(_Thread):
    kind, moves = ThreadKind.READER, "load"

    def steps(self, steps: Sequence[Step]) -> None:
        for step in (step for step in steps if step.kind == "iota"):
            self.build.add(ttl.IotaOp(self.acquire(step, "producer"), int(step.axes[0] is None)))
            self.release(step, "producer")
        self.copy((step for step in steps if step.kind == "load"), "producer")


class _Writer(_Thread):
    kind, moves = ThreadKind.WRITER, "store"

    def steps(self, steps: Sequence[Step]) -> None:
        stores = [step for step in steps if step.kind == "store"]
        if not stores or not self.pieces:
            return self.copy(stores, "consumer")
        with self.build.loop(0, self.pieces.number, 1, "piece") as number, self.piece(self.pieces, number):
            self.copy(stores, "consumer")


class _Compute(_Thread):
    kind = ThreadKind.COMPUTE

    def steps(self, steps: Sequence[Step]) -> None:
        last = self.pieces.steps if self.pieces else []
        self._run([step for step in steps if step not in last])
        if self.pieces and last[-1] in steps:
            whole = dict(self.values)
            given = {x: whole[x] for step in last for x in step.inputs if x in whole}
            for number in range(self.pieces.number):
                with self.piece(self.pieces, number):
                    self.values |= {x: self._part(x, value, number) for x, value in given.items()}
                    self._run(last)

    def _part(self, step: Step, value: SSAValue, number: int) -> SSAValue:
        (rows, columns), (all_rows, all_columns) = self.block(step).get_shape(), ttl.shape_of(value)
        if (rows, columns) == (all_rows, all_columns):
            return value
        first = number * (columns if rows == all_rows else rows * columns)
        return self.build.value(ttl.RearrangeOp(value, (rows, columns), (all_columns, 1), first))

    def _run(self, steps: Sequence[Step]) -> None:
        """It takes all its blocks first, as an acquire between two ops may force a value into a buffer."""
        targets: dict[Step, list[tuple[Step, SSAValue]]] = {step: [] for step in steps}
        for step in steps:
            self.build.source = step.source
            if step.kind in ("load", "iota", "recall"):
                self.values[step] = self._retyped(self.acquire(step, "consumer"), step.dtype)
        for step in self._buffered:
            if (writer := step.inputs[0] if step.kind == "recall" else step) in targets and step.inputs:
                self.build.source = step.source
                targets[writer].append((step, self.acquire(step, "producer")))
        for step in steps:
            self.build.source = step.source
            if step.kind not in (*_BUFFERED, "total", "fill", "splat"):
                self.values[step] = self._compute(step)
            for target, block in targets[step]:
                self.build.add(
                    ttl.StoreOp(self._retyped(self._value(target.inputs[0]), _kept_as(target)), block)
                )
                self.release(target, "producer")

    def _retyped(self, value: SSAValue, dtype: DType) -> SSAValue:
        if ttl.dtype_of(value) == dtype:
            return value
        tile = ttl.TileType(ELEMENT_TYPES[dtype], (self._choice.height, TILE_SIDE))
        return self.build.value(ttl.TypecastOp(value, tile, unrounded=dtype != "f32"))

    def _value(self, step: Step) -> SSAValue:
        """Constants are made anew for each use, and so are never live for long."""
        if step.kind == "fill":
            return self.build.value(ttl.FillOp(step.detail, self.block(step)))
        return (
            self._splat(self.at.index(step.detail), self.block(step))
            if step.kind == "splat"
            else self.values[step]
        )

    def _splat(self, number: SSAValue, block: Attribute) -> SSAValue:
        build = self.build
        if (known := constant(number)) is not None:
            return build.value(ttl.FillOp(known, block))
        return build.value(
            ttl.SplatOp(build.value(arith.SIToFPOp(build.value(arith.IndexCastOp(number, i32)), f32)), block)
        )

    def _compute(self, step: Step) -> SSAValue:
        build, block, inputs = self.build, self.block(step), [*map(self._value, step.inputs)]
        match step.kind:
            case "mask":
                return self._masked(step, *inputs)
            case "retype":
                return self._retyped(inputs[0], step.dtype)
            case "spread":
                axes = [axis for axis in (0, 1) if step.inputs[0].axes[axis] is not step.axes[axis]]
                return build.value(ttl.BroadcastOp(inputs[0], axes, block.get_shape()))
            case "reduce":
                one = build.value(ttl.FillOp(1, TensorType(block.element_type, (1, 1))))
                return build.value(ttl.ReduceOp(inputs[0], one, *step.detail))
            case "matmul":
                return build.value(ttl.MatmulOp(*inputs, transpose_rhs=step.detail))
            case "transpose":
                return build.value(ttl.TransposeOp(inputs[0]))
            case kind:
                return build.value(op_of(kind, inputs, step.detail, block))

    def _masked(self, step: Step, places: SSAValue, value: SSAValue) -> SSAValue:
        build, (axis, filler), block = self.build, step.detail, self.block(step)
        variable = step.axes[1 if axis else 0]
        assert variable is not None
        if constant(inside := self.at.inside(variable)) == self._choice.blocks[variable]:
            return value
        mask = self._retyped(
            build.value(ttl.BINARY["lt"](places, self._splat(inside, places.type))), step.dtype
        )
        if step.axes[not axis]:
            mask = build.value(ttl.BroadcastOp(mask, [1 - axis], block.get_shape()))
        return build.value(ttl.SelectOp(mask, value, build.value(ttl.FillOp(filler, block))))

    def start(self, scope: Scope) -> Sequence[SSAValue]:
        def neutral(total: Step) -> SSAValue:
            number, block = NEUTRAL[total.detail[1]], self.block(total)
            if total.dtype != "i32" or abs(number) < 2:
                return self.build.value(ttl.FillOp(number, block))
            least, less = (self.build.value(ttl.FillOp(n, block)) for n in (I32[0], int(number > 0)))
            return self.build.value(ttl.BINARY["sub"](least, less))

        return [*map(neutral, scope.ends)]

    def join(self, scope: Scope, totals: Sequence[SSAValue]) -> Sequence[SSAValue]:
        pairs = zip(scope.ends, totals, strict=True)
        return [
            self.build.value(ttl.BINARY[end.detail[1]](total, self._value(end.inputs[0])))
            for end, total in pairs
        ]
