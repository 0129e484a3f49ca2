"""Schedules, queues and copies, run on the host model, which faults on every race between pipes."""

import numpy as np
import pytest

import ttl_compiler as ttl
from support.builder import Kernel
from support.running import check, module_of, refusal


def source(kernel, **options):
    with ttl.collect_diagnostics():
        return ttl.compile(module_of(kernel), "ascendc", **options).files["kernel.cpp"]


def sliding_window(blocks):
    k = Kernel()
    x, out, c = k.buffer(), k.buffer(), k.compute
    k.feed(x, blocks=blocks + 1)
    k.drain(out, blocks=blocks)
    with c.loop(blocks, [c.wait(x)]) as loop:
        loop.yields = [c.wait(x)]
        c.store(c.binary("sub", loop.yields[0], loop.carried[0]), c.reserve(out))
    return k


def test_the_general_schedule_does_not_grow_with_trip_counts():
    short, long = source(sliding_window(20)), source(sliding_window(20_000))
    assert "MoveData" in short
    assert short.count(";") == long.count(";")
    check(sliding_window(20), "ascendc", checks=True)


def test_trip_counts_that_depend_on_the_core_are_fused():
    k = Kernel(grid=(3, 1))
    x, out = k.buffer(), k.buffer()
    given, made = k.row_of(x, 7), k.row_of(out, 7)
    with k.reader.loop(7, start=k.reader.core("x"), step=3) as loop:
        k.reader.read(given, [0, loop.index], k.reader.reserve(x))
    c = k.compute
    with c.loop(c.arith("divsi", c.arith("subi", 9, c.core("x")), 3)):
        c.store(c.unary("neg", c.wait(x)), c.reserve(out))
    with k.writer.loop(7, start=k.writer.core("x"), step=3) as loop:
        k.writer.write(k.writer.wait(out), made, [0, loop.index])
    assert "MoveData" not in source(k)
    check(k, "ascendc", tolerance=0)


@pytest.mark.parametrize("count", [5, 12, 34])
def test_more_inputs_and_results_than_there_are_event_ids(count):
    type, numbers = "tensor<?xf32>", range(count)
    arguments = ", ".join(f"%x{n}: {type}" for n in numbers)
    body = "".join(f"%y{n} = arith.addf %x{n}, %x{(n + 1) % count} : {type}\n" for n in numbers)
    results, types = ", ".join(f"%y{n}" for n in numbers), ", ".join([type] * count)
    text = f"func.func @many({arguments}) -> ({types}) {{\n{body}return {results} : {types}\n}}"
    inputs = list(np.random.default_rng(0).normal(size=(count, 1001)).astype(np.float32))
    check(text, "ascendc", inputs, tolerance=0, cores=2, ub_blocks=5)


def reversed_blocks(count, rounds):
    k = Kernel()
    x, out, c = k.buffer(count=count), k.buffer(), k.compute
    k.feed(x, blocks=count * rounds)
    k.drain(out, blocks=count * rounds)
    with c.loop(rounds):
        for block in reversed([c.wait(x) for _ in range(count)]):
            c.store(block, c.reserve(out))
    return k


def test_a_window_is_one_buffer():
    kernel = reversed_blocks(8, 3)
    assert "InitBuffer(t0_queue, 1, 8192 * sizeof(bfloat16_t))" in source(kernel)
    check(kernel, "ascendc", tolerance=0)


def test_a_buffer_deeper_than_the_event_ids_becomes_a_pool():
    kernel = reversed_blocks(20, 3)
    assert "Pool<bfloat16_t, 20, 1024> t0_pool;" in source(kernel)
    check(kernel, "ascendc", tolerance=0)


def test_unused_blocks_of_pools_are_overwritten_in_order():
    k = Kernel()
    inputs, out, c = [k.buffer(count=1) for _ in range(9)], k.buffer(), k.compute
    k.feed(*inputs, blocks=3)
    k.drain(out, blocks=1)
    for _ in range(3):
        blocks = [c.wait(x) for x in inputs]
    c.store(blocks[-1], c.reserve(out))
    check(k, "ascendc", tolerance=0)


