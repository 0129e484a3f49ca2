"""What the interpreter computes on kernels of threads, and each fault that it reports."""

import math
import re
import tracemalloc

import numpy as np
import pytest

import ttl_compiler as ttl
from support.builder import Kernel
from support.running import CASES, module_of
from ttl_compiler import interp


def tiles(*values):
    """A row of tiles, each of one value."""
    return np.repeat(np.array([values], np.float32), 32, axis=1).repeat(32, axis=0)


def run(source, *inputs):
    """The last tensor written."""
    return list(ttl.run(module_of(source), inputs or None).outputs.values())[-1]


def fault(source, *inputs):
    with pytest.raises(ttl.RunError) as raised:
        run(source, *inputs)
    assert all(message.position for message in raised.value.diagnostics)
    return str(raised.value)


def pipe(fed=2, drained=2, count=2, dtype="f32", grid=(1, 1)):
    """A kernel that lacks only its compute thread, and the two buffers."""
    k = Kernel(grid)
    x, out = k.buffer(dtype=dtype, count=count), k.buffer(dtype=dtype)
    k.feed(x, blocks=fed)
    k.drain(out, blocks=drained)
    return k, k.compute, x, out


def counted(kernel, name, *counts):
    """The kernel's text, with (num_tiles, tile_offset) on the first such ops on buffer 0."""
    text = kernel.text()
    for number, offset in counts:
        attributes = f"{{num_tiles = {number} : i64, tile_offset = {offset} : i64}}"
        text = text.replace(f"ttl.{name} %cb0 :", f"ttl.{name} %cb0 {attributes} :", 1)
    return text


def test_our_own_ops():
    k, c, x, out = pipe(drained=3)
    a, b = c.wait(x), c.wait(x)
    c.store(c.select(c.binary("ge", a, b), c.unary("sqrt", a), b), c.reserve(out))
    c.store(c.binary("le", a, b), c.reserve(out))
    c.store(c.unary("erf", c.unary("snapshot", b)), c.reserve(out))
    np.testing.assert_allclose(run(k, tiles(-1, 0.5)), tiles(0.5, 1, math.erf(0.5)), rtol=1e-7)


def test_an_accumulating_store_overwrites_first_and_rounds_each_time():
    k, c, x, out = pipe(fed=3, drained=1, dtype="bf16")
    block = c.reserve(out)
    with c.loop(3):
        c.store(c.wait(x), block, accumulate=True)
    np.testing.assert_array_equal(run(k, tiles(256, 1, 1)), tiles(256))


def test_a_slot_comes_free_before_an_older_one():
    k, c, x, out = pipe(fed=4, drained=3)
    first = c.wait(x)
    with c.loop(3):
        c.store(c.binary("sub", c.wait(x), first), c.reserve(out))
    np.testing.assert_array_equal(run(k, tiles(1, 2, 4, 8)), tiles(1, 3, 7))


def test_the_given_arrays_are_left_as_they_are():
    k, c, x, out = pipe(fed=1, drained=1)
    c.store(c.wait(x), c.reserve(out))
    arrays = [tiles(5), tiles(0)]
    assert interp.run(module_of(k), arrays)[1].all() and not arrays[1].any()


def test_a_long_thread_forgets_its_dead_values():
    k = Kernel()
    value = k.compute.fill(1.0, (16, 16), "f32")
    for _ in range(100):
        value = k.compute.unary("neg", value)
    module = module_of(k)
    interp.run(module, [])
    tracemalloc.start()
    interp.run(module, [])
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 5 << 20  # One block is 1 MiB.


def test_a_copy_between_blocks_outlives_its_source():
    k = Kernel()
    x, private, writer = k.buffer(count=1), k.buffer(count=1), k.writer
    k.feed(x, blocks=2)
    kept = writer.reserve(private)
    writer.copy(writer.wait(x), kept, "read")
    out = k.row_of(x, 2)
    writer.write(writer.wait(x), out, [0, 0])
    writer.write(kept, out, [0, 1])
    np.testing.assert_array_equal(run(k, tiles(1, 2)), tiles(2, 1))


def window(count=2, fed=2):
    k, c, x, out = pipe(fed=fed, drained=1, count=count)
    a, b = c.wait(x), c.wait(x)
    c.store(c.binary("sub", a, b), c.reserve(out))
    return k, c, x


def test_a_window_is_addressed_by_its_offsets():
    k, c, x = window()
    c.pop(x)
    text = counted(k, "cb_wait", (2, 0), (0, 1)).replace("cb_pop %cb0", "cb_pop %cb0 {num_tiles = 2 : i64}")
    np.testing.assert_array_equal(run(text, tiles(5, 3)), tiles(2))


def test_a_window_waits_for_all_its_tiles():
    k, _, _ = window(count=3)
    assert "@compute waits for 1 pushed block" in fault(counted(k, "cb_wait", (3, 0), (0, 1)))


