// RUN: ttl-opt %s --split-input-file --verify-diagnostics --convert-ttl-to-ttkernel=prepare=false --ttkernel-share-buffers
!T = !ttcore.tile<32x32, bf16>
!B = tensor<2x2x!T>
!CB = !ttl.cb<[2, 2], !T, 2>
func.func @compute() attributes {ttl.kernel_thread = #ttkernel.thread<compute>} {
  %in = ttl.bind_cb {cb_index = 0, block_count = 2} : !CB
  %out = ttl.bind_cb {cb_index = 1, block_count = 2} : !CB
  // expected-error @below {{run ttl-insert-cb-sync first}}
  %a = ttl.cb_wait %in : !CB -> !B
  return
}

// -----
!T = !ttcore.tile<32x32, bf16>
!B = tensor<2x2x!T>
!CB = !ttl.cb<[2, 2], !T, 2>
func.func @compute() attributes {ttl.kernel_thread = #ttkernel.thread<compute>} {
  %in = ttl.bind_cb {cb_index = 0, block_count = 2} : !CB
  %out = ttl.bind_cb {cb_index = 1, block_count = 2} : !CB
  %a = ttl.cb_wait %in : !CB -> !B
  // expected-error @below {{run ttl-resolve-blocks first}}
  %b = ttl.attach_cb %a, %in : (!B, !CB) -> !B
  ttl.cb_pop %in : !CB
  return
}

// -----
!T = !ttcore.tile<32x32, bf16>
!B = tensor<2x2x!T>
!CB = !ttl.cb<[2, 2], !T, 2>
func.func @compute() attributes {ttl.kernel_thread = #ttkernel.thread<compute>} {
  %in = ttl.bind_cb {cb_index = 0, block_count = 2} : !CB
  %out = ttl.bind_cb {cb_index = 1, block_count = 2} : !CB
  %a = ttl.cb_wait %in : !CB -> !B
  %o = ttl.cb_reserve %out : !CB -> !B
  %e = ttl.exp %a : !B -> !B
  // expected-error @below {{run ttl-place-values first}}
  %t = ttl.transpose %e : !B -> !B
  ttl.store %t, %o : !B, !B
  ttl.cb_pop %in : !CB
  ttl.cb_push %out : !CB
  return
}

// -----
!T = !ttcore.tile<32x32, f32>
!B = tensor<2x2x!T>
!CB = !ttl.cb<[2, 2], !T, 2>
func.func @compute() attributes {ttl.kernel_thread = #ttkernel.thread<compute>} {
  %in = ttl.bind_cb {cb_index = 0, block_count = 2} : !CB
  %out = ttl.bind_cb {cb_index = 1, block_count = 2} : !CB
  %a = ttl.cb_wait %in : !CB -> !B
  %o = ttl.cb_reserve %out : !CB -> !B
  // expected-error @below {{the FPU and the SFPU cannot share an f32 buffer}}
  %m = ttl.matmul %a, %a : !B, !B -> !B
  %s = ttl.add %m, %a : !B, !B -> !B
  ttl.store %s, %o : !B, !B
  ttl.cb_pop %in : !CB
  ttl.cb_push %out : !CB
  return
}

// -----
func.func @compute() attributes {ttl.kernel_thread = #ttkernel.thread<compute>} {
  ttl.signpost "outer"
  // expected-warning @below {{this signpost is left out}}
  ttl.signpost "never opened" {is_end}
  ttl.signpost "outer" {is_end}
  return
}

// -----
module attributes {ttl.flat = #ttl.flat<name = "f", align = 16, tile_length = 1024>} {
func.func @compute() attributes {ttl.kernel_thread = #ttkernel.thread<compute>} {
  // expected-error @below {{f16 is not supported for ttmetal}}
  %cb = ttl.bind_cb {cb_index = 0, block_count = 1} : <[1024], f16, 1>
  %0 = ttl.cb_reserve %cb : <[1024], f16, 1> -> tensor<1024xf16>
  ttl.cb_push %cb : <[1024], f16, 1>
  return
}
}

