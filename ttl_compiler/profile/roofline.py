"""The least time in which the chip could move a program's bytes and do its multiply-adds."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self

from ttl_compiler.host.program import HostProgram, Outcome
from ttl_compiler.host.recording import Flow, Usage

SATURATED = 0.8
"""The share of a rate from which little more can be had."""


class Roofline(NamedTuple):
    cycles: float
    memory: str
    moved_bytes: float
    needed_bytes: int
    """Each byte that is read and each that is written, once. A workspace does not count."""
    memory_rate: float
    macs: float
    matrix_cycles: float
    scope: str

    @classmethod
    def of(cls, program: HostProgram, outcome: Outcome) -> Self:
        launches = outcome.launches or [(program, outcome)]
        operands = outcome.operands or [range(len(program.tensors))]
        needed: dict[tuple[int, bool], int] = {}
        macs = matrix_cycles = 0.0
        layouts = [own.layout(False) for own, _ in launches]
        for (_, each), numbers, layout in zip(launches, operands, layouts, strict=True):
            usage = each.recording.usage if each.recording else Usage()
            flows = [flow for flow in usage.flows if flow.tensor < len(numbers)]
            for flow in flows:
                if flow.tensor not in layout.peaks.on_chip and (number := numbers[flow.tensor]) is not None:
                    needed[number, flow.writes] = max(needed.get((number, flow.writes), 0), flow.distinct)
            times = repeats(flows)
            macs += usage.macs / times
            matrix_cycles += usage.matrix_cycles / times / layout.peaks.cores
        moved, peaks = sum(_memory_bytes(each) for _, each in launches), layouts[0].peaks
        cycles, rate = max(outcome.stats["model_cycles"], 1), peaks.memory_rate
        scope = " of all launches" * (len(launches) > 1)
        return cls(cycles, peaks.memory, moved, sum(needed.values()), rate, macs, matrix_cycles, scope)

    @property
    def memory_cycles(self) -> float:
        return self.needed_bytes / self.memory_rate

    @property
    def limit(self) -> float:
        return max(self.memory_cycles, self.matrix_cycles)

    @property
    def load(self) -> float:
        """The share of the time that the memory is busy."""
        return self.moved_bytes / self.memory_rate / self.cycles

    def lines(self) -> Iterator[str]:
        if not self.limit:
            return
        bounds = [(self.memory_cycles, f"move {self.needed_bytes:,} bytes of {self.memory}")]
        bounds += [(self.matrix_cycles, f"do {self.macs:,.0f} multiply-adds")] * bool(self.macs)
        needs = ", and ".join(
            f"{cycles:,.0f} cycles to {what}" for cycles, what in sorted(bounds, reverse=True)
        )
        share = self.limit / self.cycles
        yield f"Roofline{self.scope}: {share:.{int(share < 0.095)}%} reached. The chip needs {needs}."
        if self.load >= SATURATED:
            times = self.moved_bytes / max(self.needed_bytes, 1)
            excess = f"it moves {times:.1f} times the bytes that are needed"
            fewer = "only fewer bytes would help, from a narrower type or from fusing kernels"
            verdict = excess if times >= 1.15 else fewer
            yield f"{self.memory} is saturated, at {self.load:.0%} of its rate: {verdict}."


def _memory_bytes(outcome: Outcome) -> float:
    """What the memory has moved, and no cache."""
    return outcome.stats.get("l2_miss_bytes", outcome.stats["dram_bytes"])


def repeats(flows: Sequence[Flow]) -> float:
    """How many times the results are made, on average. One core that writes again may have new values."""
    read = {flow.tensor for flow in flows if not flow.writes}
    results = [flow for flow in flows if flow.tensor not in read]
    made = sum(flow.moved if flow.own > flow.distinct else flow.distinct for flow in results)
    return made / sum(flow.distinct for flow in results) if results else 1
