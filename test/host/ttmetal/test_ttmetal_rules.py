"""Each rule of the tt-metal model, with a kernel that breaks it."""

import re
from pathlib import Path

import pytest

from support.metal import Bench
from ttl_compiler.diagnostics import RunError, collect_diagnostics

ROOM = "cb_reserve_back(X, 1); uint32_t l1 = get_write_ptr(X);"
FULL = "load(X, x, 1); cb_wait_front(X, 1); uint32_t l1 = get_read_ptr(X);"
LAST_SLOT = "cb_reserve_back(X, 3); cb_push_back(X, 3); cb_wait_front(X, 3); cb_pop_front(X, 3);"
READ, WRITE = "noc_async_read_page(0, x, l1);", "noc_async_write_page(0, out, l1);"

# The message, and the reader.
DM_RULES = {
    "buffer 9 is not declared": "cb_reserve_back(9, 1);",
    "cb_wait_front(5) on buffer 0 (X) would hang": "cb_wait_front(X, 5);",
    "deadlock: it waits on buffer 0 (X)": "load(X, x, 4); cb_reserve_back(X, 1);",
    "deadlock: it waits on buffer 1": "while (!cb_pages_available_at_front(1, 1)) {}",
    "cb_pop_front(2) on buffer 0 (X) releases more than the 0": "load(X, x, 2);"
    + "ASSERT(cb_pages_available_at_front(X, 2) && !cb_pages_available_at_front(X, 3));"
    + "ASSERT(cb_pages_reservable_at_back(X, 2) && !cb_pages_reservable_at_back(X, 3)); cb_pop_front(X, 2);",
    "cb_push_back(2) on buffer 0 (X) releases more than the 1": ROOM
    + "cb_reserve_back(X, 1); cb_push_back(X, 2);",
    "cb_pop_front(1) on buffer 0 (X) releases more than the 0": "CircularBuffer(X).pop_front(1);",
    "passes the ring's end, from slot 3 of 4": LAST_SLOT + "cb_reserve_back(X, 2); cb_push_back(X, 2);",
    "reaches slot 4 of buffer 0 (X), past the ring's end": LAST_SLOT
    + "cb_reserve_back(X, 2); noc_async_read_page(0, x, get_write_ptr(X) + 2048);",
    "starts 2048 bytes before buffer 0": ROOM + "l1 -= 2048;" + READ,
    "slot 1 of buffer 0 (X), which this kernel has neither": ROOM + "l1 += 2048;" + READ,
    "which is in no buffer": "noc_async_read_page(0, x, 1u << 30);",
    "which is in no tensor": ROOM + "noc_async_read(~0ull >> 2, l1, 32);",
    "a transfer into tile 0 is in flight": ROOM + READ + "cb_push_back(X, 1);",
    "cb_push_back(1) on buffer 0 (X) while": ROOM + READ + "noc_async_read_barrier(1); cb_push_back(X, 1);",
    "a transfer out of tile 0 is in flight": FULL + WRITE + "cb_pop_front(X, 1);",
    "bytes of buffer 0 (X) that an earlier one is still writing": ROOM + READ + WRITE,
    "bytes of buffer 0 (X) that an earlier one is still reading": FULL + WRITE + READ,
    "bytes of arg1 that an earlier one is still writing": FULL
    + WRITE
    + "noc_async_writes_flushed(); noc_async_read_page(0, out, l1);",
    "ends with this read into buffer 0": ROOM + READ,
    "ends with this write from buffer 0": FULL + WRITE,
    "page 4 of arg0, which has 4 pages": ROOM + "noc_async_read_page(4, x, l1);",
    "leaves page 0 of arg0": ROOM + "noc_async_read(x.get_noc_addr(0, 32), l1, 2048);",
    "not aligned to 32 bytes": ROOM + "noc_async_read(x.get_noc_addr(0, 16), l1, 32);",
    "a transfer has no bytes": ROOM + "noc_async_read(x.get_noc_addr(0), l1, 0);",
    "there is no NoC 2": "Noc(2).async_read_barrier();",
    "not the address of a tensor": "TensorAccessor(TensorAccessorArgs<0>(), 64);",
    "pages of 4096 bytes": "TensorAccessor(TensorAccessorArgs<2>(), get_common_arg_val<uint32_t>(1));",
    "has 5 common runtime arguments": "get_common_arg_val<uint32_t>(5);",
    "only common runtime arguments": "get_arg_val<uint32_t>(0);",
    "ASSERT(1 > 2) failed": "ASSERT(1 > 2);",
}

