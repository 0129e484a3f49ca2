"""How many bits each block of the compute thread has, and how many its users need.

Two dataflow analyses over one graph, which runs through loops, branches and the thread's own buffers.
Forwards: is a value always a bf16 number, and is it never negative? Backwards: below how many significant
bits could a rounding of it show in a result? An op adds to what its result needs the bits by which it can
magnify a relative error. An op that may itself round adds a little more, so that no chain or loop can
gather many roundings.
"""

from __future__ import annotations

import heapq
import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import NamedTuple, TypeAlias

from xdsl.dialects import func, scf
from xdsl.ir import SSAValue

from ttl_compiler.analysis.blocks import BlockUses
from ttl_compiler.dialects import ttl
from ttl_compiler.dialects.ttl.functions import CANCELLATION, ELEMENTWISE, EXPONENTIAL, Fact, kinds_with
from ttl_compiler.formats import BLOCK_FLOATS, FORMATS
from ttl_compiler.ir.scf import flows, reachable
from ttl_compiler.targets.ttmetal.planning.ops import block_inputs, is_block, is_short, kind_of, rounds

# The significant bits that survive each way of losing some.
ONE_ROUNDING = 7.0
"""A store to bf16, or a function in a 16-bit DST."""
BF16 = 8.0
FPU = 9.0
"""Its registers hold 10 bits of mantissa, and it multiplies and adds with about as many."""
_F32 = 23.0

STORES = {
    name: min(float(FORMATS["bf16" if name in BLOCK_FLOATS else name].fraction_bits or 0), 21)
    for name in FORMATS
}
_STEP = 0.25

_MOVES = frozenset({"snapshot", "typecast", "transpose", "rearrange", "broadcast", "reduce_max", "select"})
_KEEP_BF16 = _MOVES | kinds_with(Fact.EXACT)
_NEVER_ROUND = _KEEP_BF16 | kinds_with(Fact.SMALL_INTEGER)
_SUMS = frozenset({"add", "reduce_sum"})
_POLES, _NEVER_NEGATIVE = kinds_with(Fact.SINGULAR), kinds_with(Fact.NEVER_NEGATIVE)
_KEEP_SIGN = _MOVES | kinds_with(Fact.KEEPS_SIGN) | {"reduce_sum", "matmul"}
_GAINS = {
    **{kind: row.gain for kind, row in ELEMENTWISE.items()},
    **dict.fromkeys((*_MOVES, "mul_unary_const", "matmul"), 0.0),
    "reduce_sum": CANCELLATION,
}

_Node: TypeAlias = SSAValue | int
"""A value, or the index of a buffer."""


class _Flow(NamedTuple):
    source: _Node
    target: _Node
    op: ttl.ArithmeticOp | ttl.StoreOp | None = None


class _Need(NamedTuple):
    bits: float = 0
    has_pole: bool = False
    """It reaches a root or a divisor, where a difference that should be zero must be zero."""


