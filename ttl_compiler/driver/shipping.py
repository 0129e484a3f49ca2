"""What makes a folder of kernels one that can be shipped: its launchers, its README and its test."""

from __future__ import annotations

import keyword
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path, PurePath
from typing import NamedTuple

from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp

from ttl_compiler.diagnostics import position
from ttl_compiler.driver.folder import EXPECTED_FILE, SOURCE_FILE
from ttl_compiler.driver.readme import arithmetic, readme
from ttl_compiler.driver.tolerance import float_tolerance
from ttl_compiler.ir.launches import Held, Launch, Launches
from ttl_compiler.ir.names import given_name, parameter_names
from ttl_compiler.ir.threads import thread_functions
from ttl_compiler.target import Emitted, Options, Package, find_chip, load_target
from ttl_compiler.targets.cpp.text import Names, identifier
from ttl_compiler.tensors import TensorSpec


class Origin(NamedTuple):
    """What the source says, and lowering loses."""

    name: str
    parameters: Sequence[str]
    """As the front end has given them."""
    hints: Sequence[str]
    """The names of a function's arguments in its text."""
    is_function: bool
    ops: list[str]
    tolerance: float

    @staticmethod
    def of(module: ModuleOp, options: Options) -> Origin:
        functions = (
            [] if thread_functions(module) else [op for op in module.ops if isinstance(op, func.FuncOp)]
        )
        file = PurePath(place.file).stem if (place := position(module)) else ""
        first = functions[0].body.first_block if functions else None
        return Origin(
            given_name(module) or (functions[0].sym_name.data if functions else file),
            parameter_names(module),
            [value.name_hint or "" for value in first.args] if first else [],
            bool(functions),
            arithmetic(module, bool(functions)),
            float_tolerance(module, options.target, options.fast_math),
        )


def package_of(
    origin: Origin, program: Launches | None, kernels: Mapping[str, Emitted], options: Options
) -> Package:
    if program is None:
        specs = [
            TensorSpec(tuple(t["shape"]), t["dtype"], t["access"]) for t in kernels[""].fields["tensors"]
        ]
        tensors = [Held("result" if spec.access == "write" else "argument", spec) for spec in specs]
        program = Launches(tensors, [Launch("", range(len(specs)))])
    given, names, taken = origin.parameters or origin.hints, list[str](), Names(keyword.kwlist)
    results = [number for number, held in enumerate(program.tensors) if held.role == "result"]
    for number, (role, _, _) in enumerate(program.tensors):
        name = identifier(given[number], "arg") if number < len(given) else "arg"
        if role == "result" and origin.is_function and name == "arg":
            name = f"out{results.index(number)}" if results[1:] else "out"
        elif re.fullmatch(r"arg_?\d*", name):
            name = f"{'arg' if role in ('argument', 'result') else role}{number}"
        names.append(taken.fresh(name))
    chips = (kernel.fields["chip"] for kernel in kernels.values())
    chip = (
        next(chips, None) or find_chip(load_target(options.target).chips, options.chip, options.target).name
    )
    name = identifier(re.sub(r"(?<=[a-z])(?=[A-Z])", "_", origin.name), "op")
    name += "_op" * keyword.iskeyword(name)
    return Package(name, names, program, kernels, origin.is_function, chip, options)


def shipped_files(package: Package, origin: Origin, source: str) -> dict[str, str | Callable[[], str]]:
    def expected() -> str:
        from ttl_compiler.driver.expected import expected_text

        return expected_text(package, source, origin.tolerance)

    launchers, usage = load_target(package.options.target).emitter.launchers(package)
    return {
        **launchers,
        SOURCE_FILE: source,
        "README.md": readme(package, origin.ops, usage),
        "test.py": Path(__file__).with_name("selftest.py").read_text(),
        EXPECTED_FILE: expected,
    }
