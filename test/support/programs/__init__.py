"""Random valid programs, whose results come from NumPy and not from the interpreter."""

import random
from unittest import mock

import pytest

import ttl_compiler as ttl
from support.programs.formulas import formulas
from support.programs.held import held_blocks
from support.programs.in_place import in_place
from support.programs.neighbours import neighbours
from support.programs.pipes import pipes
from support.programs.products import products
from support.programs.tensors import tensors
from support.programs.threads import threads

FAMILIES = {
    "held": held_blocks,
    "formulas": formulas,
    "in_place": in_place,
    "threads": threads,
    "pipes": pipes,
    "neighbours": neighbours,
    "products": products,
    "tensors": tensors,
}


def sample(family, seed):
    return FAMILIES[family](random.Random(seed))


def failures(sample, targets=("interp", "ttmetal", "ascendc"), levels=(0, 1)):
    """What goes wrong, by target and level: a refusal, a warning, a broken rule or a wrong value."""
    try:
        module, found = sample.module(), {}
    except AssertionError as problem:
        return {"reading": problem}
    for target in filter(sample.targets.__contains__, targets):
        for level in levels[:1] if target == "interp" else levels:
            try:
                if sample.hangs:
                    _check_hang(module, target, level)
                    continue
                with ttl.collect_diagnostics() as messages:
                    kernel = module if target == "interp" else ttl.compile(module, target, optimize=level > 0)
                    sample.check(ttl.run(kernel, sample.inputs).outputs)
                assert not (warnings := [str(m) for m in messages if m.severity == "warning"]), warnings[0]
            except (Exception, pytest.fail.Exception) as problem:
                found[target if target == "interp" else f"{target} -O{level}"] = problem
    return found


def _check_hang(module, target, level):
    """The verifier refuses it, and without the verifier the model finds the same."""
    with ttl.collect_diagnostics():
        if target != "interp":
            with pytest.raises(ttl.CompileError, match="deadlock"):
                ttl.compile(module, target, optimize=level > 0)
            with (
                mock.patch("ttl_compiler.analysis.protocol.checks._check_cores"),
                mock.patch("ttl_compiler.analysis.protocol.Protocol.deadlock", return_value=None),
            ):
                module = ttl.compile(module, target, optimize=False)
        with pytest.raises(ttl.RunError, match="deadlock"):
            ttl.run(module)
