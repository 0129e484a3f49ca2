"""Padding gets a warning exactly where it can change a result, and AICore refuses to keep it in a tensor."""

import numpy as np
import pytest

import ttl_compiler as ttl
from support.builder import Kernel
from support.running import check, module_of, refusal


def findings(function, shapes=((32, 50), (32, 50)), block=(1, 2), target="ttmetal"):
    k = Kernel()
    buffers = [k.buffer(block, "f32") for _ in shapes]
    for buffer, shape in zip(buffers, shapes, strict=True):
        k.reader.read(k.tensor(shape, "f32"), [0, 0], k.reader.reserve(buffer))
    value = function(k.compute, *map(k.compute.wait, buffers))
    out = k.buffer(value.shape, "f32")
    k.compute.store(value, k.compute.reserve(out))
    k.drain(out, blocks=1)
    with ttl.collect_diagnostics() as messages:
        ttl.run_passes(module_of(k), f"ttl-verify-protocol{{target={target}}}")
    assert all(message.severity == "warning" and message.position for message in messages)
    return [message.message for message in messages]


def total(c, value):
    return c.reduce("sum", value, [1])


def carried(c, x, kind):
    with c.loop(3, [c.fill(0, x.shape, "f32")]) as loop:
        loop.yields = [c.binary("add", loop.carried[0], c.unary(kind, x))]
    return total(c, loop.results[0])


HARMFUL = {
    "maximum": lambda c, x, y: c.reduce("max", x, [1]),
    "exponential": lambda c, x, y: total(c, c.unary("exp", x)),
    "centred": lambda c, x, y: total(c, c.binary("sub", x, c.broadcast(total(c, y), [1], x.shape))),
    "zero times infinity": lambda c, x, y: total(c, c.binary("mul", x, c.unary("log", y))),
    "transposed": lambda c, x, y: c.reduce("sum", c.transpose(c.unary("cos", x)), [0]),
    "product": lambda c, x, y: c.matmul(c.unary("exp", x), c.unary("exp", y), transpose_rhs=True),
    "carried": lambda c, x, y: carried(c, x, "sigmoid"),
}
HARMLESS = {
    "sum": lambda c, x, y: total(c, c.binary("mul", x, c.unary("tanh", y))),
    "masked by a product": lambda c, x, y: total(c, c.binary("mul", c.unary("exp", x), y)),
    "masked by a select": lambda c, x, y: c.reduce("max", c.select(y, x, c.fill(-1e30, x.shape, "f32")), [1]),
    "maximum of sizes": lambda c, x, y: c.reduce("max", c.unary("abs", x), [1]),
    "the other axis": lambda c, x, y: c.reduce("max", c.unary("exp", x), [0]),
    "product": lambda c, x, y: c.matmul(c.unary("exp", x), c.transpose(y)),
    "carried": lambda c, x, y: carried(c, x, "square"),
}


@pytest.mark.parametrize("name", HARMFUL)
def test_padding_that_can_change_a_result(name):
    (message,) = findings(HARMFUL[name])
    assert "the padding of tensor 0 (32x50) can change this" in message
    assert f"the last 14 {'rows' if name == 'transposed' else 'columns'} of a tile" in message


@pytest.mark.parametrize("name", HARMLESS)
def test_padding_that_cannot(name):
    assert not findings(HARMLESS[name])


def test_tiles_inside_a_ragged_tensor_have_none():
    assert not findings(HARMFUL["maximum"], block=(1, 1))


def through_a_tensor(before, after, width=20):
    k = Kernel()
    x, there, back, out = (k.buffer(dtype="f32") for _ in range(4))
    source, spill, result = (k.tensor((32, n), "f32") for n in (20, 20, width))
    c, w = k.compute, k.writer
    k.reader.read(source, [0, 0], k.reader.reserve(x))
    c.store(c.unary(before, c.wait(x)), c.reserve(there))
    w.write(w.wait(there), spill, [0, 0])
    w.read(spill, [0, 0], w.reserve(back))
    c.store(after(c, c.wait(back)), c.reserve(out))
    w.write(w.wait(out), result, [0, 0])
    return k


@pytest.mark.parametrize(("after", "width"), [(total, 1), (lambda c, x: x, 32)], ids=["summed", "stored"])
def test_aicore_refuses_padding_that_a_tensor_must_keep(after, width):
    k = through_a_tensor("exp", after, width)
    assert "needs the padding that was written to tensor 1" in refusal(k, "ascendc")
    with ttl.collect_diagnostics():
        outputs = ttl.run(
            ttl.compile(module_of(k), "ttmetal"), dict.fromkeys(("arg0", "arg1"), np.zeros((32, 20)))
        ).outputs
    np.testing.assert_array_equal(outputs["arg2"].sum(1), 32)


@pytest.mark.parametrize(("before", "after"), [("abs", total), ("exp", lambda c, x: c.unary("neg", x))])
def test_aicore_takes_padding_that_is_zero_or_stays_padding(before, after):
    check(through_a_tensor(before, after), "ascendc", tolerance=1e-5)


def test_aicore_takes_an_update_in_place_that_reads_first():
    k = Kernel()
    x, out, c = k.buffer(dtype="f32"), k.buffer(dtype="f32"), k.compute
    tensor = k.tensor((32, 20), "f32")
    k.reader.read(tensor, [0, 0], k.reader.reserve(x))
    block = c.wait(x)
    c.store(c.binary("sub", block, c.broadcast(total(c, block), [1], (1, 1))), c.reserve(out))
    k.writer.write(k.writer.wait(out), tensor, [0, 0])
    check(k, "ascendc", tolerance=1e-5)
