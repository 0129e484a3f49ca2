"""Each fault that ttl-verify-protocol finds, and the large programs that it must decide without running."""

import pytest

import ttl_compiler as ttl
from support.builder import Buffer, Kernel, Tensor
from support.running import module_of

BILLION = 10**9


def verdict(kernel, options=""):
    """The text of every message."""
    with ttl.collect_diagnostics() as messages:
        try:
            ttl.run_passes(module_of(kernel), f"ttl-verify-protocol{options}")
        except ttl.CompileError as problem:
            messages += problem.diagnostics
    assert all(message.position for message in messages)
    return "\n".join(map(str, messages))


def fed(blocks=2, count=2, grid=(1, 1)):
    k = Kernel(grid)
    x = k.buffer(count=count)
    k.feed(x, blocks=blocks)
    return k, x


def test_a_deadlock_tells_the_story_of_each_thread():
    k, x = fed(4)
    out = k.buffer()
    k.drain(out, blocks=5)
    with k.compute.loop(5):
        k.compute.store(k.compute.wait(x), k.compute.reserve(out))
    text = verdict(k)
    assert (
        "error: deadlock on core (0, 0): @compute waits for 1 block of buffer 0, which has 0 ready; "
        "@reader has finished after pushing 4 blocks"
    ) in text
    assert "note: @writer waits for 1 block of buffer 1, which has 0 ready; @compute is stuck" in text


def test_a_buffer_with_one_end():
    k = Kernel()
    k.compute.wait(k.buffer())
    assert "the buffer has no producer" in verdict(k)
    assert "the buffer has no consumer" in verdict(fed(3)[0])


def test_a_thread_that_waits_for_itself():
    k = Kernel()
    own, c = k.buffer(), k.compute
    c.store(c.wait(own), c.reserve(own))
    assert "it is its own producer" in verdict(k)


def test_blocks_held_at_both_ends_count_against_block_count():
    k = Kernel()
    own, c = k.buffer(count=1), k.compute
    c.store(c.fill(1, (1, 1)), c.reserve(own))
    c.store(c.wait(own), c.reserve(own))
    assert "holds 1 block of buffer 0 and asks for another, but block_count is 1" in verdict(k)


def test_a_late_written_pop_keeps_its_slot():
    k, x = fed(2, count=1)
    k.compute.wait(x)
    k.compute.wait(x)
    assert verdict(k) == ""
    k.compute.pop(x)
    k.compute.pop(x)
    assert "block_count is 1" in verdict(k)


def test_a_carried_block_keeps_its_slot():
    k, x = fed(3, count=1)
    c = k.compute
    with c.loop(2, [c.wait(x)]) as loop:
        loop.yields = [c.wait(x)]
        c.binary("sub", loop.yields[0], loop.carried[0])
    assert "block_count is 1" in verdict(k)


def test_a_release_with_nothing_held():
    k, x = fed(1)
    k.compute.wait(x)
    k.compute.pop(x)
    k.compute.pop(x)
    assert "ttl.cb_pop has nothing to release: no block of buffer 0 is held" in verdict(k)


@pytest.mark.parametrize(("iteration", "is_right"), [(BILLION - 1, True), (BILLION - 2, False)])
def test_a_pop_in_a_loop_is_right_only_after_the_last_use(iteration, is_right):
    k, x = fed(1)
    c = k.compute
    a = c.wait(x)
    with c.loop(BILLION) as loop:
        c.unary("abs", a)
        with c.branch(c.compare("eq", loop.index, iteration)):
            c.pop(x)
    assert verdict(k) == "" if is_right else "use after release" in verdict(k)


def test_a_pop_may_end_the_block_of_the_iteration_before():
    k, x = fed(BILLION + 1)
    c = k.compute
    c.wait(x)
    with c.loop(BILLION):
        block = c.wait(x)
        c.pop(x)
        c.unary("abs", block)
    c.pop(x)
    assert verdict(k) == ""
    c.pop(x)
    assert "nothing to release" in verdict(k)