class Precision:
    """With `fast_math`, exponentials and reductions are taken not to magnify."""

    def __init__(self, thread: func.FuncOp, *, fast_math: bool) -> None:
        self._thread, self._fast_math = thread, fast_math

    def needed(self, value: SSAValue) -> float:
        """The significant bits that `value` must keep."""
        return self._needs.get(value, _Need()).bits

    def is_bf16(self, value: SSAValue) -> bool:
        """Whether rounding `value` to bf16 never changes it."""
        return value not in self._wide

    @cached_property
    def _flows(self) -> list[_Flow]:
        """In the order of the ops."""
        uses, edges = BlockUses.of(self._thread), list[_Flow]()
        for op in self._thread.walk():
            if isinstance(op, ttl.ArithmeticOp):
                edges += (_Flow(operand, op.result, op) for operand in block_inputs(op))
            elif isinstance(op, ttl.AcquireOp):
                edges.append(_Flow(op.buffer, op.block))
            elif isinstance(op, ttl.AttachOp):
                edges.append(_Flow(op.block, op.result))
            elif isinstance(op, ttl.StoreOp):
                block = uses.block_of(op.block)
                edges.append(_Flow(op.value, block.buffer if block else op.block, op))
            elif isinstance(op, scf.ForOp | scf.YieldOp):
                edges += (_Flow(value, to) for value, to in flows(op) if is_block(value))
        return edges

    def _reached(self, seeds: set[_Node], passes: Callable[[_Flow], bool]) -> set[_Node]:
        return reachable(seeds, ((flow.source, flow.target) for flow in self._flows if passes(flow)))

    def _results(self, test: Callable[[ttl.ArithmeticOp], bool]) -> Iterator[SSAValue]:
        return (op.result for op in self._thread.walk() if isinstance(op, ttl.ArithmeticOp) and test(op))

    @cached_property
    def _wide(self) -> set[_Node]:
        """The values that may have more bits than bf16."""

        def passes(flow: _Flow) -> bool:
            if not isinstance(flow.op, ttl.ArithmeticOp):
                return flow.op is None
            return kind_of(flow.op) in _KEEP_BF16 and not rounds(flow.op)

        def makes_bits(op: ttl.ArithmeticOp) -> bool:
            return may_round(op) if block_inputs(op) else not is_short(op.result)

        blocks = (flow.target for flow in self._flows if isinstance(flow.source, int))
        seeds = {block for block in blocks if not isinstance(block, int) and not is_short(block)}
        return self._reached({*seeds, *self._results(makes_bits)}, passes)

    @cached_property
    def _signed(self) -> set[_Node]:
        """The values that may be negative."""

        def makes_sign(op: ttl.ArithmeticOp) -> bool:
            if isinstance(op, ttl.FillOp | ttl.ScaleOp):
                return not op.value.value.data >= 0
            return kind_of(op) not in _NEVER_NEGATIVE and kind_of(op) not in _KEEP_SIGN

        def passes(flow: _Flow) -> bool:
            op = flow.op
            if not isinstance(op, ttl.ArithmeticOp):
                return True
            return kind_of(op) not in _NEVER_NEGATIVE and not (
                kind_of(op) == "mul" and len({*op.operands}) == 1
            )

        stored = {flow.target for flow in self._flows if isinstance(flow.op, ttl.StoreOp)}
        foreign = {flow.source for flow in self._flows if isinstance(flow.source, int)} - stored
        return self._reached({*foreign, *self._results(makes_sign)}, passes)

    @cached_property
    def _needs(self) -> dict[_Node, _Need]:
        edges, needs = self._flows, dict[_Node, _Need]()
        feeding: dict[_Node, list[int]] = defaultdict(list)
        for number, flow in enumerate(edges):
            feeding[flow.target].append(-number)
        waited = {op.buffer for op in self._thread.walk() if isinstance(op, ttl.WaitOp)}
        work = list(range(1 - len(edges), 1))
        queued = set(work)
        while work:
            queued.remove(number := heapq.heappop(work))
            flow = edges[-number]
            old = needs.get(flow.source, _Need())
            bits, has_pole = self._before(flow, needs.get(flow.target, _Need()), flow.target in waited)
            new = _Need(max(old.bits, bits if bits <= _F32 else math.inf), old.has_pole or has_pole)
            if new != old:
                needs[flow.source] = new
                for again in feeding.get(flow.source, ()):
                    if again not in queued:
                        queued.add(again)
                        heapq.heappush(work, again)
        return needs

    def _before(self, flow: _Flow, after: _Need, is_read_back: bool) -> _Need:
        """What the source of `flow` needs, if its target needs `after`."""
        op, (bits, has_pole) = flow.op, after
        if op is None:
            return after
        if isinstance(op, ttl.StoreOp):
            dtype = ttl.dtype_of(op.block)
            if not is_read_back or dtype != "f32":
                bits = max(bits, STORES[dtype])
            if op.accumulate is None:
                return _Need(bits, has_pole)
            kind, sign_of = "add", flow.target
        else:
            kind, sign_of = kind_of(op), op.result
        gain = _GAINS.get(kind, math.inf)
        if (kind in _SUMS and sign_of not in self._signed) or (
            self._fast_math and (gain == EXPONENTIAL or kind == "reduce_sum")
        ):
            gain = 0
        elif (gain == CANCELLATION and has_pole) or (kind == "select" and flow.source is op.operands[0]):
            gain = math.inf
        has_pole = kind in _POLES or (kind == "div" and flow.source is op.operands[1]) or has_pole
        step = _STEP if isinstance(op, ttl.StoreOp) or may_round(op) else 0
        return _Need(bits + gain + step, has_pole and kind not in ("exp", "exp2", "sigmoid"))


def may_round(op: ttl.ArithmeticOp) -> bool:
    return kind_of(op) not in _NEVER_ROUND
