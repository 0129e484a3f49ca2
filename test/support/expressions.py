"""A hypothesis strategy for kernels that compute random expression graphs.

    @given(expressions())
    def test_agrees_with_the_interpreter(case):
        check(case.text, "ttmetal", case.inputs, case.tolerance)

Graphs have every family of op, both types, shared and carried values, branches and accumulating stores.
A graph is kept only if rounding its intermediates either way moves no result by half the tolerance.
"""

import itertools
import math
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from unittest import mock

import numpy as np
from hypothesis import assume
from hypothesis import strategies as st

import ttl_compiler
from support.builder import Kernel
from support.running import assert_close
from ttl_compiler.dialects import ttl
from ttl_compiler.interp import arithmetic

FAMILIES = (
    *("unary", "binary", "step", "scale", "typecast", "transpose", "matmul", "reduce", "broadcast"),
    *("loop", "branch", "accumulate"),
)

_ANYWHERE = "abs neg square erf sin cos atan tanh relu sigmoid silu gelu hardsigmoid softsign"
_POSITIVE = "recip sqrt rsqrt log"
_SMALL = "exp exp2 expm1 tan asin acos"
_STEPS = "floor ceil trunc frac sign signbit"
_COMPARISONS = "eq ne gt lt ge le"
_STRUCTURED = ttl.MatmulOp | ttl.ReduceOp | ttl.BroadcastOp


@dataclass(frozen=True)
class Case:
    text: str
    inputs: dict = field(repr=False)
    tolerance: float

    def __repr__(self):
        return f"Case(tolerance={self.tolerance}):\n{self.text}"


@st.composite
def expressions(draw, families=FAMILIES, dtypes=("bf16", "f32"), max_steps=8, max_tiles=4, max_inputs=4):
    """Cases of up to `max_steps` steps from `families`, on blocks of up to `max_tiles` tiles."""
    dtypes = draw(st.sampled_from([dtypes, *((dtype,) for dtype in dtypes)]))
    graph = _Graph(draw, families, dtypes, max_tiles, max_inputs)
    with graph.loop(draw(st.integers(1, 3))):
        graph.input(graph.pick(graph.shapes), graph.pick(dtypes))
        graph.steps(draw(st.integers(1, max_steps)))
        for value in dict.fromkeys([graph.pool[-1], *graph.unused()[-2:]]):
            graph.output(value)
    text = graph.kernel.text()
    is_structured = any(name in text for name in ("ttl.matmul", "ttl.reduce", "ttl.block.broadcast"))
    tolerance = 6e-2 if "bf16" in text else 1e-2 if is_structured else 1e-4
    module = ttl_compiler.parse(text)
    exact = ttl_compiler.run(module)
    assume(all(np.isfinite(values).all() for values in exact.outputs.values()))
    assume(all(_is_stable(module, exact, tolerance / 2, seed) for seed in range(3)))
    return Case(text, exact.inputs, tolerance)


