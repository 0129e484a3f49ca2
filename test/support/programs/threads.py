"""Threads in random Python. Every value is a small integer, so each target must give it exactly."""

import textwrap

import numpy as np

from support import plain_python
from support.programs.sample import Sample, small_integers

KERNEL = """\
import ttl

TABLE = (3, -1, 4, 1, -5)

{helpers}

def units(x, y):
    for unit in {units}:
        if {guard}:
            yield unit


@ttl.operation(grid=(3, 2))
def kernel(source, out):
    given = ttl.make_dataflow_buffer_like(source, shape=(1, 1), block_count=3)
    made = ttl.make_dataflow_buffer_like(out, shape=(1, 1))

    @ttl.datamovement()
    def reader():
        x, y = ttl.node(dims=2)
        i, j, k = x, y, 1
        for u in units(x, y):
{reader}
            ttl.copy(source[0, (i + j + k) % 8], given.reserve()).wait()

    @ttl.compute()
    def compute():
        x, y = ttl.node(dims=2)
        i, j, k = y, 2, x
        p = q = ttl.block.fill(1.0, shape=(1, 1))
        for u in units(x, y):
            with given.wait() as a:
{compute}
                made.reserve().store(p - q + a + (i + 3 * j + 5 * k) % 17)

    @ttl.datamovement()
    def writer():
        x, y = ttl.node(dims=2)
        for place, _ in enumerate(units(x, y)):
            ttl.copy(made.wait(), out[2 * x + y, place]).wait()
"""
UNITS = ["range(3)", "range(x + 2)", "range(4, y, -1)", "range(-2, x, 2)", "(2, -1)", "reversed(range(y, 3))"]


def indented(lines, levels=1):
    return textwrap.indent("\n".join(lines), "    " * levels)


