// RUN: ttl-opt %cases/sync/reversed_eight.mlir --ttl-insert-cb-sync --ttl-coalesce-dfb-acquires -o %t
// RUN: FileCheck %s --check-prefix=EIGHT < %t
// RUN: ttl-opt %t --ttl-coalesce-dfb-acquires | diff - %t
// RUN: ttl-opt %cases/forms/already_coalesced.mlir --ttl-auto-sync | FileCheck %s --check-prefix=EIGHT
// RUN: ttl-opt %t -t ttmetal | FileCheck %s --check-prefix=CPP
// RUN: ttl-opt %cases/sync/square_blocks.mlir --ttl-auto-sync | FileCheck %s --check-prefix=SQUARE
// RUN: ttl-opt %cases/sync/reserves_out_of_order.mlir --ttl-auto-sync | FileCheck %s --check-prefix=RESERVES
// RUN: ttl-opt %cases/sync/early_pop.mlir --ttl-auto-sync 2>&1 | FileCheck %s --check-prefix=GROWING
// RUN: ttl-opt %cases/sync/one_at_a_time.mlir --ttl-auto-sync | FileCheck %s --check-prefix=ALONE
// RUN: ttl-opt %cases/sync/held_across_loop.mlir --ttl-auto-sync | FileCheck %s --check-prefix=ALONE
// RUN: ttl-opt %s --split-input-file --verify-diagnostics --ttl-auto-sync --ttl-verify-protocol

// EIGHT-LABEL: @compute
// EIGHT: ttl.cb_wait %{{[0-9]+}} {num_tiles = 8 : i64}
// EIGHT: ttl.cb_wait %{{[0-9]+}} {num_tiles = 0 : i64, tile_offset = 1 : i64}
// EIGHT-COUNT-5: ttl.cb_wait %{{[0-9]+}} {num_tiles = 0 : i64, tile_offset = {{[2-6]}} : i64}
// EIGHT: ttl.cb_wait %{{[0-9]+}} {num_tiles = 0 : i64, tile_offset = 7 : i64}
// EIGHT-NOT: ttl.cb_pop %{{[0-9]+}} :
// EIGHT: ttl.cb_pop %{{[0-9]+}} {num_tiles = 8 : i64}
// EIGHT-NOT: ttl.cb_pop
// EIGHT: return

// CPP-LABEL: // compute.cpp
// CPP-NOT: _front({{.*}}, 1);
// CPP: cb_wait_front({{.*}}, 8);
// CPP-NOT: {{cb_wait_front|cb_pop_front.*, 1}}
// CPP: cb_pop_front({{.*}}, 8);
// CPP-NOT: _front
// CPP: // writer.cpp

// SQUARE: ttl.cb_wait %{{[0-9]+}} {num_tiles = 8 : i64}
// SQUARE: ttl.cb_wait %{{[0-9]+}} {num_tiles = 0 : i64, tile_offset = 4 : i64}
// SQUARE: ttl.cb_pop %{{[0-9]+}} {num_tiles = 8 : i64}

// RESERVES: ttl.cb_reserve %{{[0-9]+}} {num_tiles = 2 : i64}
// RESERVES: ttl.cb_reserve %{{[0-9]+}} {num_tiles = 0 : i64, tile_offset = 1 : i64}
// RESERVES: ttl.cb_push %{{[0-9]+}} {num_tiles = 2 : i64}

// GROWING: remark: buffer 0 gets growing waits and early pops, because one window would need 3 blocks, and block_count is 2
// GROWING-LABEL: @compute
// GROWING: ttl.cb_wait %{{[0-9]+}} {num_tiles = 2 : i64}
// GROWING: ttl.cb_pop %{{[0-9]+}} {num_tiles = 1 : i64}
// GROWING: ttl.cb_wait %{{[0-9]+}} {num_tiles = 2 : i64, tile_offset = 1 : i64}
// GROWING: ttl.cb_pop %{{[0-9]+}} {num_tiles = 2 : i64}

