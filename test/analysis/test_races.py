"""Copies of one tile that nothing orders get a warning, and an order that a full buffer gives is kept."""

import pytest

import ttl_compiler as ttl
from support.builder import Kernel
from support.running import CASES, check, module_of


def warnings(kernel):
    with ttl.collect_diagnostics() as messages:
        ttl.run_passes(module_of(kernel), "ttl-verify-protocol")
    return [message.message for message in messages if message.severity == "warning"]


def shifting(distance, count):
    """Tile i is written to tile i + distance."""
    k = Kernel()
    x = k.buffer(count=count)
    tensor, r, w = k.row_of(x, 12), k.reader, k.writer
    with r.loop(8) as loop:
        r.read(tensor, [0, loop.index], r.reserve(x))
    with w.loop(8) as loop:
        w.write(w.wait(x), tensor, [0, w.arith("addi", loop.index, distance)])
    return k


@pytest.mark.parametrize(("distance", "count", "races"), [(0, 4, False), (2, 2, False), (2, 3, True)])
def test_a_read_races_with_a_write_unless_a_buffer_orders_them(distance, count, races):
    expected = "@reader reads tile 2 of tensor 0 and @writer writes it, in either order"
    assert [message.startswith(expected) for message in warnings(shifting(distance, count))] == [True] * races


@pytest.mark.parametrize("target", ["ttmetal", "ascendc"])
def test_no_ring_outgrows_the_order(target):
    check(shifting(2, 2), target, tolerance=0)


def test_a_core_reads_what_another_writes():
    k = Kernel((2, 1))
    x = k.buffer()
    tensor, r, w = k.row_of(x, 3), k.reader, k.writer
    r.read(tensor, [0, r.core("x")], r.reserve(x))
    w.write(w.wait(x), tensor, [0, w.arith("addi", w.core("x"), 1)])
    (message,) = warnings(k)
    assert "tile 1 of tensor 0" in message


def test_a_private_copy_comes_with_credits():
    messages = check(CASES / "faults" / "in_place_behind_held_block.mlir", "ttmetal")
    assert any("by credits" in message.message for message in messages)
