// RUN: ttl-opt %s --split-input-file --verify-diagnostics --ttl-lower-formats | FileCheck %s
!Int = !ttcore.tile<32x32, si32>
!Float = !ttcore.tile<32x32, bf16>
!I = tensor<1x1x!Int>
!F = tensor<1x1x!Float>
!ICB = !ttl.cb<[1, 1], !Int, 2>
!FCB = !ttl.cb<[1, 1], !Float, 2>
func.func @compute() attributes {ttl.kernel_thread = #ttkernel.thread<compute>} {
  %ints = ttl.bind_cb {cb_index = 0, block_count = 2} : !ICB
  %floats = ttl.bind_cb {cb_index = 1, block_count = 2} : !FCB
  // CHECK:      %[[ZERO:.*]] = ttl.fill 0
  // CHECK-NEXT: %[[MINUS:.*]] = ttl.sub %[[ZERO]], %a
  // CHECK-NEXT: %[[ABS:.*]] = ttl.max %a, %[[MINUS]]
  // CHECK-NOT:  ttl.store
  // CHECK:      %[[SUM:.*]] = ttl.add
  // CHECK-NEXT: ttl.store %[[SUM]], %o :
  // CHECK-NEXT: ttl.cb_push %ints
  %a = ttl.fill 3.0 : !I
  %o = ttl.cb_reserve %ints : !ICB -> !I
  %b = ttl.abs %a : !I -> !I
  ttl.store %a, %o : !I, !I
  ttl.store %b, %o {accumulate} : !I, !I
  ttl.cb_push %ints : !ICB

  // Floats are left alone.
  // CHECK:      %y = ttl.abs %x
  // CHECK:      ttl.store %y, %p {accumulate}
  %x = ttl.fill 3.0 : !F
  %y = ttl.abs %x : !F -> !F
  %p = ttl.cb_reserve %floats : !FCB -> !F
  ttl.store %x, %p : !F, !F
  ttl.store %y, %p {accumulate} : !F, !F
  ttl.cb_push %floats : !FCB
  return
}

// -----
!Int = !ttcore.tile<32x32, si32>
!I = tensor<1x1x!Int>
!CB = !ttl.cb<[1, 1], !Int, 2>
func.func @compute() attributes {ttl.kernel_thread = #ttkernel.thread<compute>} {
  %cb = ttl.bind_cb {cb_index = 0, block_count = 2} : !CB
  %c1 = arith.constant 1 : index
  %one = ttl.fill 1.0 : !I
  %first = ttl.cb_reserve %cb : !CB -> !I
  %last = scf.for %i = %c1 to %c1 step %c1 iter_args(%held = %first) -> !I {
    // expected-error @below {{not supported: a sum in a carried block of i32}}
    ttl.store %one, %held {accumulate} : !I, !I
    ttl.cb_push %cb : !CB
    %next = ttl.cb_reserve %cb : !CB -> !I
    scf.yield %next : !I
  }
  ttl.store %one, %last : !I, !I
  ttl.cb_push %cb : !CB
  return
}
