"""Runs a kernel's source in Python itself, on NumPy blocks: each core in turn, and its threads in order.

Buffers have no bound, so data must flow from each thread to a later one.
"""

import itertools
import sys
from collections import deque
from types import SimpleNamespace
from unittest import mock

import numpy as np


class Block(np.ndarray):
    def store(self, value):
        self[...] = value

    def __enter__(self):
        return self

    def __exit__(self, *_):
        pass

    push = pop = __exit__

    def __iadd__(self, other):
        return self + other

    def __isub__(self, other):
        return self - other


class Buffer:
    def __init__(self, tensor, shape, block_count=2):
        self.shape, self.blocks = shape, deque()
        self.wait = self.blocks.popleft

    def reserve(self):
        self.blocks.append(fill(np.nan, self.shape))
        return self.blocks[-1]


class Tensor:
    def __init__(self, array):
        self.array, self.shape = array, array.shape

    def __getitem__(self, key):
        spans = [(part.start, part.stop) if isinstance(part, slice) else (part, part + 1) for part in key]
        assert all(0 <= a < b <= size // 32 for (a, b), size in zip(spans, self.shape, strict=True))
        return self.array[tuple(slice(32 * start, 32 * stop) for start, stop in spans)]


def fill(value, shape):
    return np.full([32 * size for size in shape], value, np.float64).view(Block)


def copy(source, target):
    target[...] = source
    return SimpleNamespace(wait=lambda: None)


def run(source, arrays):
    """Calls the source's `kernel`, which writes to the arrays."""
    threads = []
    ttl = SimpleNamespace(
        operation=lambda grid: lambda body: (grid, body),
        compute=lambda: threads.append,
        datamovement=lambda: threads.append,
        make_dataflow_buffer_like=Buffer,
        copy=copy,
        math=SimpleNamespace(max=np.maximum, min=np.minimum, clamp=np.clip, relu=lambda x: np.maximum(x, 0)),
        block=SimpleNamespace(fill=fill),
    )
    names = {}
    with mock.patch.dict(sys.modules, ttl=ttl):
        exec(source, names)
    grid, body = names["kernel"]
    for core in itertools.product(*map(range, grid)):
        ttl.node = lambda dims, core=core: core
        threads.clear()
        body(*map(Tensor, arrays))
        for thread in threads:
            thread()