// ALONE-NOT: num_tiles
// ALONE: @compute
// ALONE-NOT: num_tiles

!tile = !ttcore.tile<32x32, bf16>
!block = tensor<1x1x!tile>
!ring = !ttl.cb<[1, 1], !tile, 4>
func.func @wrong_offset() attributes {ttl.kernel_thread = #ttkernel.thread<compute>} {
  %cb = ttl.bind_cb{cb_index = 0, block_count = 4} : !ring
  %a = ttl.cb_wait %cb {num_tiles = 3} : !ring -> !block
  // expected-error @below {{tile_offset is 2, but the next block of the buffer is at 1}}
  %b = ttl.cb_wait %cb {num_tiles = 0, tile_offset = 2} : !ring -> !block
  return
}

// -----
!tile = !ttcore.tile<32x32, bf16>
!block = tensor<1x1x!tile>
!ring = !ttl.cb<[1, 1], !tile, 4>
func.func @not_covered() attributes {ttl.kernel_thread = #ttkernel.thread<compute>} {
  %cb = ttl.bind_cb{cb_index = 0, block_count = 4} : !ring
  %a = ttl.cb_wait %cb : !ring -> !block
  // expected-error @below {{num_tiles is 0, but no earlier acquire covers this block}}
  %b = ttl.cb_wait %cb {num_tiles = 0, tile_offset = 1} : !ring -> !block
  %c = ttl.cb_wait %cb {num_tiles = 0, tile_offset = 2} : !ring -> !block // expected-error {{covers}}
  %d = ttl.cb_wait %cb {num_tiles = 0, tile_offset = 3} : !ring -> !block // expected-error {{covers}}
  %e = ttl.cb_reserve %cb : !ring -> !block // expected-error {{block_count is 4}}
  // expected-note @-7 {{raise block_count}}
  ttl.cb_pop %cb {num_tiles = 4} : !ring
  return
}

// -----
!tile = !ttcore.tile<32x32, bf16>
!block = tensor<1x1x!tile>
!ring = !ttl.cb<[1, 1], !tile, 4>
func.func @too_many() attributes {ttl.kernel_thread = #ttkernel.thread<compute>} {
  %cb = ttl.bind_cb{cb_index = 0, block_count = 4} : !ring
  %a = ttl.cb_wait %cb : !ring -> !block
  // expected-error @below {{this releases 2 blocks, but the thread holds 1}}
  ttl.cb_pop %cb {num_tiles = 2} : !ring
  return
}

// -----
!tile = !ttcore.tile<32x32, bf16>
!block = tensor<1x1x!tile>
!ring = !ttl.cb<[1, 1], !tile, 4>
func.func @too_soon() attributes {ttl.kernel_thread = #ttkernel.thread<compute>} {
  %cb = ttl.bind_cb{cb_index = 0, block_count = 4} : !ring
  %a = ttl.cb_wait %cb : !ring -> !block // expected-note {{acquired here}}
  // expected-error @below {{this releases a block that is used later}}
  ttl.cb_pop %cb {num_tiles = 1} : !ring
  %x = ttl.exp %a : !block -> !block
  return
}

// -----
!tile = !ttcore.tile<32x32, bf16>
!block = tensor<1x1x!tile>
!ring = !ttl.cb<[1, 1], !tile, 4>
func.func @in_one_arm() attributes {ttl.kernel_thread = #ttkernel.thread<compute>} {
  %cb = ttl.bind_cb{cb_index = 0, block_count = 4} : !ring
  %core = ttl.core_x : index
  %zero = arith.constant 0 : index
  %first = arith.cmpi eq, %core, %zero : index
  %a = ttl.cb_wait %cb : !ring -> !block
  // expected-error @below {{each path must release the same held blocks}}
  scf.if %first {
    ttl.cb_pop %cb {num_tiles = 1} : !ring
  }
  return
}
