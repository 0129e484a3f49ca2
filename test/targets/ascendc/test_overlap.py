"""What keeps the cube and both vector cores busy. The values are small integers, and so exact."""

import json
import re

import numpy as np
import pytest

import ttl_compiler as ttl
from support import snippets
from support.commands import python_module
from support.programs.linalg import OPEN, Function

OTHER = "other = ttl.make_dataflow_buffer_like(source, shape={}, block_count=2)"


def run(shapes, dtype="f32", **threads):
    """Gives the kernel's C++, its type, the source and the result."""
    source = np.random.default_rng(0).integers(-1, 2, shapes[0]).astype(np.float32)
    tensors = (
        f"{rows}x{columns}x{kind}" for (rows, columns), kind in zip(shapes, (dtype, "f32"), strict=True)
    )
    with ttl.collect_diagnostics():
        compiled = ttl.compile(
            python_module(snippets.source(**{"grid": (1, 1), **threads}), *tensors), "ascendc"
        )
    kind = json.loads(compiled.files["program.json"])["kernel_type"]
    return compiled.files["kernel.cpp"], kind, source, ttl.run(compiled, {"arg0": source}).outputs["arg1"]


@pytest.mark.parametrize(
    ("steps", "right", "kept", "waits"),
    [(4, "j", ["Rhs"], False), (1, "j", ["Lhs"], True), (3, "(i + j) % 2", [], False), (5, "j", [], False)],
    ids=["long", "short", "changing", "too large"],
)
def test_an_operand_stays_in_l1_while_a_loop_does_not_change_it(steps, right, kept, waits):
    loops = "for j in range(2):\n    for i in range(2):\n        "
    code, kind, x, got = run(
        [(250, 128 * steps), (250, 250)],
        shape=(4, 4),
        body=OTHER.format((4, 4)),
        reader=f"""{loops}for k in range({steps}):
            n = {right}
            ttl.copy(source[4 * i : 4 * i + 4, 4 * k : 4 * k + 4], given.reserve()).wait()
            ttl.copy(source[4 * n : 4 * n + 4, 4 * k : 4 * k + 4], other.reserve()).wait()""",
        compute=f"""{loops}with made.reserve() as s:
            for k in range({steps}):
                s += given.wait() @ ttl.transpose(other.wait())""",
        writer=f"{loops}ttl.copy(made.wait(), out[4 * i : 4 * i + 4, 4 * j : 4 * j + 4]).wait()",
    )
    assert (kind, re.findall(r"Kept{Kept::(\w+)", code), "cube.Order" in code) == ("cube", kept, waits)
    expected = np.pad(x @ x.T, (0, 6))
    if right != "j":
        expected[128:] = np.roll(expected[128:], 128, axis=1)
    np.testing.assert_array_equal(got, expected[:250, :250])


def test_two_wide_sums_share_one_loop():
    _, _, x, got = run(
        [(160, 480), (160, 160)],
        shape=(5, 5),
        reader="for k in range(3): ttl.copy(source[0:5, 5 * k : 5 * k + 5], given.reserve()).wait()",
        compute="""
            s = t = ttl.block.fill(0.0, shape=(5, 5), dtype=out.dtype)
            for _ in range(3):
                a = given.wait()
                s, t = s + a @ a, t + a @ ttl.transpose(a)
            made.reserve().store(s * t)
        """,
        writer="ttl.copy(made.wait(), out[0:5, 0:5]).wait()",
    )
    np.testing.assert_array_equal(got, sum(a @ a for a in np.hsplit(x, 3)) * (x @ x.T))


def spread(value, axis):
    return f"ttl.block.broadcast({value}, dims=[{axis}], shape=(2, 2))"


EPILOGUES = {
    "a row": (f"p * {spread('-b', 0)}", "mix_1_2", lambda p, b: p * -b[0]),
    "maxima of rows": (
        f"p - {spread('ttl.math.reduce_max(p, dims=[1])', 1)}",
        "mix_1_2",
        lambda p, _: p - p.max(1, keepdims=True),
    ),
    "sums of columns": (
        f"p - {spread('ttl.math.reduce_sum(p, dims=[0])', 0)}",
        "mix_1_1",
        lambda p, _: p - p.sum(0),
    ),
    "a transpose": ("p + ttl.transpose(abs(p))", "mix_1_1", lambda p, _: p + abs(p).T),
}


