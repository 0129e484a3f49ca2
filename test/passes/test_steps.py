"""Each way of bridging blocks to a FIFO, chosen where it should be and right when its C++ runs."""

import numpy as np
import pytest

import ttl_compiler as ttl
from support.builder import Kernel
from support.running import check, module_of


def remarks(kernel, **options):
    """Checks both targets, and gives Tensix's remarks."""
    check(kernel, "ascendc", tolerance=1e-5)
    return "\n".join(message.message for message in check(kernel, "ttmetal", tolerance=1e-5, **options))


def streams(takes, makes, count=2, out_count=2):
    k = Kernel()
    x, out = k.buffer(dtype="f32", count=count), k.buffer(dtype="f32", count=out_count)
    k.feed(x, blocks=takes)
    k.drain(out, blocks=makes)
    return k, k.compute, x, out


def test_waits_grow_where_a_later_block_is_made_from_an_earlier_one():
    k, c, x, out = streams(1, 1)
    own = k.buffer(dtype="f32")
    c.store(c.wait(x), c.reserve(own))
    a = c.wait(own)
    c.store(c.unary("abs", a), c.reserve(own))
    c.store(c.binary("sub", c.wait(own), a), c.reserve(out))
    assert "buffer 2 gets growing waits, because one window of 2 blocks could deadlock" in remarks(k)


def test_the_deadlock_may_run_through_another_thread():
    k = Kernel()
    x, out = k.buffer(dtype="f32"), k.buffer(dtype="f32")
    source, result, r, c = k.row_of(x, 2), k.row_of(out, 2), k.reader, k.compute
    for column in (0, 1):
        r.read(source, [0, column], r.reserve(x))
        r.write(r.wait(out), result, [0, column])
    a = c.wait(x)
    c.store(a, c.reserve(out))
    c.store(c.binary("sub", c.wait(x), a), c.reserve(out))
    assert "growing waits" in remarks(k)


@pytest.mark.parametrize(("grow", "expected"), [(True, "grows from 2 to 3"), (False, "gets a private copy")])
def test_a_block_released_before_an_older_one(grow, expected):
    k, c, x, out = streams(3, 2)
    a = c.wait(x)
    for _ in range(2):
        c.store(c.binary("sub", c.wait(x), a), c.reserve(out))
    assert expected in remarks(k, grow_rings=grow)


def test_no_ring_is_long_enough_for_many_pairs_after_an_odd_start():
    k, c, x, out = streams(201, 101, count=4)
    c.store(c.wait(x), c.reserve(out))
    with c.loop(100):
        a = c.wait(x)
        c.store(c.binary("sub", c.wait(x), a), c.reserve(out))
    assert "gets a private copy, because a window would cross the ring's end" in remarks(k)


@pytest.mark.parametrize(("grow", "expected"), [(True, "grows from 3 to 4"), (False, "stored late")])
def test_a_window_of_reserves_on_a_ring_of_three(grow, expected):
    k, c, x, out = streams(3, 6, out_count=3)
    with c.loop(3):
        a, first, second = c.wait(x), c.reserve(out), c.reserve(out)
        c.store(c.unary("neg", a), second)
        c.store(a, second, accumulate=True)
        c.store(a, first)
        c.store(c.unary("abs", a), second, accumulate=True)
    assert expected in remarks(k, grow_rings=grow)


@pytest.mark.parametrize("grow", [True, False])
def test_windows_in_data_movement_threads(grow):
    k = Kernel()
    x = k.buffer((2, 1), "f32", count=3)
    source, result = k.row_of(x, 6), k.row_of(x, 6)
    with k.reader.loop(6, step=2) as loop:
        first, second = k.reader.reserve(x), k.reader.reserve(x)
        k.reader.read(source, [0, loop.index], second)
        k.reader.read(source, [0, k.reader.arith("addi", loop.index, 1)], first)
    with k.writer.loop(6, step=2) as loop:
        first, second = k.writer.wait(x), k.writer.wait(x)
        k.writer.write(second, result, [0, loop.index])
        k.writer.write(first, result, [0, k.writer.arith("addi", loop.index, 1)])
    assert ("grows from 3 to 4" if grow else "addressed modulo the ring") in remarks(k, grow_rings=grow)
    done = ttl.run(module_of(k))
    np.testing.assert_array_equal(done.outputs["arg1"], done.inputs["arg0"])


def test_a_writer_keeps_its_first_block_for_last():
    k = Kernel()
    x, w = k.buffer(dtype="f32"), k.writer
    k.feed(x, blocks=6)
    result, first = k.row_of(x, 6), w.wait(x)
    with w.loop(5) as loop:
        w.write(w.wait(x), result, [0, loop.index])
    w.write(first, result, [0, 5])
    assert "gets a private copy" in remarks(k)