BEGIN = "begin(X, OUT);"
COPIED = BEGIN + "copy_tile(X, 0, 0);"
PACKING = COPIED + "hand_over();"
MAX_ROW, SUM_ROW = "<PoolType::MAX, ReduceDim::REDUCE_ROW>", "<PoolType::SUM, ReduceDim::REDUCE_ROW>"
SFPU_MAX = "<PoolType::MAX, DataFormat::Float32"
FEED = "load(X, x, 4); load(F, f, 1); load(DIRECT, f, 1);"

# The message, and the compute kernel.
COMPUTE_RULES = {
    "already has reader.cpp as its producer": "cb_reserve_back(X, 1);",
    "reads tile 1 of buffer 0 (X), beyond the 1 tiles": BEGIN + "cb_wait_front(X, 1); copy_tile(X, 1, 0);",
    "reads tile 1 of buffer 1 (OUT) past the ring's end": LAST_SLOT.replace("X", "OUT")
    + "cb_reserve_back(OUT, 1); cb_push_back(OUT, 1);" * 2
    + "begin(OUT, FOUT, 2); copy_tile(OUT, 1, 0);",
    "packs tile 0 of buffer 1 (OUT), beyond the 0": PACKING + "pack_tile(0, OUT);",
    "packs tile 1 of buffer 1 (OUT), beyond the 1": PACKING
    + "cb_reserve_back(OUT, 1); pack_tile(0, OUT); cb_reserve_back(OUT, 1); pack_tile(0, OUT, 0);",
    "DST slot 4 does not exist": BEGIN + "copy_tile(X, 0, 4);",
    "before any full init": "copy_tile_init(X);",
    "tile_regs_acquire is out of order": BEGIN + "tile_regs_acquire();",
    "needs tile_regs_commit next": BEGIN + "tile_regs_wait();",
    "tile_regs_commit never came": "tile_regs_acquire();",
    "a math op must come between": PACKING + "copy_tile(X, 0, 1);",
    "a pack must come between": COPIED + "pack_tile(0, OUT);",
    "add_tiles runs, but the last init was for sub_tiles": BEGIN
    + "sub_tiles_init(X, X); add_tiles(X, X, 0, 0, 0);",
    "copy_tile runs, but the last init was for matmul": BEGIN + "matmul_init(X, X); copy_tile(X, 0, 0);",
    "ct 2, rt 1, kt 1) runs": BEGIN + "matmul_init(X, X); matmul_block(X, X, 0, 0, 0, 0, 2, 1, 1);",
    "does not fit the 4 tiles of DST": BEGIN
    + "matmul_block_init(X, X, 0, 9); matmul_block(X, X, 0, 0, 0, 0, 9, 1, 1);",
    "needs sqrt_tile_init, but follows exp": COPIED + "sqrt_tile_init(); exp_tile_init(); sqrt_tile(0);",
    "needs gelu_tile_init<false>": COPIED + "gelu_tile_init(); gelu_tile<false>(0);",
    "reads DST slot 0, which holds nothing": COPIED
    + "end(OUT); tile_regs_acquire(); abs_tile_init(); abs_tile(0);",
    "holds f32, but SrcA is configured for bf16": BEGIN
    + "cb_wait_front(F, 1); reconfig_data_format_srca(FOUT, F); copy_tile_init(F); copy_tile(F, 0, 0);",
    "holds f32, but SrcB is configured for bf16": BEGIN
    + "cb_wait_front(F, 1); reconfig_data_format(F, X); matmul_init(F, X); reconfig_data_format_srca(X);"
    + "matmul_tiles(F, X, 0, 0, 0);",
    "the packer is configured for bf16": PACKING + "cb_reserve_back(FOUT, 1); pack_tile(0, FOUT);",
    "so the FPU cannot read it": "begin(DIRECT, OUT); add_tiles_init(4, 4); add_tiles(4, 4, 0, 0, 0);",
    "unlike the buffer of the last init": BEGIN
    + "cb_wait_front(DIRECT, 1); reconfig_data_format_srca(DIRECT); copy_tile(DIRECT, 0, 0);",
    "not set for the bytes": BEGIN
    + "cb_reserve_back(BYTES, 1); cb_push_back(BYTES, 1); cb_wait_front(BYTES, 1);"
    + "reconfig_data_format_srca(BYTES); copy_tile_init(BYTES); copy_tile(BYTES, 0, 0);",
    "not set for the floats": BEGIN
    + "reconfig_data_format_srca<true>(BYTES); reconfig_data_format_srca(X); copy_tile(X, 0, 0);",
    "only what fits a byte": BEGIN
    + "fill_tile_init(); fill_tile_int<DataFormat::Int32>(0, 256);"
    + "pack_reconfig_data_format(BYTES); hand_over(); cb_reserve_back(BYTES, 1); pack_tile(0, BYTES);",
    "cannot resume": COPIED + f"reduce_init{MAX_ROW}(X, X, OUT); reduce_tile{MAX_ROW}(X, X, 0, 0, 0);",
    "sfpu_reduce needs sfpu_reduce_init<MAX>, but follows sfpu_reduce<MAX, REDUCE_ROW>": COPIED
    + f"sfpu_reduce_init{SFPU_MAX}>(); sfpu_reduce{SFPU_MAX}, ReduceDim::REDUCE_ROW>(0);"
    + f"sfpu_reduce{SFPU_MAX}>(0);",
    "sfpu_reduce of columns cannot take 2x1 tiles": COPIED
    + f"sfpu_reduce_init{SFPU_MAX}>(); sfpu_reduce{SFPU_MAX}>(0, 1, 2);",
    "must have one factor": "cb_reserve_back(OUT, 1); cb_push_back(OUT, 1); cb_wait_front(OUT, 1);"
    + f"{BEGIN} reduce_init{SUM_ROW}(X, OUT, OUT); reduce_tile{SUM_ROW}(X, OUT, 0, 0, 0);",
}