// -----
module attributes {ttl.flat = #ttl.flat<name = "f", align = 16, tile_length = 96>} {
func.func @compute() attributes {ttl.kernel_thread = #ttkernel.thread<compute>} {
  // expected-error @below {{a flat block must be a multiple of 1024 elements}}
  %cb = ttl.bind_cb {cb_index = 0, block_count = 1} : <[96], f32, 1>
  %0 = ttl.cb_reserve %cb : <[96], f32, 1> -> tensor<96xf32>
  ttl.cb_push %cb : <[96], f32, 1>
  return
}
}

// -----
module attributes {ttl.flat = #ttl.flat<name = "f", align = 16, tile_length = 1024>} {
func.func @compute() attributes {ttl.kernel_thread = #ttkernel.thread<compute>} {
  // expected-error @below {{may only add and compare multiples of 1024}}
  %c1 = arith.constant 1 : index
  %0 = arith.addi %c1, %c1 : index
  return
}
}

// -----
func.func @call(%i: index) {
  // expected-error @below {{its operands must be (!ttkernel.cb, index)}}
  "ttkernel.cb_wait_front"(%i, %i) : (index, index) -> ()
  return
}

// -----
func.func @call(%i: index) {
  // expected-error @below {{"true" is not one of its template arguments}}
  ttkernel.gelu_tile<"true">(%i)
  return
}

// -----
func.func @call(%cb: !ttkernel.cb) {
  // expected-error @below {{a buffer must come straight from ttkernel.buffer}}
  ttkernel.copy_tile_init(%cb)
  return
}

// -----
// expected-error @below {{the dtype is f16, but must be bf16, f32, bfp8}}
%0 = ttkernel.buffer "x" {index = 0 : i64, tiles = 1 : i64, dtype = "f16"}

// -----
// expected-error @below {{expected flat or tiled}}
module attributes {ttkernel.launch = #ttkernel.launch<wormhole, 1, 1, sharded, []>} {}

// -----
!T = !ttcore.tile<32x32, bf16>
!B = tensor<2x2x!T>
!CB = !ttl.cb<[2, 2], !T, 2>
func.func @compute() attributes {ttl.kernel_thread = #ttkernel.thread<compute>} {
  %in = ttl.bind_cb {cb_index = 0, block_count = 2} : !CB
  // expected-error @below {{ttl.batched needs an acquire that has it, in the body of the same loop}}
  %a = ttl.cb_wait %in {ttl.batched} : !CB -> !B
  ttl.cb_pop %in {ttl.batched} : !CB
  return
}

// -----
!T = !ttcore.tile<32x32, bf16>
!B = tensor<2x2x!T>
!CB = !ttl.cb<[2, 2], !T, 2>
func.func @compute() attributes {ttl.kernel_thread = #ttkernel.thread<compute>} {
  %in = ttl.bind_cb {cb_index = 0, block_count = 2} : !CB
  %c1 = arith.constant 1 : index
  %x = ttl.core_x : index
  scf.for %i = %c1 to %x step %c1 {
    // expected-error @below {{ttl.batched needs a loop that counts from 0 to a constant}}
    %a = ttl.cb_wait %in {ttl.batched} : !CB -> !B
    ttl.cb_pop %in {ttl.batched} : !CB
  }
  return
}

// -----
!T = !ttcore.tile<32x32, bf16>
!B = tensor<2x2x!T>
!CB = !ttl.cb<[2, 2], !T, 2>
func.func @compute() attributes {ttl.kernel_thread = #ttkernel.thread<compute>} {
  %out = ttl.bind_cb {cb_index = 0, block_count = 2} : !CB
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %one = ttl.fill 1.0 : !B
  // expected-error @below {{run ttl-carry-in-buffers first}}
  %last = scf.for %i = %c0 to %c1 step %c1 iter_args(%value = %one) -> (!B) {
    scf.yield %value : !B
  }
  %o = ttl.cb_reserve %out : !CB -> !B
  ttl.store %last, %o : !B, !B
  ttl.cb_push %out : !CB
  return
}