def test_a_ring_may_grow_where_data_alone_orders_an_update_in_place():
    k = Kernel()
    x, w = k.buffer(count=3), k.writer
    (tensor,) = k.feed(x, blocks=6)
    with w.loop(6, step=2) as loop:
        first, second = w.wait(x), w.wait(x)
        w.write(second, tensor, [0, loop.index])
        w.write(first, tensor, [0, w.arith("addi", loop.index, 1)])
    with ttl.collect_diagnostics() as messages:
        result = ttl.run(ttl.compile(module_of(k), "ttmetal"))
    assert [m.message.split(",")[0] for m in messages] == ["buffer 0 grows from 3 to 4 blocks"]
    tiles = np.hsplit(result.inputs["arg0"], 6)
    np.testing.assert_array_equal(result.outputs["arg0"], np.hstack([tiles[i ^ 1] for i in range(6)]))


def header_first(trips):
    k, c, x, out = streams(3, 4, out_count=4)
    total = c.reserve(out)
    with c.loop(trips(c)):
        a = c.wait(x)
        c.store(a, c.reserve(out))
        c.store(a, total, accumulate=True)
    return k


def test_a_reserved_block_is_filled_after_those_behind_it():
    assert "control flow is unrolled" in remarks(header_first(lambda c: 3))


def test_so_it_is_where_their_number_depends_on_the_core():
    k = Kernel((4, 1))
    x, out, c, w = k.buffer(dtype="f32"), k.buffer(dtype="f32", count=4), k.compute, k.writer
    k.feed(x, blocks=4)
    total = c.reserve(out)
    c.store(c.wait(x), total)
    with c.loop(c.core("x")):
        a = c.wait(x)
        c.store(a, c.reserve(out))
        c.store(a, total, accumulate=True)
    with c.loop(3, start=c.core("x")):
        c.wait(x)
    result = k.tensor((128, 128), "f32")
    with w.loop(w.arith("addi", w.core("x"), 1)) as loop:
        w.write(w.wait(out), result, [w.core("x"), loop.index])
    assert "control flow is unrolled" in remarks(k)


def test_a_long_loop_that_seldom_pushes_behind_a_reserved_block_gets_a_queue():
    k, c, x, out = streams(1, 3, out_count=4)
    first = c.reserve(out)
    with c.loop(10_000) as loop, c.branch(c.compare("eq", c.arith("remsi", loop.index, 5000), 0)):
        c.store(c.fill(1, (1, 1), "f32"), c.reserve(out))
    c.store(c.wait(x), first)
    assert "later ones queue behind this one on too many paths" in remarks(k)
    check(k, "ascendc", tolerance=1e-5)


def test_a_window_of_three_slides_round_a_loop():
    k, c, x, out = streams(102, 100, count=3)
    with c.loop(100, [c.wait(x), c.wait(x)]) as loop:
        oldest, middle = loop.carried
        newest = c.wait(x)
        c.store(c.binary("sub", c.binary("mul", newest, middle), oldest), c.reserve(out))
        loop.yields = [middle, newest]
    assert "private copy" in remarks(k)


def test_a_sum_starts_as_a_block_and_goes_on_as_a_value():
    k, c, x, out = streams(4, 1)
    with c.loop(3, [c.wait(x)]) as loop:
        loop.yields = [c.binary("add", loop.carried[0], c.wait(x))]
    c.store(loop.results[0], c.reserve(out))
    assert remarks(k) == ""


def test_a_push_in_the_last_iteration_of_a_loop():
    k, c, x, out = streams(4, 1)
    total = c.reserve(out)
    with c.loop(4) as loop:
        c.store(c.wait(x), total, accumulate=True)
        with c.branch(c.compare("eq", loop.index, 3)):
            c.push(out)
    assert remarks(k) == ""


def test_a_reserved_block_is_read_back():
    k, c, x, out = streams(4, 1)
    total = c.reserve(out)
    c.store(c.wait(x), total)
    with c.loop(3):
        c.store(c.binary("max", total, c.wait(x)), total)
    assert remarks(k) == ""
    done = ttl.run(module_of(k))
    np.testing.assert_array_equal(done.outputs["arg1"], np.max(np.hsplit(done.inputs["arg0"], 4), axis=0))


def test_a_copy_fills_the_block_reserved_in_the_iteration_before():
    k = Kernel()
    x, r = k.buffer(dtype="f32"), k.reader
    source = k.row_of(x, 4)
    r.reserve(x)
    with r.loop(3) as loop:
        r.read(source, [0, loop.index], x)
        r.push(x)
        r.reserve(x)
    r.read(source, [0, 3], x)
    k.drain(x, blocks=4)
    assert remarks(k) == ""
    done = ttl.run(module_of(k))
    np.testing.assert_array_equal(done.outputs["arg1"], done.inputs["arg0"])


