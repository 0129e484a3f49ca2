"""Plans which declared buffers can be one, because their blocks come and go in one order."""

from collections.abc import Mapping

from ttl_compiler.analysis.program import Buffer, Program
from ttl_compiler.analysis.protocol import Protocol, first_deadlock
from ttl_compiler.analysis.protocol.events import Event, Trace, filtered, unrolled
from ttl_compiler.dialects import ttl
from ttl_compiler.dialects.ttl.marks import SCRATCH

_LONGEST_ORDER = 100_000


def plan_merges(program: Program, most: int) -> dict[int, int]:
    """The buffer that each moves into, to leave no more than `most` if that can be. Raises UnprovenError."""
    protocol = Protocol(program)
    windows = {op.buffer for op in program.module.walk() if isinstance(op, ttl.SyncOp) and op.is_counted}
    buffers = [b for b in program.buffers.values() if SCRATCH not in b.bind.attributes and b.producer]
    homes: list[Buffer] = []
    moves: dict[int, int] = {}
    # A thread's own buffers go first: merging those holds no other thread back.
    for buffer in sorted(buffers, key=lambda b: b.producer is not b.consumer):
        if len(buffers) - len(moves) <= most or buffer.index in windows:
            continue
        alike = (
            h
            for h in homes
            if (h.type, h.producer, h.consumer) == (buffer.type, buffer.producer, buffer.consumer)
        )
        home = next((h for h in alike if _works(protocol, moves | {buffer.index: h.index}, h.index)), None)
        if home is None:
            homes.append(buffer)
        else:
            moves[buffer.index] = home.index
    return moves


def _works(protocol: Protocol, moves: Mapping[int, int], home: int) -> bool:
    members = {home} | {index for index, to in moves.items() if to == home}
    for traces in protocol.kinds:
        filled, drained = (_order(traces, members, kinds) for kinds in (("reserve", "push"), ("wait", "pop")))
        if filled is None or filled != drained:
            return False
    systems = protocol.systems(lambda cores: tuple(_renamed(trace, moves) for trace in cores.traces))
    return first_deadlock(systems, protocol.depths) is None


def _order(traces: tuple[Trace, ...], members: set[int], kinds: tuple[str, str]) -> list[int] | None:
    """The buffer of each block at one end, if the thread holds one at a time."""
    calls = filtered(sum(traces, ()), lambda event: event.buffer in members and event.kind in kinds)
    order: list[int] = []
    for number, event in enumerate(unrolled(calls, {})):
        if event.kind != kinds[number % 2] or number > _LONGEST_ORDER:
            return None
        order.append(event.buffer)
    return order


def _renamed(trace: Trace, moves: Mapping[int, int]) -> Trace:
    return tuple(
        item._replace(buffer=moves.get(item.buffer, item.buffer))
        if isinstance(item, Event)
        else item._replace(body=_renamed(item.body, moves))
        for item in trace
    )