@pytest.mark.parametrize("name", EPILOGUES)
def test_two_vector_cores_share_the_rows_unless_one_needs_the_others(name):
    """The second core's rows all lie beyond the edge of the result."""
    epilogue, expected, reference = EPILOGUES[name]
    _, kind, x, got = run(
        [(90, 60), (90, 60)],
        shape=(2, 2),
        body=OTHER.format((1, 2)),
        reader="""
            ttl.copy(source[0:2, 0:2], given.reserve()).wait()
            ttl.copy(source[2:3, 0:2], other.reserve()).wait()
        """,
        compute=f"a, b = given.wait(), other.wait()\np = a @ a\nmade.reserve().store({epilogue})",
        writer="ttl.copy(made.wait(), out[1:3, 0:2]).wait()",
    )
    a = np.pad(x, [(0, 0), (0, 4)])
    assert kind == expected
    np.testing.assert_array_equal(got[32:], reference(a[:64] @ a[:64], a[64:])[:58, :60])


def test_one_vector_core_makes_writes_that_overlap():
    _, kind, x, got = run(
        [(64, 64), (96, 64)],
        shape=(2, 2),
        reader="for i in range(2): ttl.copy(source[0:2, 0:2], given.reserve()).wait()",
        compute="for i in range(2):\n    a = given.wait()\n    made.reserve().store(abs(a @ a))",
        writer="for i in range(2): ttl.copy(made.wait(), out[i : i + 2, 0:2]).wait()",
    )
    assert kind == "mix_1_1"
    np.testing.assert_array_equal(got, np.vstack([abs(x @ x)[:32], abs(x @ x)]))


MAXIMA = spread("ttl.math.reduce_max(s, dims=[1])", 1)
CHAINS = {
    "one operand": (f"abs(s) @ b - {MAXIMA}", 2, lambda s, b: abs(s) @ b - s.max(1, keepdims=True)),
    "two operands": ("-(abs(s) @ -s)", 1, lambda s, _: abs(s) @ s),
    "a longer chain": ("-(abs(abs(s) @ b) @ b)", 0, lambda s, b: -abs(abs(s) @ b) @ b),
}


@pytest.mark.parametrize("name", CHAINS)
def test_the_cube_runs_ahead_in_a_chain(name):
    """The cores make from 0 to 5 trips."""
    chain, lag, reference = CHAINS[name]
    code, _, x, got = run(
        [(320, 128), (320, 384)],
        grid=(6, 1),
        shape=(2, 2),
        body=OTHER.format((2, 2)),
        reader="""
            for i in range(x):
                ttl.copy(source[2 * i : 2 * i + 2, 0:2], given.reserve()).wait()
                ttl.copy(source[2 * i : 2 * i + 2, 2:4], other.reserve()).wait()
        """,
        compute=f"""
            for i in range(x):
                a, b = given.wait(), other.wait()
                s = a @ a
                made.reserve().store({chain})
        """,
        writer="for i in range(x): ttl.copy(made.wait(), out[2 * i : 2 * i + 2, 2 * x : 2 * x + 2]).wait()",
    )
    assert code.count(f"if ({lag - 1} < i)") == 2 if lag else " < i)" not in code
    expected = np.vstack([reference(rows[:, :64] @ rows[:, :64], rows[:, 64:]) for rows in np.vsplit(x, 5)])
    for core in range(6):
        np.testing.assert_array_equal(got[: 64 * core, 64 * core : 64 * core + 64], expected[: 64 * core])


def test_the_second_vector_core_counts_its_rows_on_from_the_first():
    f, x = Function(size=150), np.random.default_rng(0).integers(-1, 2, (150, 96)) * 1.0
    a, b = f.argument((OPEN, 96), "bf16", x), f.argument((90, 96), "bf16", x[:90])
    body = ["%p = arith.mulf %a, %b : bf16", "%r = arith.addf %p, %out : bf16"]
    scores = f.generic("ik,jk->ij", [a, b], f.fill((OPEN, 90), "bf16", 0), body, x @ x[:90].T)
    mask = [
        *("%i = linalg.index 0 : index", "%j = linalg.index 1 : index", "%z = arith.constant 0.0 : bf16"),
        *("%below = arith.cmpi sle, %j, %i : index", "%r = arith.select %below, %a, %z : bf16"),
    ]
    sample = f.sample(f.map([scores], "bf16", mask, np.tril(scores.array)))
    compiled = ttl.compile(sample.module(), "ascendc")
    assert "twice as many vector cores" in compiled.summary
    sample.check(ttl.run(compiled, sample.inputs).outputs)