def test_a_block_reserved_first_and_pushed_last_arrives_first():
    k = Kernel()
    x, out, c = k.buffer(), k.buffer(count=4), k.compute
    k.feed(x, blocks=3)
    k.drain(out, blocks=4)
    total = c.reserve(out)
    with c.loop(3):
        block = c.wait(x)
        c.store(block, c.reserve(out))
        c.store(block, total, accumulate=True)
    check(k, "ascendc")


def test_depths_are_lowered_with_a_remark():
    k = Kernel()
    x, y, out, c = *(k.buffer((4, 4)) for _ in range(3)), k.compute
    k.feed(x, y, blocks=3)
    k.drain(out, blocks=3)
    with c.loop(3):
        result = c.reserve(out)
        c.store(c.binary("mul", c.wait(x), c.wait(y)), result)
    assert [message.message for message in check(k, "ascendc")] == [
        "buffer 2 gets 1 block instead of 2, to fit the UB and queues of Ascend910B1"
    ]


def test_a_pop_waits_for_the_store_instead_of_the_value_being_kept():
    k = Kernel()
    x, out, c = k.buffer((4, 5), "f32"), k.buffer((4, 5), "f32"), k.compute
    k.feed(x, blocks=2)
    k.drain(out, blocks=2)
    with c.loop(2):
        value = c.unary("exp", c.wait(x))
        c.pop(x)
        c.store(value, c.reserve(out))
    check(k, "ascendc", tolerance=1e-5)


def test_a_depth_that_the_program_needs_is_not_lowered():
    k = Kernel()
    x, out, c = k.buffer((4, 4), "f32"), k.buffer((4, 4), "f32"), k.compute
    k.feed(x, blocks=2)
    k.drain(out, blocks=1)
    c.store(c.binary("mul", c.wait(x), c.wait(x)), c.reserve(out))
    assert any("keeps in a workspace" in message.message for message in check(k, "ascendc"))


@pytest.mark.parametrize("computes", [True, False])
@pytest.mark.parametrize("shape", [(2, 50, 70), (2, 64, 67), (2, 33, 96)])
def test_the_padding_of_a_ragged_tensor_reads_as_zero(shape, computes):
    k = Kernel()
    x = k.buffer((2, 1, 1))
    out = k.buffer((2, 1, 1)) if computes else x
    given, padded = k.tensor(shape), k.tensor((2, 64, 96))
    for thread in (k.reader, k.writer):
        with thread.loop(2) as row, thread.loop(3) as column:
            if thread is k.reader:
                thread.read(given, [0, row.index, column.index], thread.reserve(x))
            else:
                thread.write(thread.wait(out), padded, [0, row.index, column.index])
    if computes:
        with k.compute.loop(6):
            k.compute.store(k.compute.wait(x), k.compute.reserve(out))
    check(k, "ascendc", tolerance=0)


@pytest.mark.parametrize("optimize", [True, False])
def test_whole_matrices_of_a_batch_move_in_one_copy(optimize):
    k = Kernel()
    x = k.buffer((2, 3, 1, 1))
    given, made = k.tensor((4, 3, 32, 32)), k.tensor((2, 4, 64, 32))
    k.reader.read(given, [1, 0, 0, 0], k.reader.reserve(x))
    k.writer.write(k.writer.wait(x), made, [0, 1, 1, 0])
    assert ("t0_gm[3072], 6144);" in source(k, optimize=optimize)) == optimize
    check(k, "ascendc", tolerance=0, optimize=optimize)


def test_a_row_too_long_for_a_gap_is_refused():
    k = Kernel()
    x = k.buffer()
    k.reader.read(k.tensor((32, 1 << 31)), [0, 0], k.reader.reserve(x))
    k.drain(x, blocks=1)
    assert "a row of this tensor has 4294967296 bytes" in refusal(k, "ascendc")


