"""Casts between integer and float tiles, wherever they may stand in an expression."""

import re

import numpy as np
import pytest

import ttl_compiler as ttl
from support.commands import python_module
from support.running import refusal

KERNEL = """\
import ttl

@ttl.operation(grid=(1, 1))
def kernel(floats, ints, octets, out_f32, out_i32, out_u8):
    fs, ns, bs, to_f32, to_i32, to_u8 = (
        ttl.make_dataflow_buffer_like(tensor, shape=(2, 2))
        for tensor in (floats, ints, octets, out_f32, out_i32, out_u8)
    )
    f32, i32, u8 = (lambda x, like=like: ttl.typecast(x, like.dtype) for like in (floats, ints, octets))
    bf16 = lambda x: ttl.typecast(x, "bf16")

    @ttl.datamovement()
    def reader():
        for tensor, buffer in ((floats, fs), (ints, ns), (octets, bs)):
            ttl.copy(tensor[0:2, 0:2], buffer.reserve()).wait()

    @ttl.compute()
    def compute():
        x, n, b = fs.wait(), ns.wait(), bs.wait()
        twice, total, last = i32(x), ttl.fill(n, 0), ttl.fill(b, 7)
        byte = u8(abs(x))
        for _ in range(3):
            total = total + twice * i32(f32(byte))
            last = u8(f32(last) + f32(b) * 0.25)
{stores}

    @ttl.datamovement()
    def writer():
{copies}
"""


def f32(x):
    return x.astype(np.float32)


def i32(x):
    return x.astype(np.int32)


def u8(x):
    return x.astype(np.uint8)


def spread(x):
    return np.broadcast_to(x, (64, 64))


def carried(b):
    last = u8(spread(np.array(7)))
    for _ in range(3):
        last = u8(last + b * 0.25)
    return last


def tree(depth, start=1):
    """Holds integers and floats at once, in more slots than DST has."""
    if not depth:
        return f"(x * {start})"
    left, right = tree(depth - 1, start), tree(depth - 1, start + 2 ** (depth - 1))
    return f"f32(i32({left}) - i32({right}))" if depth % 2 else f"({left} + {right})"


# The type, the expression, and its value, unless NumPy reads the expression as it is.
CASES = [
    ("f32", "f32(n)", None),
    ("f32", "f32(b)", None),
    ("i32", "i32(x * 4194304)", None),
    ("u8", "u8(abs(x))", None),
    ("u8", "b", None),
    ("i32", "i32(b) - i32(f32(n) * 0.5)", None),
    ("i32", "i32(f32(n * 3 - n * 2)) - n", None),
    ("f32", "f32(abs(-i32(x)) * n + 5) * 0.5", None),
    ("f32", "f32(u8(abs(x))) + f32(i32(x))", None),
    ("f32", tree(5), None),
    ("i32", "(lambda t: i32(f32(t) * 0.5) + t)(n * n)", None),
    ("u8", "u8(ttl.lt(x, f32(b)))", lambda x, n, b: u8(x < b)),
    ("u8", "u8(ttl.where(ttl.lt(x, 0), f32(b), x))", lambda x, n, b: u8(np.where(x < 0, b, x))),
    ("f32", "ttl.where(f32(b), x, -x)", lambda x, n, b: np.where(b == 1, x, -x)),
    ("u8", "ttl.fill(b, 200)", lambda x, n, b: u8(spread(np.array(200)))),
    ("i32", "i32(ttl.fill(x, -2.5)) + i32(ttl.fill(b, 9))", lambda x, n, b: i32(spread(np.array(7)))),
    ("i32", "total + twice", lambda x, n, b: i32(x) * (3 * i32(abs(x)) + 1)),
    ("u8", "last", lambda x, n, b: carried(b)),
    ("f32", "ttl.transpose(f32(n)) + ttl.transpose(f32(b))", lambda x, n, b: (f32(n) + f32(b)).T),
    (
        "i32",
        "i32(ttl.broadcast(ttl.reduce_sum(f32(b), dims=[1]), dims=[1], shape=(2, 2)))",
        lambda x, n, b: i32(spread(b.sum(1, keepdims=True))),
    ),
    (
        "f32",
        "ttl.broadcast(f32(u8(ttl.reduce_max(x, dims=[1]))), dims=[1], shape=(2, 2))",
        lambda x, n, b: spread(np.trunc(x.max(1, keepdims=True))),
    ),
    (
        "f32",
        "ttl.broadcast(f32(i32(ttl.reduce_max(f32(n), dims=[0]) * 0.5)), dims=[0], shape=(2, 2))",
        lambda x, n, b: spread(np.trunc(f32(n).max(0) / 2)),
    ),
    ("u8", "u8(bf16(u8(ttl.lt(x, 0))) @ bf16(i32(ttl.gt(x, 0))))", lambda x, n, b: u8(x < 0) @ u8(x > 0)),
    ("i32", "i32(f32(b) @ ttl.lt(x, 0))", lambda x, n, b: i32(b) @ i32(x < 0)),
]