def test_a_store_after_the_push():
    k = Kernel()
    out, c = k.buffer(), k.compute
    k.drain(out, blocks=1)
    block = c.reserve(out)
    c.push(out)
    c.store(c.fill(1, (1, 1)), block)
    assert "use after release: this block of buffer 0 has been pushed" in verdict(k)


def test_reading_ones_own_unwritten_block():
    k = Kernel()
    k.compute.unary("abs", k.compute.reserve(k.buffer()))
    assert "this reads a block that was never written" in verdict(k)


@pytest.mark.parametrize("read", [0, 1])
def test_an_unwritten_block_may_be_pushed_but_not_read(read):
    k = Kernel()
    out, c, w = k.buffer(), k.compute, k.writer
    tensor = k.row_of(out, 1)
    with c.loop(BILLION) as loop:
        block = c.reserve(out)
        with c.branch(c.compare("eq", c.arith("remsi", loop.index, 2), 0)):
            c.store(c.fill(1, (1, 1)), block)
    with w.loop(BILLION) as loop:
        block = w.wait(out)
        with w.branch(w.compare("eq", w.arith("andi", loop.index, 1), read)):
            w.write(block, tensor, [0, 0])
    assert "never written" in verdict(k) if read else verdict(k) == ""


@pytest.mark.parametrize("waits_later", [False, True])
def test_a_push_while_the_copy_is_in_flight(waits_later):
    k = Kernel()
    x, r = k.buffer(), k.reader
    r.reserve(x)
    transfer = r.read(k.row_of(x, 1), [0, 0], x, wait=False)
    r.push(x)
    if waits_later:
        r.finish(transfer)
    assert "released while its copy is in flight" in verdict(k)


def test_copying_out_a_block_that_is_still_being_filled():
    k = Kernel()
    x, r = k.buffer(), k.reader
    block = r.reserve(x)
    transfer = r.read(k.row_of(x, 1), [0, 0], block, wait=False)
    r.write(block, k.row_of(x, 1), [0, 0])
    r.finish(transfer)
    assert "this block still has a copy in flight" in verdict(k)


def test_a_copy_that_could_mean_either_block():
    k = Kernel()
    x, r = k.buffer(), k.reader
    r.reserve(x)
    r.reserve(x)
    r.read(k.row_of(x, 1), [0, 0], x)
    assert "could mean either of two held blocks: use the block form of ttl.copy" in verdict(k)


def test_a_copy_with_no_block_on_some_path():
    k = Kernel()
    x, r = k.buffer(), k.reader
    with r.branch(r.compare("eq", r.core("x"), 0)):
        r.reserve(x)
    r.read(k.row_of(x, 1), [0, 0], x)
    assert "on some path the thread has no block of buffer 0" in verdict(k)


def test_a_waited_block_is_not_for_writing():
    k, x = fed(1)
    block = k.compute.wait(x)
    k.compute.store(block, block)
    assert "the target of ttl.store must be a reserved block" in verdict(k)


def test_a_data_movement_thread_may_give_a_block_two_names():
    k, x = fed(1)
    w = k.writer
    block = w.wait(x)
    with w.loop(2, [block, block]) as loop:
        loop.yields = loop.carried
    assert not verdict(k)


def test_two_producers():
    k, x = fed(1)
    k.compute.reserve(x)
    assert "buffer 0 has two producers, @reader and @compute" in verdict(k)


def test_declarations_must_agree():
    k, x = fed(1)
    k.compute.wait(Buffer(x.index, x.shape, "f32", x.count))
    assert "the declarations of buffer 0 disagree" in verdict(k)
    k, x = fed(1)
    k.writer.write(k.writer.wait(x), Tensor(0, (64, 32), "bf16"), [0, 0])
    assert "the declarations of tensor 0 disagree" in verdict(k)