class Writer:
    """Forms are format strings: `{n}` is a new integer, `{c}` a condition and `{b}` a block."""

    def __init__(self, rng, integers, blocks=(), helpers=0):
        self.rng, self.integers, self.blocks, self.helpers = rng, list(integers), blocks, helpers

    def filled(self, forms, depth):
        parts = {"n": self.integer, "c": self.condition, "b": self.block, "r": self.iterable}
        first, *rest = self.rng.choice(forms).split("{")
        return first + "".join(parts[part[0]](depth - 1) + part[2:] for part in rest)

    def integer(self, depth):
        if depth <= 0 or self.rng.random() < 0.2:
            return self.rng.choice([*self.integers, *self.integers, f"({self.rng.randint(-7, 7)})", "2"])
        forms = [f"({{n}} {symbol} {{n}})" for symbol in "+-*&|^+-"]
        forms += [f"({{n}} {symbol} {by})" for symbol in ("//", "%") for by in ("3", "-4", "({n} or 5)")]
        forms += ["min({n}, {n})", "max({n}, {n}, {n})", "abs({n})", "(-{n})", "(~{n})", "({n} >> 1)"]
        forms += ["({n} << {n} % 3)", "({n} ** 2)", "divmod({n}, -3)[{n} % 2]", "TABLE[{n} % 5 - 2]"]
        forms += ["({n} if {c} else {n})", "({n} and {n})", "({n} or {n})", "int({c})", "({c} + {n})"]
        forms += ["sum(t * {n} for t in {r})", "len({r})", "[t + {n} for t in TABLE][{n} % 5]"]
        return self.filled(forms + [f"helper{n}({{n}}, n={{n}})" for n in range(self.helpers)] * 2, depth)

    def condition(self, depth):
        forms = [f"({{n}} {symbol} {{n}})" for symbol in ("<", "<=", "==", "!=", ">", ">=")]
        if depth > 0:
            forms += ["({n} <= {n} < {n})", "({n} in TABLE)", "({n} not in {r})", "(not {n})"]
            forms += ["({c} and {c})", "({c} or {c})", "any(t == {n} for t in {r})", "((x, y) == ({n}, 1))"]
        return self.filled(forms, depth)

    def iterable(self, depth):
        forms = ["range(3)", "range({n} % 4)", "range({n} % 5, -1, -2)", "range(-2, {n} % 3)", "({n}, {n})"]
        return self.filled([*forms, "range(2, 7, 1 + {n} % 2)", "TABLE[1:3]"], min(depth, 1))

    def block(self, depth):
        if depth <= 0:
            return self.rng.choice(self.blocks)
        forms = ["({b} + {b})", "({b} - {b})", "(-{b})", "abs({b})", "({b} * 2)", "(3 - {b})"]
        forms += ["({b} + {n} % 9)", "ttl.math.max({b}, {b})", "({b} if {c} else {b})", "ttl.math.relu({b})"]
        return self.filled([*forms, "({b}, {b})[{n} % 2]", "sum(({b} for _ in {r}), {b})"], depth)

    def statements(self, depth, exits=()):
        return [line for _ in range(self.rng.randint(1, 3)) for line in self.statement(depth, exits)]

    def statement(self, depth, exits):
        rng = self.rng
        kind = rng.choice(
            ["simple"] * 3 + ["if", "for", "for", "while"] * (depth > 0) + ["exit"] * bool(exits)
        )
        if kind == "simple":
            first, second = rng.sample("ijk", 2)
            forms = [f"{first} = {{n}} % 23 - 11", f"{first} = {second}", f"{first} = max(-9, min({{n}}, 9))"]
            forms += [f"{first}, {second} = {second}, {{n}} % 7", f"{first} += {{n}} % 3; {first} %= 19"]
            if self.blocks:
                first, second = rng.sample("pq", 2)
                forms += [f"{first} = ttl.math.clamp({{b}}, -99, 99)"] * 3
                forms += ["p, q = q, p", f"{first} = +a", f"{first} = {second}", f"{first} -= a"]
            return [self.filled(forms, 3)]
        if kind == "exit":
            return [f"if {self.condition(2)}:", "    " + self.filled(exits, 2)]
        if kind == "if":
            heads = [f"if {self.condition(2)}:", f"elif {self.condition(1)}:", "else:"]
            heads = rng.choice([heads, heads[:1], heads[::2]])
            return [part for head in heads for part in (head, indented(self.statements(depth - 1, exits)))]
        name = f"v{depth}"
        if kind == "while":
            head = [
                f"{name} = {self.integer(1)} % 6",
                f"while {name} > 0:",
                f"    {name} -= {rng.randint(1, 2)}",
            ]
        else:
            forms = [f"for {name} in {{r}}:", f"for {name}, _ in enumerate({{r}}, {{n}} % 3):"]
            head = [self.filled([*forms, f"for _, {name} in zip({{r}}, {{r}}):"], 2)]
        self.integers.append(name)
        body = self.statements(depth - 1, [*exits, "break", "continue"])
        self.integers.pop()
        ending = ["else:", indented(self.statements(0))] if rng.random() < 0.15 else []
        return [*head, indented(body), *ending]


def helper(rng, number):
    writer = Writer(rng, "ijkxy", helpers=number)
    body = ["i, j, k, x, y = m % 11, n % 5, 0, 1, m % 2", *writer.statements(1, ["return {n} % 13"])]
    return f"def helper{number}(m, n=0):\n{indented([*body, f'return {writer.integer(1)} % 13'])}\n"


def threads(rng):
    helpers = rng.randint(0, 2)
    source = KERNEL.format(
        helpers="\n".join(helper(rng, number) for number in range(helpers)),
        units=rng.choice(UNITS),
        guard=rng.choice(["True", "(unit + x) % 3", "unit != y"]),
        reader=indented(Writer(rng, "ijkxyu", helpers=helpers).statements(2), 3),
        compute=indented(Writer(rng, "ijkxyu", "pqa", helpers).statements(2), 4),
    )
    given, out = small_integers(rng, (32, 256)), np.zeros((192, 128))
    plain_python.run(source, [given, out])
    return Sample(source, {"arg0": given}, {"arg1": out}, tensors=["32x256xf32", "192x128xf32"])