WARNINGS = {
    "was live at a full init": COPIED + "unary_bcast_init<BroadcastType::ROW>(X, OUT); end(OUT);",
    "packed after reduce_uninit": BEGIN
    + f"reduce_init{SUM_ROW}(X, X, OUT); reduce_tile{SUM_ROW}(X, X, 0, 0, 0); reduce_uninit(); end(OUT);",
    "packs that need the old ones may still be queued": COPIED
    + "end(OUT); unary_bcast_init<BroadcastType::ROW>(X, FOUT);",
    "while SrcB has another format": BEGIN
    + "cb_reserve_back(BYTES, 1); cb_push_back(BYTES, 1); cb_wait_front(BYTES, 1);"
    + "reconfig_data_format_srca<true>(BYTES); copy_tile_init(BYTES); copy_tile(BYTES, 0, 1);"
    + "reconfig_data_format_srca<true>(X); copy_tile_init(X); copy_tile(X, 0, 0); end(OUT);",
}


@pytest.fixture(scope="module")
def bench(tmp_path_factory):
    cases = {message: (body,) for message, body in DM_RULES.items()}
    cases |= {message: (FEED, body) for message, body in (COMPUTE_RULES | WARNINGS).items()}
    cases["late cores"] = ("ASSERT(get_absolute_logical_x() + get_absolute_logical_y() < 2);",)
    folder = tmp_path_factory.mktemp("rules")
    return Bench(folder, cases, grid=(4, 2), fp32_dest_acc_en=True, unpack_to_dest_fp32=[4])


@pytest.mark.parametrize("message", [*DM_RULES, *COMPUTE_RULES])
def test_a_broken_rule_is_named_at_its_line(bench, message):
    with pytest.raises(RunError, match=re.escape(message)) as raised:
        bench.run(message)
    fault = raised.value.diagnostics[0]
    assert message in fault.message
    assert fault.message.startswith(f"{'reader' if message in DM_RULES else 'compute'}.cpp on core (0, 0): ")
    assert Path(fault.position.file).read_text().splitlines()[fault.position.line - 1].endswith(message)


@pytest.mark.parametrize("message", WARNINGS)
def test_a_derived_rule_warns_once_for_all_cores(bench, message):
    with collect_diagnostics() as seen:
        bench.run(message)
    assert [(each.severity, message in each.message) for each in seen] == [("warning", True)]
    assert "core (0, 0)" in seen[0].message


def test_a_deadlock_says_where_each_kernel_stands(bench):
    with pytest.raises(RunError) as raised:
        bench.run("deadlock: it waits on buffer 0 (X)")
    assert [note.message for note in raised.value.diagnostics[0].notes] == [
        "reader.cpp is in cb_reserve_back(1) on buffer 0 (X), which has room for 0 of its 4 tiles",
        "compute.cpp has finished",
        "writer.cpp has finished",
    ]


def test_the_first_failing_core_is_reported(bench):
    with pytest.raises(RunError, match=r"on core \(2, 0\)"):
        bench.run("late cores")
