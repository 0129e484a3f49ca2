"""Lowers sends and receives to calls of emitter/pipes.inc. A receive's handle is its semaphore's number."""

from collections.abc import Mapping

from xdsl.ir import SSAValue

from ttl_compiler.dialects import ttl
from ttl_compiler.dialects.ttl.pipes import Pipe
from ttl_compiler.ir.linear import Index, index_of
from ttl_compiler.targets.ttmetal import dialect as ttkernel
from ttl_compiler.targets.ttmetal.lowering.kernel import Kernel
from ttl_compiler.targets.ttmetal.planning.semaphores import Channel


class Pipes:
    def __init__(self, kernel: Kernel, channels: Mapping[Pipe, Channel]) -> None:
        self._kernel, self._channels = kernel, channels
        self._counters: dict[tuple[Pipe, bool], SSAValue] = {}
        self._barriers: set[str] = set()

    def copy(self, op: ttl.CopyOp, address: Index, size: int) -> SSAValue:
        kernel, made = self._kernel, (op.source if op.fills else op.target).owner
        assert isinstance(made, ttl.CreatePipeOp)
        channel, name = self._channels[made.pipe], made.net_name.data if made.net_name else "pipe"
        turn: Index = 0
        if channel.turns > 1:
            if (key := (made.pipe, op.fills)) not in self._counters:
                self._counters[key] = kernel.declare(ttkernel.CounterOp(), "posts" if op.fills else "sends")
            turn = index_of(kernel.ask("take_turn", self._counters[key], channel.turns, name="turn"))
        posts, arrival = map(kernel.operand, (turn * channel.width + channel.posts, turn + channel.arrival))
        pipe = kernel.value(
            ttkernel.PipeOp(name, made.result.type, posts, arrival, multicast=channel.is_multicast)
        )
        kernel.call("pipe_post" if op.fills else "pipe_send", pipe, address, *([] if op.fills else [size]))
        self._barriers.add("noc_async_atomic_barrier" if op.fills else "noc_async_write_barrier")
        return arrival

    def finish(self) -> None:
        for barrier in sorted(self._barriers):
            self._kernel.call(barrier)
