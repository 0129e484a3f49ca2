"""A random program, with the results that NumPy gives for it."""

from dataclasses import dataclass, field

import numpy as np

import ttl_compiler as ttl
from support.commands import python_module


@dataclass
class Sample:
    text: str
    inputs: dict
    expected: dict
    bounds: dict = field(default_factory=dict)
    """How far each element may be off. With no bounds a result is exact. An infinite one allows anything."""
    tensors: list = field(default_factory=list)
    """The `--tensor` flags, if the text is Python."""
    targets: tuple = ("interp", "ttmetal", "ascendc")
    hangs: bool = False

    def module(self):
        return python_module(self.text, *self.tensors) if self.tensors else ttl.parse(self.text)

    def check(self, outputs):
        for key, want in self.expected.items():
            got = outputs.get(key, np.zeros_like(want))
            bound = np.broadcast_to(self.bounds.get(key, 0.0), want.shape)
            with np.errstate(invalid="ignore"):
                wrong = np.isfinite(bound) & ~(np.abs(got - want) <= bound)
            if wrong.any():
                at = tuple(np.argwhere(wrong)[0].tolist())
                raise AssertionError(
                    f"{key}: {wrong.sum()} of {wrong.size} are wrong; at {list(at)} it is {got[at]:.9g}, "
                    f"not {want[at]:.9g} within {bound[at]:.2g}"
                )


def key(tensor):
    return f"arg{tensor.index}"


def small_integers(rng, shape):
    return np.random.default_rng(rng.getrandbits(32)).integers(-9, 10, shape).astype(np.float64)