def test_a_tensor_is_read_back_after_it_is_written():
    k = Kernel()
    x, out, state, mover, c = k.buffer(), k.buffer(), k.tensor((32, 32)), k.reader, k.compute
    with mover.loop(4):
        mover.read(state, [0, 0], mover.reserve(x))
        mover.push(x)
        mover.write(mover.wait(out), state, [0, 0])
    with c.loop(4):
        c.store(c.scale(c.wait(x), 2), c.reserve(out))
    check(k, "ascendc", tolerance=0)


def test_the_last_of_several_writes_to_one_place_wins():
    k = Kernel()
    x = k.buffer()
    k.feed(x, blocks=4)
    made = k.tensor((32, 64))
    with k.writer.loop(4) as loop:
        k.writer.write(k.writer.wait(x), made, [0, k.writer.arith("remsi", loop.index, 2)])
    assert "PipeBarrier<PIPE_MTE3>" in source(k)
    assert "PipeBarrier<PIPE_MTE3>" not in source(sliding_window(20))
    check(k, "ascendc", tolerance=0)


def test_a_reserved_block_is_filled_twice_and_copied_out():
    k = Kernel()
    x, out, c = k.buffer(), k.buffer(), k.compute
    given, echo = k.tensor((30, 96)), k.tensor((32, 96))
    k.drain(out, blocks=3)
    with k.reader.loop(3) as loop:
        block = k.reader.reserve(x)
        k.reader.read(given, [0, 0], block)
        k.reader.write(block, echo, [0, loop.index])
        k.reader.read(given, [0, loop.index], block)
    with c.loop(3):
        c.store(c.wait(x), c.reserve(out))
    check(k, "ascendc", tolerance=0)


def test_a_block_that_nobody_takes_is_freed():
    k = Kernel()
    x, out, c = k.buffer(), k.buffer(), k.compute
    k.feed(x, blocks=2)
    k.drain(out, blocks=1)
    c.store(c.wait(x), c.reserve(out))
    with ttl.collect_diagnostics():
        result = ttl.run(ttl.compile(module_of(k), "ascendc"))
    np.testing.assert_array_equal(result.outputs["arg1"], result.inputs["arg0"][:, :32])


@pytest.mark.parametrize("name", ["main", "class", "../x", "a*/b"])
def test_names_from_the_input_stay_names(name):
    type = "tensor<?xf16>"
    text = f"""func.func @"{name}"(%pipe: {type}, %scratch: f16, %half: {type}) -> {type} {{
      %n = arith.constant 0 : index
      %size = tensor.dim %pipe, %n : {type}
      %factor = tensor.splat %scratch[%size] : {type}
      %scaled = arith.mulf %pipe, %factor : {type}
      %sum = arith.addf %scaled, %half : {type}
      return %sum : {type}
    }}"""
    x = np.linspace(-2, 2, 77, dtype=np.float16)
    check(text, "ascendc", [x, np.float16(1.5), x], tolerance=2e-3)


def test_add_runs_within_a_tenth_of_the_memory_bound():
    length, type = 1 << 24, "tensor<?xf16>"
    text = f"func.func @add(%x: {type}, %y: {type}) -> {type} {{\n%z = arith.addf %x, %y : {type}\n"
    compiled = ttl.compile(ttl.parse(f"{text}return %z : {type}\n}}"), "ascendc")
    ones = np.ones(length, np.float16)
    result = ttl.run(compiled, [ones, ones])
    assert (result.outputs["arg2"] == 2).all()
    bytes_per_cycle = 1.6e12 / 1.85e9
    assert result.stats["model_cycles"] <= 1.1 * 3 * ones.nbytes / bytes_per_cycle


def test_a_buffer_that_nothing_fills_is_lowered_like_any_other():
    k = Kernel()
    unused, x = k.buffer((2, 2), "f32", count=8), k.buffer((2, 2), "f32", count=8)
    k.feed(x, blocks=4)
    k.drain(unused, blocks=0)
    k.drain(x, blocks=4)
    check(k, "ascendc", tolerance=0)
