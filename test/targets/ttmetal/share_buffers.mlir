// RUN: ttl-opt %s --split-input-file --ttkernel-share-buffers | FileCheck %s

// The first and last share a buffer; the one that overlaps both does not. Declared indices are kept.
// CHECK:      %own = ttkernel.buffer "own" {index = 1
// CHECK-NEXT: %[[SHARED:.*]] = ttkernel.buffer "scratch_buf" {index = 0 : i64, tiles = 4 : i64, dtype = "bf16"}
// CHECK-NEXT: %second = ttkernel.buffer "second" {index = 2
// CHECK-NEXT: arith.constant
module attributes {ttkernel.launch = #ttkernel.launch<wormhole, 1, 1, tiled, []>} {
func.func @compute() attributes {ttl.kernel_thread = #ttkernel.thread<compute>} {
  %own = ttkernel.buffer "own" {index = 1 : i64, tiles = 4 : i64, dtype = "bf16"}
  %first = ttkernel.buffer "first" {index = 40 : i64, tiles = 4 : i64, dtype = "bf16", scratch = 4 : i64}
  %second = ttkernel.buffer "second" {index = 41 : i64, tiles = 4 : i64, dtype = "bf16", scratch = 4 : i64}
  %third = ttkernel.buffer "third" {index = 42 : i64, tiles = 4 : i64, dtype = "bf16", scratch = 4 : i64}
  %c4 = arith.constant 4 : index
  ttkernel.cb_reserve_back(%first, %c4)
  ttkernel.cb_push_back(%first, %c4)
  ttkernel.cb_wait_front(%first, %c4)
  ttkernel.cb_reserve_back(%second, %c4)
  ttkernel.cb_push_back(%second, %c4)
  ttkernel.cb_wait_front(%second, %c4)
  ttkernel.cb_pop_front(%first, %c4)
  ttkernel.cb_reserve_back(%third, %c4)
  ttkernel.cb_push_back(%third, %c4)
  ttkernel.cb_wait_front(%third, %c4)
  ttkernel.cb_pop_front(%second, %c4)
  ttkernel.cb_pop_front(%third, %c4)
  return
}
}

// -----

// With memory short, a small value takes the whole of a larger one's buffer.
// CHECK:      %[[SHARED:.*]] = ttkernel.buffer "scratch_buf" {index = 0 : i64, tiles = 600
// CHECK:      ttkernel.cb_pop_front(%[[SHARED]], %large)
// CHECK-NEXT: %[[WHOLE:.*]] = arith.constant 600
// CHECK-NEXT: ttkernel.cb_reserve_back(%[[SHARED]], %[[WHOLE]])
module attributes {ttkernel.launch = #ttkernel.launch<wormhole, 1, 1, tiled, []>} {
func.func @compute() attributes {ttl.kernel_thread = #ttkernel.thread<compute>} {
  %first = ttkernel.buffer "first" {index = 40 : i64, tiles = 600 : i64, dtype = "bf16", scratch = 600 : i64}
  %second = ttkernel.buffer "second" {index = 41 : i64, tiles = 400 : i64, dtype = "bf16", scratch = 400 : i64}
  %large = arith.constant 600 : index
  %small = arith.constant 400 : index
  ttkernel.cb_reserve_back(%first, %large)
  ttkernel.cb_push_back(%first, %large)
  ttkernel.cb_wait_front(%first, %large)
  ttkernel.cb_pop_front(%first, %large)
  ttkernel.cb_reserve_back(%second, %small)
  ttkernel.cb_push_back(%second, %small)
  ttkernel.cb_wait_front(%second, %small)
  ttkernel.cb_pop_front(%second, %small)
  return
}
}
