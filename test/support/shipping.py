"""A tensor program with all that a launcher must handle: launches, a workspace, a constant, an open size,
and tensors of no, one and three axes."""

from pathlib import Path

import numpy as np

import ttl_compiler as ttl

CENTRE = Path(__file__).with_name("centre.mlir")
WEIGHTS = np.array([1, -2, 0.5, 4, 3], np.float32)


def centre_inputs(size):
    noise = np.random.default_rng(size)
    return [noise.normal(size=shape).astype(np.float32) for shape in ((size, 3, 5), (5,))]


def centre(x, bias):
    total = (x * WEIGHTS).sum(dtype=np.float64)
    return x + bias - total, total


def compiled_centre(target, **options):
    return ttl.compile(ttl.load(CENTRE), target, **options)