class _Graph:
    """Writes the compute thread. The other two get the same loops and branches, so nothing can deadlock."""

    def __init__(self, draw, families, dtypes, max_tiles, max_inputs):
        self.draw, self.families, self.dtypes, self.inputs_left = draw, families, dtypes, max_inputs
        matrices = itertools.product(range(1, max_tiles + 1), repeat=2)
        self.shapes = [shape for shape in (*matrices, (2, 1, 1), (2, 1, 2)) if math.prod(shape) <= max_tiles]
        self.kernel = Kernel()
        self.c = self.kernel.compute
        self.threads = (self.kernel.reader, self.c, self.kernel.writer)
        self.pool, self.exact, self.used = [], set(), set()
        self.loops = []
        """For each enclosing loop, its trip count and its index in each thread."""

    def pick(self, choices):
        return self.draw(st.sampled_from(choices.split() if isinstance(choices, str) else choices))

    def add(self, value):
        self.pool.append(value)
        return value

    def unused(self):
        return [value for value in self.pool if value not in self.used and value not in self.exact]

    def steps(self, count):
        for _ in range(count):
            nests = len(self.loops) < 3
            flat = [name for name in self.families if nests or name not in ("loop", "branch", "accumulate")]
            getattr(self, f"step_{self.pick(flat)}")(self.any())

    # Operands.

    def any(self, among=None):
        """A value in scope; the newest are the likeliest, so that chains form."""
        among = among or self.pool
        value = among[-1 - min(self.draw(st.integers(0, len(among) - 1)) for _ in range(2))]
        self.used.add(value)
        return value

    def operand(self, shape, dtype, exact=False):
        """A value of this type. An exact one is the same however the target rounds."""
        found = [v for v in self.pool if v.shape == shape and (not exact or v in self.exact)]
        found = [v for v in found if v.dtype == dtype or (not exact and "typecast" in self.families)]
        if self.inputs_left and (not found or self.draw(st.booleans())):
            return self.input(shape, dtype)
        if not found or self.draw(st.integers(0, 7)) == 7:
            return self.c.fill(self.pick([1.0, -0.75, 0.0, 1.5]), shape, dtype)
        value = self.any(found)
        return value if value.dtype == dtype else self.c.typecast(value, dtype)

    def like(self, value, exact=False):
        return self.operand(value.shape, value.dtype, exact)

    def positive(self, value):
        return self.c.binary("add", self.c.unary("abs", value), self.c.fill(0.5, value.shape, value.dtype))

    def matrix(self, value):
        return value if len(value.shape) == 2 else self.operand(value.shape[-2:], value.dtype)

    # Moving blocks.

    def place(self, thread, buffer):
        """A new tensor with a block for each iteration, and where this iteration's block starts."""
        number = 0
        for trips, indices in self.loops:
            number = thread.arith("addi", thread.arith("muli", number, trips), indices[thread])
        tensor = self.kernel.row_of(buffer, math.prod(trips for trips, _ in self.loops))
        return tensor, self.kernel.starts(thread, buffer, number)

    def input(self, shape, dtype):
        self.inputs_left -= 1
        buffer, reader = self.kernel.buffer(shape, dtype), self.kernel.reader
        reader.read(*self.place(reader, buffer), reader.reserve(buffer))
        self.exact.add(block := self.c.wait(buffer))
        return self.add(block)

    def output(self, value):
        with self.reserved(value) as block:
            self.c.store(value, block)

    @contextmanager
    def reserved(self, like):
        buffer, writer = self.kernel.buffer(like.shape, like.dtype), self.kernel.writer
        yield self.c.reserve(buffer)
        writer.write(writer.wait(buffer), *self.place(writer, buffer))

    # Control flow.

    @contextmanager
    def scope(self):
        outer = len(self.pool)
        yield
        del self.pool[outer:]

    @contextmanager
    def loop(self, trips, carry=()):
        with ExitStack() as stack, self.scope():
            loops = {
                t: stack.enter_context(t.loop(trips, carry if t is self.c else ())) for t in self.threads
            }
            self.loops.append((trips, {thread: loop.index for thread, loop in loops.items()}))
            yield loops[self.c]
            self.loops.pop()

    def branch(self, arm):
        """Calls `arm` in both sides of a branch on a loop's index, and gives what it yields."""
        indices, predicate = self.pick(self.loops)[1], self.pick("eq ne")
        with ExitStack() as stack:
            branches = {
                t: stack.enter_context(t.branch(t.compare(predicate, indices[t], 0))) for t in self.threads
            }
            for is_first in True, False:
                with self.scope():
                    branches[self.c].yields = arm()
                for thread in self.threads if is_first else ():
                    thread.otherwise(branches[thread])
        return branches[self.c].results

    # The families. Each step starts from `x`.

    def step_unary(self, x):
        kind = self.pick(f"{_ANYWHERE} {_POSITIVE} {_SMALL}")
        if kind in _POSITIVE.split():
            x = self.positive(x)
        elif kind in _SMALL.split():
            x = self.c.scale(self.c.unary("tanh", x), 0.75)
        self.add(self.c.unary(kind, x))

    def step_binary(self, x):
        kind, y = self.pick("add sub mul max min div"), self.like(x)
        x, y = (y, x) if self.draw(st.booleans()) else (x, y)
        self.add(self.c.binary(kind, x, self.positive(y) if kind == "div" else y))

    def step_step(self, x):
        """Ops that jump take only exact values."""
        kind, exact = self.pick(f"{_STEPS} {_COMPARISONS}"), self.like(x, exact=True)
        if kind in _STEPS.split():
            self.add(self.c.unary(kind, exact))
            return
        mask = self.c.binary(kind, exact, self.like(x, exact=True))
        self.add(self.c.select(mask, x, self.like(x)) if self.draw(st.booleans()) else mask)

    def step_scale(self, x):
        self.add(self.c.scale(x, self.pick([0.5, -1.25, 0.3])))

    def step_typecast(self, x):
        self.add(self.c.typecast(x, self.pick(self.dtypes)))

    def step_transpose(self, x):
        self.add(self.c.transpose(self.matrix(x)))

    def step_matmul(self, x):
        x, transposed = self.matrix(x), self.draw(st.booleans())
        rows, inner = x.shape
        columns = self.pick([n for n in (1, 2, 3) if {(inner, n), (rows, n)} <= set(self.shapes)])
        y = self.operand((columns, inner) if transposed else (inner, columns), x.dtype)
        product = self.c.matmul(x, y, transposed)
        self.add(self.c.scale(product, 0.125) if self.draw(st.booleans()) else product)

    def step_reduce(self, x):
        x, axes = self.matrix(x), self.pick([(1,), (0,), (0, 1), (-1,), (-2,)])
        ending = self.pick("broadcast inverted bare")
        reduced = self.c.reduce(self.pick("max sum"), self.positive(x) if ending == "inverted" else x, axes)
        if ending == "inverted":
            # The rest of the tile becomes infinite, and the broadcast must leave it behind.
            reduced = self.c.unary("rsqrt", reduced)
        self.add(reduced if ending == "bare" else self.c.broadcast(reduced, axes, x.shape))

    def step_broadcast(self, x):
        rank = len(x.shape)
        axes = sorted(self.draw(st.sets(st.integers(0, rank - 1), min_size=1)))
        source = self.operand(tuple(1 if axis in axes else n for axis, n in enumerate(x.shape)), x.dtype)
        self.add(self.c.binary(self.pick("add sub mul"), x, self.c.broadcast(source, axes, x.shape)))

    def step_loop(self, x):
        carry = [x, *(self.any() for _ in range(self.draw(st.integers(0, 2))))]
        with self.loop(self.pick([2, 3, 1, 0]), carry) as loop:
            self.pool += loop.carried
            self.steps(self.draw(st.integers(0, 2)))
            loop.yields = [
                self.c.binary(self.pick("add max sub"), old, self.like(old))
                if self.draw(st.booleans())
                else self.like(old)
                for old in loop.carried
            ]
        self.pool += loop.results

    def step_branch(self, x):
        def arm():
            self.steps(self.draw(st.integers(0, 2)))
            return [self.like(x)]

        self.pool += self.branch(arm)

    def step_accumulate(self, x):
        def add_to(block):
            self.steps(self.draw(st.integers(0, 1)))
            self.c.store(self.like(x), block, accumulate=True)
            return []

        with self.reserved(x) as block:
            if self.draw(st.booleans()):
                self.c.store(x, block)
            with self.loop(self.pick([2, 3, 1])):
                self.branch(lambda: add_to(block)) if self.draw(st.booleans()) else add_to(block)


def _is_stable(module, exact, tolerance, seed):
    """Runs again with each op's result kept, rounded down or rounded up, as a target may."""
    choices, compute = np.random.default_rng(seed), arithmetic.compute

    def narrowed(values, bits):
        dropped = np.uint32((1 << 23 - bits) - 1)
        pattern = np.ascontiguousarray(values).view(np.uint32)
        return [values, *(((pattern + up) & ~dropped).view(np.float32) for up in (0, dropped))][
            choices.integers(3)
        ]

    def perturbed(op, operands):
        if isinstance(op, _STRUCTURED):
            operands = [narrowed(values, 10) for values in operands]
        return narrowed(compute(op, operands), 7 if ttl.dtype_of(op.result) == "bf16" else 20)

    with mock.patch.object(arithmetic, "compute", perturbed):
        outputs = ttl_compiler.run(module, exact.inputs).outputs
    try:
        assert_close(outputs, exact.outputs, tolerance)
    except AssertionError:
        return False
    return True
