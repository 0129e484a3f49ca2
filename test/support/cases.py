"""The kernels of test/cases. NAME.mlir is the input, and NAME.py says what it must give.

Where there is no NAME.mlir, the input is the `kernel` in NAME.py.

TENSORS     the shape and type of each argument, by name; those whose names start with `out` are results
reference   the results from the other tensors, in float64: one array for `out`, or a dict
RANGE       the bounds of the inputs, (-2, 2) by default; RANGES has them by name
fill        optional: edits the inputs before they are rounded
LENGTHS     the values to try for a size that is None
TOLERANCE   relative to each element plus the root mean square of all; the default depends on the type
TARGETS     optional: the only targets that it is for
ERROR       in place of a reference: what the refusal must match
"""

import runpy
import sys
from dataclasses import dataclass
from functools import cached_property
from unittest import mock

import numpy as np

import ttl_compiler as ttl
from support.commands import output, tensor_flags
from support.running import CASES, assert_close
from ttl_compiler import lang
from ttl_compiler.lang import _ttnn

_TOLERANCES = {"bf16": 2e-2, "f16": 4e-3, "f32": 1e-4, "bfp8": 6e-2}
_ARRAYS = {
    "f16": "float16",
    "f32": "float32",
    "i32": "int32",
    "u32": "uint32",
    "u16": "uint16",
    "u8": "uint8",
}


def rounded(values, dtype):
    """The nearest values of `dtype`, ties to even. bf16 and block floats come as float32."""
    if dtype in _ARRAYS:
        return np.asarray(values).astype(_ARRAYS[dtype])
    if bits := {"bfp8": 7, "bfp4": 3}.get(dtype):
        groups = np.reshape(values, (-1, 16))
        step = 2.0 ** (np.floor(np.log2(np.abs(groups).max(1, keepdims=True) + 1e-300)) + 1 - bits)
        return (
            (np.rint(groups / step).clip(1 - 2**bits, 2**bits - 1) * step)
            .astype(np.float32)
            .reshape(values.shape)
        )
    bits = np.array(values, np.float32).view(np.uint32)
    return ((bits + 0x7FFF + (bits >> 16 & 1)) & 0xFFFF0000).astype(np.uint32).view(np.float32)


@dataclass
class Case:
    name: str

    @property
    def path(self):
        found = CASES / f"{self.name}.mlir"
        return found if found.exists() else found.with_suffix(".py")

    @property
    def arguments(self):
        """For a command."""
        specs = self.facts["TENSORS"].values() if self.path.suffix == ".py" else ()
        flags = tensor_flags("x".join((*map(str, shape), dtype)) for shape, dtype, *_ in specs)
        return [self.path, *flags, *["--kernel=kernel"] * bool(flags)]

    def module(self):
        if self.path.suffix == ".mlir":
            return ttl.load(self.path)
        return ttl.parse(output("ttl-opt", *self.arguments, "--mlir-print-debuginfo"))

    @cached_property
    def facts(self):
        with mock.patch.dict(sys.modules, ttl=lang, ttnn=_ttnn):
            return runpy.run_path(str(self.path.with_suffix(".py")))

    def is_for(self, target):
        return target in self.facts.get("TARGETS", [target])

    def runs(self):
        """For each length: the inputs and the expected results, by key (`arg0`, `arg1`, ...)."""
        facts, rng = self.facts, np.random.default_rng(0)
        keys = {name: f"arg{index}" for index, name in enumerate(facts["TENSORS"])}
        given = {name: spec for name, spec in facts["TENSORS"].items() if not name.startswith("out")}
        for length in facts.get("LENGTHS", [None]):
            ranges = dict.fromkeys(given, facts.get("RANGE", (-2, 2))) | facts.get("RANGES", {})
            arrays = {
                name: rng.uniform(*ranges[name], [size or length for size in shape])
                for name, (shape, _) in given.items()
            }
            if "fill" in facts:
                facts["fill"](arrays)
            arrays = {name: rounded(arrays[name], dtype) for name, (_, dtype) in given.items()}
            want = facts["reference"](**{name: array.astype(np.float64) for name, array in arrays.items()})
            want = want if isinstance(want, dict) else {"out": want}
            yield (
                {keys[n]: array for n, array in arrays.items()},
                {keys[n]: array for n, array in want.items()},
            )

    def check(self, run):
        """`run` takes the inputs and gives the outputs."""
        types = {f"arg{index}": dtype for index, (_, dtype) in enumerate(self.facts["TENSORS"].values())}
        for inputs, expected in self.runs():
            outputs = run(inputs)
            for key, want in expected.items():
                tolerance = self.facts.get("TOLERANCE", _TOLERANCES.get(types[key], 0))
                assert_close({key: outputs[key]}, {key: want}, tolerance)


ALL = [Case(path.relative_to(CASES).with_suffix("").as_posix()) for path in sorted(CASES.rglob("*.py"))]
VALID = [case for case in ALL if "reference" in case.facts and "ERROR" not in case.facts]
