"""Turns the profiler's records into a report, a trace and a picture."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from ttl_compiler.host.program import HostProgram
from ttl_compiler.host.recording import Recording
from ttl_compiler.profile import bottleneck, report, timeline, trace
from ttl_compiler.profile.run import Run

__all__ = ["Profile", "profile_of"]


@dataclass(frozen=True)
class Profile:
    """Where the time of one run went."""

    _run: Run = field(repr=False)
    _launches: Sequence[tuple[str, int]] = field(default=(), repr=False)

    @property
    def bottleneck(self) -> str:
        """What most of the time went to, such as `the reader's transfers` or `compute`."""
        return next((cause.name for cause in bottleneck.causes(self._run)), "nothing")

    def report(self) -> str:
        """What `ttl-run --profile` prints."""
        rows = [f"  {name:<10} {cycles:>12,} cycles\n" for name, cycles in self._launches]
        head = f"{len(rows)} launches, of which the longest is profiled below:\n{''.join(rows)}\n"
        return head * (len(rows) > 1) + report.text(self._run)

    def trace(self) -> str:
        """The JSON that `--trace` writes, for Perfetto."""
        return trace.text(self._run)

    def timeline(self) -> str:
        """The SVG that `--timeline` writes."""
        return timeline.text(self._run)


def profile_of(
    program: HostProgram, recording: Recording, launches: Sequence[tuple[str, int]] = ()
) -> Profile:
    """Reads what it needs of the program's folder at once. Warns if records were lost."""
    report.warn_of_losses(recording)
    return Profile(Run.of(program, recording), launches)