def test_the_chip_limits_memory_and_grid():
    assert verdict(fed(0, count=680)[0]) == ""
    assert "the buffers need 1394688 bytes, but wormhole has 1393600" in verdict(fed(0, count=681)[0])
    assert "the grid is [13, 1], but wormhole has at most [8, 9]" in verdict(fed(0, grid=(13, 1))[0])


def test_an_unknown_target():
    assert "the target is 'gpu', but must be ttmetal or ascendc" in verdict(fed(0)[0], "{target=gpu}")


def test_unconsumed_blocks_are_a_warning():
    assert "warning: buffer 0 ends with 2 blocks pushed and never consumed" in verdict(fed(2)[0])


@pytest.mark.parametrize(("stride", "expected"), [(4, ""), (3, "cores (0, 0) and (3, 0) both write tile 3")])
def test_cores_that_write_the_same_tile(stride, expected):
    k, x = fed(5, grid=(4, 1))
    w, tensor = k.writer, k.row_of(x, 20)
    with w.loop(5) as loop:
        w.write(w.wait(x), tensor, [0, w.arith("addi", w.arith("muli", loop.index, stride), w.core("x"))])
    assert expected in verdict(k) if expected else verdict(k) == ""


def test_interleaved_writes_too_many_to_list_are_not_called_proven():
    k, x = fed(BILLION, grid=(4, 1))
    w = k.writer
    with w.loop(BILLION) as loop:
        w.write(
            w.wait(x),
            k.row_of(x, 4 * BILLION),
            [0, w.arith("addi", w.arith("muli", loop.index, 4), w.core("x"))],
        )
    assert "remark: unproven: that no two cores write the same tile" in verdict(k)


def test_scalars_with_no_value():
    k, x = fed(0)
    with k.compute.loop(k.compute.arith("divsi", 4, k.compute.core("x"))):
        k.compute.wait(x)
    assert "arith.divsi on core (0, 0): division by zero" in verdict(k)
    k, x = fed(0)
    with k.compute.loop(-1, start=3, step=-1):
        k.compute.wait(x)
    assert "the step is -1, but a loop counts up" in verdict(k)


