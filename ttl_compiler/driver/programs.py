"""The folder of a tensor program: a folder for each kernel, and a program.json that lists their launches."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ttl_compiler.arrays import Array
from ttl_compiler.host.build import read_source
from ttl_compiler.host.manifest import Manifest
from ttl_compiler.host.program import HostProgram, Outcome
from ttl_compiler.host.progress import Progress
from ttl_compiler.host.recording import Layout, Profiling
from ttl_compiler.interp.launches import run_launches
from ttl_compiler.ir.launches import Held, Launch, Launches
from ttl_compiler.limits import MAX_OPEN_SIZE, MAX_TENSORS
from ttl_compiler.target import LAUNCH_CYCLES

_MOST_ENTRIES = 64 * MAX_TENSORS
_HEX_BYTES = 48
"""On a line of a constant's file."""


def program_files(
    program: Launches, kernels: Mapping[str, Mapping[str, Any]]
) -> tuple[dict[str, str], dict[str, object]]:
    """The files of its constants, and its fields of program.json. `kernels` has each kernel's fields."""
    files, workspace = dict[str, str](), list[dict[str, object]]()
    for number, (role, spec, data) in enumerate(program.tensors):
        if role in ("workspace", "constant"):
            workspace.append(spec.to_json())
            del workspace[-1]["access"]
        if data is not None:
            workspace[-1]["file"] = name = f"constants/tensor{number}.hex"
            files[name] = data.hex("\n", -_HEX_BYTES) + "\n"
    fields: dict[str, object] = {
        "tensors": [spec.to_json() for spec in program.signature],
        "intermediates": workspace,
    }
    if any(spec.open for spec in program.signature):
        fields["open_size"] = {"most": program.most, "reason": program.reason}
    fields["launches"] = [
        {"kernel": launch.kernel, "arguments": launch.arguments} for launch in program.launches
    ]
    fields["kernels"] = [
        entry | {"file": f"{name}/{entry['file']}"}
        for name, own in kernels.items()
        for entry in own["kernels"]
    ]
    return files, fields


@dataclass(frozen=True)
class TensorProgram(HostProgram):
    program: Launches
    kernels: Mapping[str, HostProgram]

    @staticmethod
    def of(manifest: Manifest, target: str, load: Callable[[Path], HostProgram]) -> TensorProgram:
        signature = manifest.tensors()
        tensors = [Held("result" if spec.access == "write" else "argument", spec) for spec in signature]
        for entry in manifest["intermediates"].items(_MOST_ENTRIES):
            file = entry.get("file")
            tensors.append(Held("constant" if file else "workspace", entry.tensor(), file and _data(file)))
        launches, kernels = list[Launch](), dict[str, HostProgram]()
        for entry in manifest["launches"].items(_MOST_ENTRIES):
            if (name := entry["kernel"].identifier()) not in kernels:
                replace(entry["kernel"], value=f"{name}/program.json").file()
                kernels[name] = replace(load(manifest.folder / name), is_padding_undefined=True)
            given = entry["arguments"].items(MAX_TENSORS)
            numbers = [None if item.value is None else item.integer(0, len(tensors) - 1) for item in given]
            wanted = [spec.dtype if spec.shape else None for spec in kernels[name].tensors]
            if [None if n is None else tensors[n].spec.stored for n in numbers] != wanted or kernels[
                name
            ].target != target:
                entry["arguments"].refuse(f"are not those that {name} takes")
            launches.append(Launch(name, numbers))
        size = manifest.get("open_size")
        limits = (
            (size["most"].integer(0, MAX_OPEN_SIZE), size["reason"].text()) if size else (MAX_OPEN_SIZE, "")
        )
        program = Launches(tensors, launches, *limits)
        if program.problem:
            manifest.refuse(f"is wrong: {program.problem}")
        return TensorProgram(manifest.folder, target, signature, program, kernels, reason=program.reason)

    def run(self, arrays: Sequence[Array], profiling: Profiling | None) -> Outcome:
        outcomes: list[tuple[HostProgram, Outcome]] = []

        def run(name: str, own: Sequence[Array]) -> Mapping[int, Array]:
            progress.text = f"running launch {len(outcomes) + 1} of {len(self.program.launches)}"
            outcome = self.kernels[name].run(own, profiling)
            outcomes.append((self.kernels[name], replace(outcome, written={})))
            return outcome.written

        with Progress("running") as progress:
            written = run_launches(self.program, arrays, run)
        stats = Counter[str](
            {"model_cycles": LAUNCH_CYCLES * max(len(outcomes) - 1, 0), "run_seconds": 0, "dram_bytes": 0}
        )
        for _, outcome in outcomes:
            stats.update(outcome.stats)
        own = {n for n, held in enumerate(self.program.tensors) if held.role != "workspace"}
        operands = [[n if n in own else None for n in launch.arguments] for launch in self.program.launches]
        return Outcome(written, {**stats, "launches": len(outcomes)}, None, outcomes, operands)

    def layout(self, wall_clock: bool) -> Layout:
        raise AssertionError("each of its kernels has its own")


def _data(file: Manifest) -> bytes:
    try:
        return bytes.fromhex(read_source(file.folder / file.file()).decode())
    except ValueError:
        file.refuse("names a file that is not all hex digits")