def test_an_offset_beyond_the_window():
    k, _, _ = window()
    assert "tile_offset 1 lies beyond the 1 block acquired" in fault(counted(k, "cb_wait", (1, 0), (0, 1)))


def test_a_deadlock_names_the_core_and_each_stuck_thread():
    k, c, x, out = pipe(grid=(2, 2))
    with c.loop(c.arith("addi", 2, c.arith("muli", c.core("x"), c.core("y")))):
        c.store(c.wait(x), c.reserve(out))
    assert (
        "deadlock on core (1, 1): @compute waits for 1 pushed block of buffer 0, which has 2 free" in fault(k)
    )
    text = fault(CASES / "reject" / "crossed_order.mlir")
    stuck = re.findall(r":(\d+):\d+: .*@(\w+) waits for .*? of buffer (\d)", text)
    assert sorted(stuck) == [("13", "reader", "1"), ("38", "writer", "2"), ("58", "compute", "0")]


def test_holding_too_many_blocks_names_block_count():
    k, _, _ = window(count=1)
    assert "already holds 1 and block_count is 1" in fault(k).splitlines()[0]


def test_use_after_release():
    k, c, x, out = pipe(fed=1, drained=1)
    block = c.wait(x)
    c.pop(x)
    c.store(block, c.reserve(out))
    assert "use after release" in fault(k)


def test_a_release_with_nothing_held():
    k, c, x, _ = pipe(drained=0)
    c.pop(x)
    assert "nothing to release" in fault(k)


def test_a_push_before_the_wait_for_its_copy():
    k = Kernel()
    x, reader = k.buffer(), k.reader
    transfer = reader.read(k.row_of(x, 1), [0, 0], reader.reserve(x), wait=False)
    reader.push(x)
    reader.finish(transfer)
    assert "in flight" in fault(k)


def test_a_block_that_was_never_written():
    k, c, _, out = pipe(drained=1)
    c.reserve(out)
    assert "reads a block of buffer 1 that was never written, on core (0, 0)" in fault(k)


@pytest.mark.parametrize("column", [-1, 2])
def test_a_slice_out_of_bounds(column):
    k = Kernel()
    x = k.buffer()
    k.reader.read(k.row_of(x, 2), [0, column], k.reader.reserve(x))
    assert f"[0:1, {column}:{column + 1}] is out of bounds: tensor 0 has 1x2 tiles" in fault(k)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("arith.minsi", "arith.maxsi", "[0:100] is out of bounds: tensor 0 has 40 elements"),
        ("[%offset], %count", "[%offset], %length", "this copies 40 elements, but a block has 16"),
    ],
)
def test_a_flat_copy_that_is_too_long(old, new, message):
    tiled = ttl.run_passes(
        ttl.load(CASES / "elementwise" / "add.mlir"), "ttl-tile-elementwise{cores=1 ub-blocks=1}"
    )
    text = ttl.to_text(tiled).replace(old, new)
    text = text.replace("arith.constant 16 :", "arith.constant 100 :") if "maxsi" in new else text
    assert message in fault(text, np.ones(40), np.ones(40))


def test_undefined_scalars():
    k = Kernel()
    k.compute.arith("divsi", 1, k.compute.core("x"))
    assert "division by zero, on core (0, 0)" in fault(k)
    k = Kernel()
    with k.compute.loop(4, step=k.compute.core("x")):
        pass
    assert "the step of this loop is 0" in fault(k)


def test_too_many_steps_are_refused_before_they_are_taken():
    k = Kernel()
    with k.compute.loop(10**6), k.compute.loop(10**6):
        pass
    assert "the interpreter's limit is 100000000" in fault(k)
    k = Kernel()
    with k.compute.loop(k.compute.arith("muli", 10**6, 10**6)):
        pass
    assert "needs at least 10000000000" in fault(k)


def test_a_huge_block_is_refused():
    k = Kernel()
    k.compute.fill(1.0, (1000, 1000))
    assert "this block has 1024000000 elements" in fault(k)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (
            "%e = tensor.empty() : !t\n%y = math.exp %e : !t",
            "cannot compute on elements that nothing has written",
        ),
        (
            "%i = arith.bitcast %x : !t to tensor<4xi32>\n%y = arith.sitofp %i : tensor<4xi32> to !t",
            "arith.bitcast is not supported",
        ),
        (
            "%t = arith.truncf %x : !t to tensor<4xf8E5M2>\n%y = arith.extf %t : tensor<4xf8E5M2> to !t",
            "not supported on f8E5M2",
        ),
    ],
)
def test_faults_of_a_plain_function(body, message):
    with pytest.raises(ttl.Error, match=f":[0-9]+:[0-9]+: error: .*{message}"):
        run(f"!t = tensor<4xf32>\nfunc.func @f(%x: !t) -> !t {{\n{body}\nreturn %y : !t }}")


def test_a_module_with_no_kernel():
    with pytest.raises(ttl.CompileError, match="the module has no kernel"):
        run("module {}")
