"""Scalar ops and control flow with several results, on all three engines, against plain Python."""

import operator

import numpy as np
import pytest

import ttl_compiler as ttl
from support.builder import Kernel

ENGINES = ["interp", "ttmetal", "ascendc"]
INDICES = range(-3, 4)
INTEGER_OPS = {
    "addi": operator.add,
    "subi": operator.sub,
    "muli": operator.mul,
    "divsi": lambda a, b: int(a / b),
    "remsi": lambda a, b: a - b * int(a / b),
    "floordivsi": operator.floordiv,
    "ceildivsi": lambda a, b: -(-a // b),
    "minsi": min,
    "maxsi": max,
    "andi": operator.and_,
    "ori": operator.or_,
    "xori": operator.xor,
    "shli": operator.lshift,
    "shrsi": operator.rshift,
}
UNARY_OPS = {"unary_minus": operator.neg, "unary_plus": operator.pos, "bitwise_not": operator.invert}
ORDERS = ["lt", "le", "gt", "ge"]


def run(kernel, engine, inputs):
    module = ttl.parse(kernel.text())
    with ttl.collect_diagnostics() as messages:
        outputs = ttl.run(module if engine == "interp" else ttl.compile(module, engine), inputs).outputs
    assert not [message for message in messages if message.severity == "warning"]
    return list(outputs.values())


def numbered(values):
    """A row of tiles, each full of one number."""
    return np.tile(np.repeat(np.array(values, np.float32), 32), (32, 1))


def integer_rows(t, i, type):
    """(value, meaning) for each op, applied to the loop counter `i` as a `type`."""
    two = t.op(f"arith.constant 2 : {type}", type)
    rows = [(t.arith(name, i, two), lambda n, f=f: f(n, 2)) for name, f in INTEGER_OPS.items()]
    negated = t.op(f"emitc.unary_minus {two} : ({type}) -> {type}", type)
    return [
        *rows,
        *((t.op(f"emitc.{name} {i} : ({type}) -> {type}", type), f) for name, f in UNARY_OPS.items()),
        (t.arith("divsi", i, negated), lambda n: int(n / -2)),
    ]


def condition_rows(t, i):
    one, half = t.index(1), t.op("arith.constant 1.5 : f32", "f32")
    wide = t.op(f"arith.index_cast {i} : index to i64", "i64")
    real = t.op(f"arith.sitofp {wide} : i64 to f32", "f32")
    # Above 256 a bf16 is even, and a tie goes to a multiple of 4.
    big = t.arith("addf", real, t.op("arith.constant 260.0 : f32", "f32"))
    short, exact = (
        t.op(f"arith.truncf {big} : f32 to bf16", "bf16"),
        t.op("arith.constant 260.0 : bf16", "bf16"),
    )
    low, odd = t.compare("slt", i, one), t.compare("ne", t.arith("andi", i, one), 0)
    return [
        *((t.compare(p, i, one), lambda n, p=p: getattr(operator, p)(n, 1)) for p in ("eq", "ne")),
        *((t.compare(f"s{p}", i, one), lambda n, p=p: getattr(operator, p)(n, 1)) for p in ORDERS),
        (t.compare("ult", i, one), lambda n: n == 0),
        *(
            (
                t.op(f"arith.cmpf o{p}, {real}, {half} : f32", "i1"),
                lambda n, p=p: getattr(operator, p)(n, 1.5),
            )
            for p in ORDERS
        ),
        (t.op(f"arith.cmpf oeq, {short}, {exact} : bf16", "i1"), lambda n: abs(n) <= 1),
        (t.op(f"emitc.logical_not {i} : index", "i1"), lambda n: n == 0),
        (t.op(f"emitc.logical_not {low} : i1", "i1"), lambda n: n >= 1),
        *(
            (t.arith(name, low, odd), lambda n, name=name: INTEGER_OPS[name](n < 1, n % 2))
            for name in ("andi", "ori", "xori")
        ),
    ]


def expected(rows):
    return numbered([meaning(n) for n in INDICES for _, meaning in rows])


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("type", ["index", "i64"])
def test_integer_ops_choose_the_tile_to_read(type, engine):
    k = Kernel()
    buffer, x, t = k.buffer(), k.tensor((32, 32 * 25)), k.reader
    with t.loop(INDICES.stop, start=INDICES.start) as loop:
        i = loop.index if type == "index" else t.op(f"arith.index_cast {loop.index} : index to i64", "i64")
        rows = integer_rows(t, i, type)
        for value, _ in rows:
            index = value if type == "index" else t.op(f"arith.index_cast {value} : i64 to index", "index")
            t.read(x, [0, t.arith("addi", index, 12)], t.reserve(buffer))
    k.drain(buffer, blocks=len(INDICES) * len(rows))
    (out,) = run(k, engine, [numbered(range(-12, 13))])
    np.testing.assert_array_equal(out, expected(rows))


@pytest.mark.parametrize("engine", ENGINES)
def test_conditions_choose_the_value_to_store(engine):
    k = Kernel()
    buffer, t = k.buffer(), k.compute
    with t.loop(INDICES.stop, start=INDICES.start) as loop:
        rows = condition_rows(t, loop.index)
        for condition, _ in rows:
            block = t.reserve(buffer)
            with t.branch(condition) as branch:
                t.store(t.fill(1, (1, 1)), block)
                t.otherwise(branch)
                t.store(t.fill(0, (1, 1)), block)
    k.drain(buffer, blocks=len(INDICES) * len(rows))
    (out,) = run(k, engine, [])
    np.testing.assert_array_equal(out, expected(rows))


@pytest.mark.parametrize("engine", ENGINES)
def test_floats_that_are_printed_as_bits(engine):
    k = Kernel()
    buffer, t = k.buffer(dtype="f32"), k.compute
    two = t.fill(2, (1, 1), "f32")
    for text in ("ttl.fill 0xFF800000 : {}", f"ttl.mul_unary_const {two}, 0x4996B438 : {{}} -> {{}}"):
        t.store(t.block_op(text, (1, 1), "f32"), t.reserve(buffer))
    k.drain(buffer, blocks=2)
    (out,) = run(k, engine, [])
    np.testing.assert_array_equal(out, numbered([-np.inf, 2 * 1234567]))


@pytest.mark.parametrize("engine", ENGINES)
def test_carried_scalars_are_replaced_all_at_once(engine):
    k = Kernel()
    buffer, x, t = k.buffer(), k.tensor((32, 32 * 14)), k.reader
    with t.loop(6, carry=[t.index(0), t.index(1)]) as loop:
        a, b = loop.carried
        t.read(x, [0, a], t.reserve(buffer))
        loop.yields = [b, t.arith("addi", a, b)]
    with t.branch(t.compare("slt", *loop.results)) as branch:
        branch.yields = loop.results[::-1]
        t.otherwise(branch)
        branch.yields = loop.results
    for index in branch.results:
        t.read(x, [0, index], t.reserve(buffer))
    k.drain(buffer, blocks=8)
    (out,) = run(k, engine, [numbered(range(14))])
    np.testing.assert_array_equal(out, numbered([0, 1, 1, 2, 3, 5, 13, 8]))


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("trips", [0, 5])
def test_a_loop_and_a_branch_give_two_blocks_and_a_scalar(trips, engine):
    k = Kernel()
    x, out, t = k.buffer(), k.buffer(), k.compute
    k.feed(x, blocks=trips + 1)
    with t.loop(trips, carry=[t.wait(x), t.fill(2, (1, 1)), t.index(0)]) as loop:
        a, b, iteration = loop.carried
        new = t.wait(x)
        with t.branch(t.compare("eq", iteration, 2)) as branch:
            branch.yields = [b, a, t.index(0)]
            t.otherwise(branch)
            branch.yields = [t.binary("add", b, new), t.binary("sub", a, b), t.arith("addi", iteration, 1)]
        loop.yields = branch.results
    for value in loop.results[:2]:
        t.store(value, t.reserve(out))
    k.drain(out, blocks=2)

    values = [7, 1, 4, 9, 3, 5][: trips + 1]
    a, b, iteration = values[0], 2, 0
    for new in values[1:]:
        a, b, iteration = (b, a, 0) if iteration == 2 else (b + new, a - b, iteration + 1)
    (got,) = run(k, engine, [numbered(values)])
    np.testing.assert_array_equal(got, numbered([a, b]))