def test_a_data_movement_thread_carries_a_block_past_later_ones():
    k = Kernel()
    x, w = k.buffer(), k.writer
    k.feed(x, blocks=4)
    result, first = k.row_of(x, 4), w.wait(x)
    with w.loop(3) as loop:
        w.write(w.wait(x), result, [0, loop.index])
    with w.loop(1, [first]) as loop:
        loop.yields = loop.carried
    w.write(loop.results[0], result, [0, 3])
    assert "carried in a private copy" in remarks(k)
    assert order_written(k) == [1, 2, 3, 0]


def order_written(kernel):
    """Which tile of the input each tile of the output is, when Tensix's C++ runs."""
    with ttl.collect_diagnostics():
        done = ttl.run(ttl.compile(module_of(kernel), "ttmetal"))
    tiles = [np.hsplit(array, array.shape[1] // 32) for array in (done.inputs["arg0"], done.outputs["arg1"])]
    return [next(i for i, tile in enumerate(tiles[0]) if np.array_equal(tile, got)) for got in tiles[1]]


def writer_of(blocks, count):
    k = Kernel()
    x = k.buffer(dtype="f32", count=count)
    k.feed(x, blocks=blocks)
    return k, k.writer, x, k.row_of(x, blocks)


def test_a_data_movement_thread_replaces_its_carried_block_in_some_iterations():
    k, w, x, result = writer_of(8, count=2)
    with w.loop(7, [w.wait(x)]) as loop:
        (held,), new = loop.carried, w.wait(x)
        with w.branch(w.compare("eq", w.arith("remsi", loop.index, 3), 2)) as branch:
            w.write(held, result, [0, loop.index])
            branch.yields = [new]
            w.otherwise(branch)
            w.write(new, result, [0, loop.index])
            branch.yields = [held]
        loop.yields = branch.results
    w.write(loop.results[0], result, [0, 7])
    assert "carried in a private copy" in remarks(k)
    assert order_written(k) == [1, 2, 0, 4, 5, 3, 7, 6]


def test_a_data_movement_thread_swaps_two_carried_blocks():
    k, w, x, result = writer_of(7, count=3)
    with w.loop(5, [w.wait(x), w.wait(x)]) as loop:
        w.write(w.wait(x), result, [0, loop.index])
        loop.yields = loop.carried[::-1]
    for column, block in enumerate(loop.results, 5):
        w.write(block, result, [0, column])
    assert "carried in a private copy" in remarks(k)
    assert order_written(k) == [2, 3, 4, 5, 6, 1, 0]


def test_a_data_movement_thread_carries_a_block_and_its_write_in_flight():
    k, w, x, result = writer_of(9, count=2)
    first = w.wait(x)
    with w.loop(2, [first, w.write(first, result, [0, 0], wait=False)]) as loop:
        with w.loop(3) as inner:
            column = w.arith("addi", w.arith("muli", loop.index, 3), inner.index)
            w.write(w.wait(x), result, [0, w.arith("addi", column, 3)])
        w.finish(loop.carried[1])
        new = w.wait(x)
        loop.yields = [new, w.write(new, result, [0, w.arith("addi", loop.index, 1)], wait=False)]
    w.finish(loop.results[1])
    assert "a transfer is waited for before it is carried" in remarks(k)
    assert order_written(k) == [0, 4, 8, 1, 2, 3, 5, 6, 7]


def test_a_carried_reserved_block_may_be_read():
    k, c, x, out = streams(1, 1)
    with c.loop(1, [c.reserve(out)]) as loop:
        loop.yields = loop.carried
    c.store(c.wait(x), loop.results[0])
    c.store(c.unary("abs", loop.results[0]), loop.results[0])
    assert "one is read after it is carried" in remarks(k)
    check(k, "ascendc", tolerance=0)


@pytest.mark.parametrize("row", [-(2**63), 2**63 - 1])
def test_an_address_that_overflows_in_a_branch_that_no_core_takes(row):
    k = Kernel()
    x, r = k.buffer(dtype="f32"), k.reader
    source, block = k.tensor((64, 192), "f32"), r.reserve(x)
    r.read(source, [1, 5], block)
    with r.branch(r.compare("sgt", r.core("x"), 0)):
        r.read(source, [row, 1], block)
    k.drain(x, blocks=1)
    assert remarks(k) == ""


def test_an_aicore_takes_a_window_one_block_at_a_time():
    k, c, x, out = streams(2, 1)
    first, second = c.wait(x), c.wait(x)
    c.store(c.binary("sub", second, first), c.reserve(out))
    assert not remarks(k)
