"""Kernels whose blocks or values outgrow UB, run on the host model."""

import dataclasses
import json
import re

import pytest

import ttl_compiler as ttl
from support.builder import Kernel
from support.programs import failures, sample
from support.running import CASES, check, module_of, refusal
from ttl_compiler.targets.ascendc import chips


@pytest.fixture
def ub(monkeypatch):
    """Sets the bytes of UB that the default chip has."""

    def pretend(size):
        monkeypatch.setattr(
            chips, "ASCEND_CHIPS", (dataclasses.replace(chips.ASCEND_CHIPS[0], ub_bytes=size),)
        )

    return pretend


def marked(text):
    """With every buffer in the workspace."""
    return re.sub(r"(ttl\.bind_cb ?\{[^}]*\})", r"\1 {ascendc.in_workspace}", text)


def remarks(messages):
    return [message.message for message in messages if "workspace" in message.message]


def every_kind_of_op(rows, columns, dtype):
    """Each result goes to a tensor of its own."""
    k, shape = Kernel(), (rows, columns)
    x, w, c = k.buffer(shape, dtype, 1), k.buffer((1, columns), dtype, 1), k.compute
    k.feed(x, w, blocks=1)
    a, b = c.wait(x), c.wait(w)
    bent = c.unary("gelu", a)
    thin = c.matmul(bent, b, transpose_rhs=True)
    results = [c.transpose(a), thin, c.matmul(thin, b)]
    results.append(
        c.block_op(
            f"ttl.rearrange {a} first = 1, strides = [0, 1] : {a.type} -> {{}}", (2, columns - 1), dtype
        )
    )
    for kind, axes in (("max", [0]), ("sum", [1]), ("sum", [0, 1])):
        results.append(c.binary("sub", a, c.broadcast(c.reduce(kind, bent, axes), axes, shape)))
    for value in results:
        k.drain(out := k.buffer(value.shape, dtype, 1), blocks=1)
        c.store(value, block := c.reserve(out))
        c.store(value, block, accumulate=True)
    return k


@pytest.mark.parametrize(("size", "shape", "dtype"), [(65536, (2, 3), "f32"), (20480, (2, 12), "bf16")])
def test_every_kind_of_op_on_blocks_in_the_workspace(ub, size, shape, dtype):
    ub(size)
    check(
        marked(every_kind_of_op(*shape, dtype).text()), "ascendc", tolerance=1e-4 if dtype == "f32" else 2e-2
    )


def test_blocks_in_ub_are_cut_along_their_columns():
    k = Kernel()
    x, out, c = k.buffer((1, 40), count=1), k.buffer((1, 40), count=1), k.compute
    k.feed(x, blocks=1)
    k.drain(out, blocks=1)
    a = c.wait(x)
    c.store(
        c.unary("sin", c.binary("sub", a, c.broadcast(c.reduce("max", a, [1]), [1], a.shape))), c.reserve(out)
    )
    check(k, "ascendc")


def test_the_widest_block_that_tensix_holds():
    k = Kernel()
    x, out, c = k.buffer((1, 330), count=1), k.buffer((1, 330), count=1), k.compute
    k.feed(x, blocks=1)
    k.drain(out, blocks=1)
    c.store(c.unary("gelu", c.wait(x)), c.reserve(out))
    assert len(remarks(check(k, "ascendc"))) == 1


def test_hundreds_of_blocks_meet_in_one_expression():
    k = Kernel()
    x, out, c = k.buffer(count=120), k.buffer(), k.compute
    k.feed(x, blocks=120)
    k.drain(out, blocks=1)
    total, *blocks = [c.wait(x) for _ in range(120)]
    for block in blocks:
        total = c.binary("max", total, block)
    c.store(total, c.reserve(out))
    check(k, "ascendc", tolerance=0)


@pytest.mark.long
@pytest.mark.parametrize(("family", "seed"), [("held", 1), ("formulas", 2), ("in_place", 3), ("threads", 4)])
def test_random_programs_in_a_small_ub(ub, family, seed):
    ub(20480)
    assert not failures(sample(family, seed), ["ascendc"], [1])


def test_each_core_has_its_own_part(tmp_path):
    with ttl.collect_diagnostics() as messages:
        compiled = ttl.compile(ttl.load(CASES / "bench" / "softmax.mlir"), "ascendc")
    compiled.save(tmp_path)
    program = json.loads((tmp_path / "program.json").read_text())
    assert (program["format"], program["workspace"]) == (2, 8 * 65536)
    assert "workspace + GetBlockIdx() * 65536" in (tmp_path / "kernel.cpp").read_text()
    assert [message.message for message in messages] == remarks(messages)[:1]


def test_a_ub_without_room_for_the_least_strip_is_refused_with_a_table(ub):
    ub(9000)
    text = refusal(module_of(every_kind_of_op(1, 2, "f32")), "ascendc")
    assert "bytes of UB, and Ascend910B1 has 9000" in text
    assert "bytes: scratch for intermediate values" in text