def huge(consume, blocks=BILLION, short=0):
    """Each of 64 cores reads a billion blocks of its own, by row and column, and `consume` takes them."""
    k = Kernel((8, 8))
    x, r = k.buffer(count=3), k.reader
    tensor = k.tensor((32 * (64 * blocks // 1000 - short), 32 * 1000))
    first = r.arith("muli", r.arith("addi", r.arith("muli", r.core("y"), 8), r.core("x")), blocks)
    with r.loop(blocks) as loop:
        number = r.arith("addi", first, loop.index)
        r.read(tensor, [r.arith("divsi", number, 1000), r.arith("remsi", number, 1000)], r.reserve(x))
    consume(k.compute, x)
    return k


def pairs(c, x):
    with c.loop(BILLION // 2):
        c.binary("sub", c.wait(x), c.wait(x))


def nested(c, x):
    with c.loop(BILLION // 1000):
        first = c.wait(x)
        with c.loop(999):
            c.binary("sub", c.wait(x), first)


def guarded(c, x):
    with c.loop(BILLION // 7 + 5) as row, c.loop(7) as column:
        number = c.arith("addi", c.arith("muli", row.index, 7), column.index)
        with c.branch(c.compare("slt", number, BILLION)):
            c.wait(x)


def by_core(c, x):
    split = c.arith("muli", c.arith("addi", c.core("x"), c.arith("muli", c.core("y"), 8)), 1001)
    for start, stop in ((0, split), (split, BILLION)):
        with c.loop(stop, start=start):
            c.wait(x)


def counted(c, x):
    """A carried counter that wraps by a comparison lets one iteration in five wait."""
    with c.loop(5 * BILLION, [c.index(0)]) as loop:
        with c.branch(c.compare("eq", loop.carried[0], 4)) as branch:
            c.wait(x)
            branch.yields = [c.index(0)]
            c.otherwise(branch)
            branch.yields = [c.arith("addi", loop.carried[0], 1)]
        loop.yields = branch.results


def toggled(c, x):
    with c.loop(2 * BILLION, [c.index(0)]) as loop:
        with c.branch(c.compare("ne", loop.carried[0], 0)):
            c.wait(x)
        loop.yields = [c.arith("subi", 1, loop.carried[0])]


@pytest.mark.parametrize("consume", [pairs, nested, guarded, by_core, counted, toggled])
def test_a_billion_iterations_on_64_cores(consume):
    assert verdict(huge(consume)) == ""
    assert f"@reader has finished after pushing {BILLION - 1000} blocks" in verdict(
        huge(consume, BILLION - 1000)
    )


@pytest.mark.parametrize("counts", [False, True])
def test_the_deepest_nest_round_an_accumulating_store_takes_few_steps(counts, monkeypatch):
    monkeypatch.setattr("ttl_compiler.analysis.protocol.cores._STEPS", 100_000)
    k, x = fed(1)
    out, c = k.buffer(), k.compute
    k.drain(out, blocks=1)
    term, total = c.wait(x), c.reserve(out)

    def nest(depth, carried):
        if depth:
            with c.loop(3 if not counts or depth < 30 else 1, carried) as loop:
                loop.yields = nest(depth - 1, loop.carried)
            return loop.results
        with c.branch(c.compare("sge", carried[0] if counts else 0, 0)):
            c.store(term, total, accumulate=True)
        return [c.arith("addi", count, 1) for count in carried]

    nest(96, [c.index(0)] * counts)
    assert verdict(k) == ""


def test_the_very_last_slice_is_out_of_bounds():
    assert "slice out of bounds on core (7, 7): it covers 63999999 to 63999999" in verdict(
        huge(pairs, short=1)
    )


def test_an_index_that_wraps_around_is_summarised_like_any_other(monkeypatch):
    monkeypatch.setattr("ttl_compiler.analysis.protocol.cores._STEPS", 5000)
    k = Kernel()
    x, r = k.buffer(), k.reader
    with r.loop(BILLION - 2**63, start=-(2**63)) as loop:
        r.read(k.row_of(x, 4), [0, r.arith("muli", loop.index, 2)], r.reserve(x))
    with k.compute.loop(BILLION):
        k.compute.wait(x)
    assert f"slice out of bounds on core (0, 0): it covers {2 * BILLION - 2} to" in verdict(k)


def test_what_cannot_be_decided_is_unproven(monkeypatch):
    monkeypatch.setattr("ttl_compiler.analysis.protocol.cores._STEPS", 5000)

    def squares(c, x):
        with c.loop(BILLION) as loop, c.branch(c.compare("sge", c.arith("muli", loop.index, loop.index), 0)):
            c.wait(x)

    refused = verdict(huge(squares))
    assert "error: unproven: this loop's iterations follow no pattern" in refused
    assert refused.count("error:") == 1
    assert "warning: unproven" in verdict(huge(squares), "{checks=true}")


def test_a_simulation_that_never_repeats_is_unproven(monkeypatch):
    monkeypatch.setattr("ttl_compiler.analysis.protocol.simulation._BACK_EDGES", 3)
    assert "error: unproven: the threads' loops do not fall into a repeating pattern" in verdict(huge(nested))


FLAT = """
func.func @f(%x: tensor<?xf32>) -> tensor<?xf32> {
  %y = arith.negf %x : tensor<?xf32>
  return %y : tensor<?xf32>
}"""


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("", "", ""),
        ("arith.minsi", "arith.maxsi", "unproven: this slice is not plainly within the core's span"),
        (" to %length ", " to %start ", "unproven: the threads' trip counts are known only at launch"),
    ],
)
def test_flat_kernels_are_proved_for_every_length(old, new, expected):
    text = ttl.to_text(ttl.run_passes(ttl.parse(FLAT), "ttl-tile-elementwise{target=ttmetal}"))
    assert old in text
    found = verdict(text.replace(old, new, 1))
    assert expected in found if expected else found == ""
