// RUN: ttl-opt %s --split-input-file --verify-diagnostics -p 'ttl-verify-rewrites{fifo=true}' | FileCheck %s

!tile = !ttcore.tile<32x32, f32>
!block = tensor<1x1x!tile>
!cb = !ttl.cb<[1, 1], !tile, 2>

// A batch that its ring holds is left as it is.
// CHECK-LABEL: @batch_that_fits
// CHECK: ttl.cb_reserve %{{.*}} {ttl.batched}
func.func @batch_that_fits() attributes {ttl.kernel_thread = #ttkernel.thread<compute>} {
  %cb = ttl.bind_cb {cb_index = 0, block_count = 2} : !cb
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %one = ttl.fill 1.0 : !block
  scf.for %i = %c0 to %c2 step %c1 {
    %o = ttl.cb_reserve %cb {ttl.batched} : !cb -> !block
    ttl.store %one, %o : !block, !block
    ttl.cb_push %cb {ttl.batched} : !cb
  }
  return
}

// -----

!tile = !ttcore.tile<32x32, f32>
!block = tensor<1x1x!tile>
!cb = !ttl.cb<[1, 1], !tile, 2>

func.func @batch_that_feeds_itself() attributes {ttl.kernel_thread = #ttkernel.thread<compute>} {
  %cb = ttl.bind_cb {cb_index = 0, block_count = 2} : !cb
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %one = ttl.fill 1.0 : !block
  scf.for %i = %c0 to %c2 step %c1 {
    %o = ttl.cb_reserve %cb {ttl.batched} : !cb -> !block
    ttl.store %one, %o : !block, !block
    ttl.cb_push %cb {ttl.batched} : !cb
    // expected-error @below {{internal error: after the compiler's rewrites, deadlock on core (0, 0)}}
    %a = ttl.cb_wait %cb {ttl.batched} : !cb -> !block
    ttl.cb_pop %cb {ttl.batched} : !cb
  }
  return
}

// -----

!tile = !ttcore.tile<32x32, f32>
!block = tensor<1x1x!tile>
!cb = !ttl.cb<[1, 1], !tile, 2>

func.func @newer_block_first() attributes {ttl.kernel_thread = #ttkernel.thread<compute>} {
  %cb = ttl.bind_cb {cb_index = 0, block_count = 2} : !cb
  %one = ttl.fill 1.0 : !block
  %a = ttl.cb_reserve %cb : !cb -> !block
  %b = ttl.cb_reserve %cb : !cb -> !block
  ttl.store %one, %b : !block, !block
  // expected-error @below {{this releases a block that is not the oldest}}
  ttl.cb_push %cb : !cb
  ttl.store %one, %a : !block, !block
  ttl.cb_push %cb : !cb
  return
}

// -----

!tile = !ttcore.tile<32x32, f32>
!block = tensor<1x1x!tile>
!cb = !ttl.cb<[1, 1], !tile, 2>

func.func @window_across_the_end() attributes {ttl.kernel_thread = #ttkernel.thread<compute>} {
  %cb = ttl.bind_cb {cb_index = 0, block_count = 2} : !cb
  %first = ttl.cb_reserve %cb : !cb -> !block
  ttl.cb_push %cb : !cb
  %taken = ttl.cb_wait %cb : !cb -> !block
  ttl.cb_pop %cb : !cb
  // expected-error @below {{this reaches past the end of buffer 0}}
  %a = ttl.cb_reserve %cb {num_tiles = 2 : i64} : !cb -> !block
  %b = ttl.cb_reserve %cb {num_tiles = 0 : i64, tile_offset = 1 : i64} : !cb -> !block
  ttl.cb_push %cb {num_tiles = 2 : i64} : !cb
  return
}

// -----

!tile = !ttcore.tile<32x32, f32>
!block = tensor<1x1x!tile>
!cb = !ttl.cb<[1, 1], !tile, 2>

func.func @blocks_that_change_places() attributes {ttl.kernel_thread = #ttkernel.thread<compute>} {
  %cb = ttl.bind_cb {cb_index = 0, block_count = 2} : !cb
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %one = ttl.fill 1.0 : !block
  %a = ttl.cb_reserve %cb {num_tiles = 2 : i64} : !cb -> !block
  %b = ttl.cb_reserve %cb {num_tiles = 0 : i64, tile_offset = 1 : i64} : !cb -> !block
  %r:2 = scf.for %i = %c0 to %c2 step %c1 iter_args(%x = %a, %y = %b) -> (!block, !block) {
    // expected-error @below {{this addresses block 0 of buffer 0, but needs block 1}}
    ttl.store %one, %x : !block, !block
    scf.yield %y, %x : !block, !block
  }
  ttl.cb_push %cb {num_tiles = 2 : i64} : !cb
  return
}