def build(cases):
    stores = [f"        to_{dtype}.reserve().store({text})" for dtype, text, _ in cases]
    copies = [
        f"        ttl.copy(to_{dtype}.wait(), out_{dtype}[{2 * row}:{2 * row + 2}, 0:2]).wait()"
        for row, (dtype, _, _) in enumerate(cases)
    ]
    source = KERNEL.format(stores="\n".join(stores), copies="\n".join(copies))
    shapes = "64x64", f"{64 * len(cases)}x64"
    return python_module(source, *(f"{shape}x{dtype}" for shape in shapes for dtype in ("f32", "i32", "u8")))


def inputs():
    noise = np.random.default_rng(0)
    x, n = f32(noise.uniform(-256, 256, (64, 64))), i32(noise.integers(-(2**31), 2**31 - 64, (64, 64)))
    x[0, :6] = 255.99, -0.99, -0.0, 1e-30, 0.99999994, 127.99999
    n[0, :6] = -(2**31), 2**24 + 1, 2**24 + 3, -(2**24) - 1, 0, -1
    return x, n, u8(noise.integers(0, 256, (64, 64)))


def outputs(kernel, arrays, target, **options):
    with ttl.collect_diagnostics():
        program = kernel if target == "interp" else ttl.compile(kernel, target, **options)
        done = ttl.run(program, {f"arg{i}": array for i, array in enumerate(arrays)})
    return {dtype: done.outputs.get(f"arg{i}") for i, dtype in enumerate(("f32", "i32", "u8"), 3)}


def check(kernel, cases, target, **options):
    x, n, b = inputs()
    got = outputs(kernel, (x, n, b), target, **options)
    for row, (dtype, text, reference) in enumerate(cases):
        want = (reference or eval(f"lambda x, n, b: {text}"))(x, n, b)
        np.testing.assert_array_equal(got[dtype][64 * row : 64 * row + 64], want, text, strict=True)


@pytest.fixture(scope="module")
def kernel():
    return build(CASES)


@pytest.mark.parametrize(
    ("target", "options"),
    [
        ("interp", {}),
        ("ttmetal", {}),
        ("ttmetal", {"optimize": False, "chip": "blackhole"}),
        ("ascendc", {}),
    ],
)
def test_casts_anywhere_in_an_expression(kernel, target, options):
    check(kernel, CASES, target, **options)


def test_casts_of_blocks_in_the_workspace(kernel):
    text = re.sub(r"(ttl\.bind_cb ?\{[^}]*\} \{)", r"\1ascendc.in_workspace, ", str(kernel))
    check(ttl.parse(text), CASES, "ascendc", optimize=False)


def test_the_cube_leaves_a_cast_to_integers_to_the_vector_unit():
    check(build(CASES[-1:]), CASES[-1:], "ascendc")


@pytest.mark.parametrize("target", ["interp", "ttmetal", "ascendc"])
def test_what_is_out_of_range_stops_nothing(kernel, target):
    x, n, b = inputs()
    x[1, :6] = np.nan, np.inf, -np.inf, 3e9, -3e38, 256
    got = outputs(kernel, (x, n, b), target)["u8"][3 * 64 : 4 * 64]
    np.testing.assert_array_equal(got[2:], u8(abs(x[2:])))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (r"(ttl\.typecast %\w+) :", r"\1 {unrounded} :", "cannot be unrounded"),
        (r"f32>", "bf16>", "there is no cast from bf16 to i32: go through f32"),
    ],
)
def test_other_casts_of_integers_are_refused(old, new, message):
    assert message in refusal(ttl.parse(re.sub(old, new, str(build(CASES[:1])))))
