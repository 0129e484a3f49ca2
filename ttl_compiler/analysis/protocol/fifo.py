"""Traces a thread as Tensix will run it: each buffer has one front pointer, and a batch makes one call."""

from collections.abc import Callable

from xdsl.dialects import scf
from xdsl.ir import Operation

from ttl_compiler.analysis.blocks import BlockName
from ttl_compiler.analysis.protocol.events import Event, Trace, filtered
from ttl_compiler.analysis.protocol.tracer import Tracer
from ttl_compiler.diagnostics import error
from ttl_compiler.dialects import ttl
from ttl_compiler.dialects.ttl.marks import BATCHED


class FifoTracer(Tracer):
    """Adds a fault where a block is not at the place in the FIFO that lowering will address."""

    def _op(self, op: Operation) -> None:
        if isinstance(op, ttl.ReleaseOp):
            ended = self.life.ends(op)
            if ended and max(map(self._place, ended)) >= len(ended):
                self.held_blocks.faults.append(error(op, "this releases a block that is not the oldest"))
        elif not isinstance(op, ttl.TransferWaitOp | scf.ForOp | scf.YieldOp):
            for block in self.life.uses.used_by(op):
                if (place := self._place(block)) != (assumed := self.life.position(op, block)):
                    text = f"this addresses block {assumed} of buffer {block.buffer}, but needs block {place}"
                    self.held_blocks.faults.append(error(op, text))
        super()._op(op)

    def _place(self, block: BlockName) -> int:
        slots = self.held_blocks.state[block.end].slots
        return next((index for index, slot in enumerate(slots) if block in (slot.names or ())), -1)

    def _loop(self, op: scf.ForOp) -> None:
        events, start = self.held_blocks.events, len(self.held_blocks.events)
        super()._loop(op)
        if marked := {call for call in op.body.ops if BATCHED in call.attributes}:
            trace: Trace = tuple(events[start:])
            stages: list[Callable[[Event], bool]] = [
                lambda event: event.op in marked and isinstance(event.op, ttl.AcquireOp),
                lambda event: event.op not in marked and event.kind != "read",
                lambda event: event.op in marked and isinstance(event.op, ttl.ReleaseOp),
            ]
            events[start:] = [item for keep in stages for item in filtered(trace, keep)]
