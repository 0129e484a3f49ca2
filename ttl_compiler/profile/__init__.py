"""Turns the profiler's records into a report, a trace and a picture."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from ttl_compiler.host.program import HostProgram, Outcome
from ttl_compiler.profile import bottleneck, report, timeline, trace
from ttl_compiler.profile.advice import Adviser, read_outline
from ttl_compiler.profile.roofline import Roofline
from ttl_compiler.profile.run import Run

__all__ = ["Profile", "profile_of"]


@dataclass(frozen=True)
class Profile:
    """Where the time of one run went."""

    _run: Run = field(repr=False)
    _launches: Sequence[tuple[str, int]] = field(default=(), repr=False)
    _roofline: Roofline | None = field(default=None, repr=False)
    _adviser: Adviser | None = field(default=None, repr=False)

    @property
    def bottleneck(self) -> str:
        """What most of the time went to, such as `the reader's transfers` or `compute`."""
        return next((cause.name for cause in bottleneck.causes(self._run)), "nothing")

    def report(self) -> str:
        """What `ttl-run --profile` prints."""
        rows = [f"  {name:<10} {cycles:>12,} cycles\n" for name, cycles in self._launches]
        head = f"{len(rows)} launches, of which the longest is profiled below:\n{''.join(rows)}\n"
        roofline = "\n".join(self._roofline.lines() if self._roofline else ())
        advice = self._adviser.advice() if self._adviser else ()
        tail = "".join(f"\n{part}\n" for part in (roofline, *advice) if part)
        return head * (len(rows) > 1) + report.text(self._run) + tail

    def trace(self) -> str:
        """The JSON that `--trace` writes, for Perfetto."""
        return trace.text(self._run)

    def timeline(self) -> str:
        """The SVG that `--timeline` writes."""
        return timeline.text(self._run)


def profile_of(program: HostProgram, outcome: Outcome, *, is_compiled: bool) -> Profile:
    """Of the longest launch. Reads what it needs of the folder at once. Warns if records were lost."""
    launches = outcome.launches or [(program, outcome)]
    longest, its = max(launches, key=lambda launch: launch[1].stats["model_cycles"])
    assert its.recording is not None
    report.warn_of_losses(its.recording)
    is_whole = not any(report.losses(its.recording))
    run, roofline = Run.of(longest, its.recording), Roofline.of(program, outcome)
    cycles = [(own.folder.name, int(each.stats["model_cycles"])) for own, each in launches]
    if run.wall_clock:
        return Profile(run, cycles)
    # What was compiled and has no outline has blocks that the compiler chose.
    outline = read_outline(program.folder)
    if is_whole and run.cores and not outcome.launches and (outline or not is_compiled):
        return Profile(
            run, cycles, roofline, Adviser(run, its.stats, roofline, len(program.tensors), outline)
        )
    return Profile(run, cycles, roofline)
