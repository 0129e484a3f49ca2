"""Builds the C++ of a compiled folder against a host model of its kernel API, and runs it."""

from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

from ttl_compiler.arrays import Array
from ttl_compiler.host.manifest import Manifest
from ttl_compiler.host.program import Outcome, Program
from ttl_compiler.host.recording import Profiling

__all__ = ["Outcome", "Profiling", "Program", "load", "run"]


def load(folder: Path) -> Program:
    """The program in a compiled folder. Raises InputError if its program.json is damaged."""
    manifest = Manifest.read(folder)
    target = manifest["target"].choice("ttmetal", "ascendc")
    return import_module(f"{__name__}.{target}").load(manifest)


def run(program: Program, arrays: Sequence[Array], profiling: Profiling | None = None) -> Outcome:
    """Run on one checked and rounded array per tensor. Raises RunError if a kernel breaks a rule."""
    return program.run(arrays, profiling)
