// RUN: ttl-opt %s --split-input-file --ttl-place-values | FileCheck %s
!T = !ttcore.tile<32x32, bf16>
!B = tensor<2x2x!T>
!CB = !ttl.cb<[2, 2], !T, 2>

// An expression moves to its store, and the pop after it. Dead arithmetic goes.
// CHECK-NOT:  ttl.scratch
// CHECK:      %a = ttl.cb_wait %in
// CHECK-NEXT: %e = ttl.exp %a
// CHECK-NEXT: %s = ttl.add %e, %e
// CHECK-NEXT: ttl.store %s, %o
// CHECK-NEXT: ttl.cb_pop %in
func.func @compute() attributes {ttl.kernel_thread = #ttkernel.thread<compute>} {
  %in = ttl.bind_cb {cb_index = 0, block_count = 2} : !CB
  %out = ttl.bind_cb {cb_index = 1, block_count = 2} : !CB
  %o = ttl.cb_reserve %out : !CB -> !B
  %a = ttl.cb_wait %in : !CB -> !B
  %e = ttl.exp %a : !B -> !B
  %dead = ttl.sin %a : !B -> !B
  ttl.cb_pop %in : !CB
  %s = ttl.add %e, %e : !B, !B -> !B
  ttl.store %s, %o : !B, !B
  ttl.cb_push %out : !CB
  return
}

// -----
!T = !ttcore.tile<32x32, bf16>
!B = tensor<2x2x!T>
!CB = !ttl.cb<[2, 2], !T, 2>

// A pop never passes an acquire that may block, so the whole expression is computed before it.
// CHECK:      %e = ttl.exp %a
// CHECK-NEXT: %n = ttl.neg %e
// CHECK-NEXT: ttl.store %n,
// CHECK-NEXT: ttl.cb_push %neg
// CHECK-NEXT: %[[KEPT:.*]] = ttl.cb_wait %neg
// CHECK-NEXT: ttl.cb_pop %in
// CHECK-NEXT: %o = ttl.cb_reserve %out
// CHECK-NEXT: ttl.store %[[KEPT]], %o
// CHECK-NEXT: ttl.cb_pop %neg
func.func @compute() attributes {ttl.kernel_thread = #ttkernel.thread<compute>} {
  %in = ttl.bind_cb {cb_index = 0, block_count = 2} : !CB
  %out = ttl.bind_cb {cb_index = 1, block_count = 2} : !CB
  %a = ttl.cb_wait %in : !CB -> !B
  %e = ttl.exp %a : !B -> !B
  %n = ttl.neg %e : !B -> !B
  ttl.cb_pop %in : !CB
  %o = ttl.cb_reserve %out : !CB -> !B
  ttl.store %n, %o : !B, !B
  ttl.cb_push %out : !CB
  return
}

// -----
!T = !ttcore.tile<32x32, bf16>
!B = tensor<2x2x!T>
!CB = !ttl.cb<[2, 2], !T, 2>
!R = tensor<2x1x!T>

// Work stays out of a loop, but a broadcast goes in. The reciprocal shares the reduction's section.
// CHECK:      ttl.typecast %e
// CHECK-NEXT: ttl.store
// CHECK:      %[[E:.*]] = ttl.cb_wait %exp
// CHECK:      %[[TERMS:.*]] = ttl.typecast %[[E]] {unrounded}
// CHECK-NEXT: %total = ttl.reduce %[[TERMS]]
// CHECK-NEXT: %share = ttl.recip %total
// CHECK-NEXT: ttl.typecast %share
// CHECK-NEXT: ttl.store
// CHECK:      scf.for
// CHECK:        %spread = ttl.block.broadcast
// CHECK-NEXT:   %[[AGAIN:.*]] = ttl.typecast %[[E]] {unrounded}
// CHECK-NEXT:   %y = ttl.mul %[[AGAIN]], %spread
// CHECK:      }
// CHECK-DAG:  ttl.cb_pop %exp
// CHECK-DAG:  ttl.cb_pop %recip
func.func @compute() attributes {ttl.kernel_thread = #ttkernel.thread<compute>} {
  %in = ttl.bind_cb {cb_index = 0, block_count = 2} : !CB
  %out = ttl.bind_cb {cb_index = 1, block_count = 2} : !CB
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %a = ttl.cb_wait %in : !CB -> !B
  %e = ttl.exp %a : !B -> !B
  %one = ttl.fill 1.0 : tensor<1x1x!T>
  %total = ttl.reduce %e, %one 0 : i32 [1] : (!B, tensor<1x1x!T>) -> !R
  %share = ttl.recip %total : !R -> !R
  %spread = ttl.block.broadcast %share dims = [1], shape = [2, 2] : !R -> !B
  scf.for %i = %c0 to %c4 step %c1 {
    %o = ttl.cb_reserve %out : !CB -> !B
    %y = ttl.mul %e, %spread : !B, !B -> !B
    ttl.store %y, %o : !B, !B
    ttl.cb_push %out : !CB
  }
  ttl.cb_pop %in : !CB
  return
}

// -----
!T = !ttcore.tile<32x32, bf16>
!B = tensor<1x1x!T>
!CB = !ttl.cb<[1, 1], !T, 2>

// Here the zeros around the reduction's result are seen, so it is packed before the next op.
// CHECK:      %total = ttl.reduce
// CHECK-NEXT: ttl.typecast %total
// CHECK-NEXT: ttl.store
// CHECK:      ttl.exp
func.func @compute() attributes {ttl.kernel_thread = #ttkernel.thread<compute>} {
  %in = ttl.bind_cb {cb_index = 0, block_count = 2} : !CB
  %out = ttl.bind_cb {cb_index = 1, block_count = 2} : !CB
  %a = ttl.cb_wait %in : !CB -> !B
  %o = ttl.cb_reserve %out : !CB -> !B
  %one = ttl.fill 1.0 : !B
  %total = ttl.reduce %a, %one 0 : i32 [1] : (!B, !B) -> !B
  %e = ttl.exp %total : !B -> !B
  ttl.store %e, %o : !B, !B
  ttl.cb_push %out : !CB
  ttl.cb_pop %in : !CB
  return
}
