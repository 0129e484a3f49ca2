// RUN: ttl-opt %s --ttl-forward-sums | FileCheck %s
!T = !ttcore.tile<32x32, bf16>
!B = tensor<2x2x!T>
!CB = !ttl.cb<[2, 2], !T, 2>
func.func @compute() attributes {ttl.kernel_thread = #ttkernel.thread<compute>} {
  %in = ttl.bind_cb {cb_index = 0, block_count = 2} : !CB
  %sums = ttl.bind_cb {cb_index = 1, block_count = 2} : !CB
  %out = ttl.bind_cb {cb_index = 2, block_count = 2} : !CB
  %plain = ttl.bind_cb {cb_index = 3, block_count = 2} : !CB
  %deep = ttl.bind_cb {cb_index = 4, block_count = 2} : !CB
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %a = ttl.cb_wait %in : !CB -> !B
  %first = ttl.exp %a : !B -> !B

  // A buffer that feeds itself becomes a carried value, and what it started from is added afterwards.
  // CHECK:      %first = ttl.exp
  // CHECK-NEXT: %[[ZERO:.*]] = ttl.fill 0
  // CHECK-NEXT: %[[SUM:.*]] = scf.for {{.*}} iter_args(%[[OLD:.*]] = %[[ZERO]])
  // CHECK-NEXT:   %p = ttl.matmul
  // CHECK-NEXT:   %next = ttl.add %[[OLD]], %p
  // CHECK-NEXT:   scf.yield %next
  // CHECK-NEXT: }
  // CHECK-NEXT: ttl.add %first, %[[SUM]]
  %s = ttl.cb_reserve %sums : !CB -> !B
  ttl.store %first, %s : !B, !B
  ttl.cb_push %sums : !CB
  scf.for %i = %c0 to %c4 step %c1 {
    %old = ttl.cb_wait %sums : !CB -> !B
    %new = ttl.cb_reserve %sums : !CB -> !B
    %p = ttl.matmul %a, %a : !B, !B -> !B
    %next = ttl.add %old, %p : !B, !B -> !B
    ttl.store %next, %new : !B, !B
    ttl.cb_push %sums : !CB
    ttl.cb_pop %sums : !CB
  }
  %total = ttl.cb_wait %sums : !CB -> !B

  // Accumulating stores become one.
  // CHECK-NOT:  accumulate
  // CHECK:      ttl.store %{{.*}}, %o :
  // CHECK-NEXT: ttl.cb_push %out
  %o = ttl.cb_reserve %out : !CB -> !B
  ttl.store %total, %o : !B, !B
  %q = ttl.matmul %a, %a : !B, !B -> !B
  ttl.store %q, %o {accumulate} : !B, !B
  ttl.cb_pop %sums : !CB
  ttl.cb_push %out : !CB

  // Left alone: a sum with no product, and a buffer in which two blocks wait.
  // CHECK:      ttl.store %a, %r {accumulate}
  // CHECK:      %one = ttl.cb_wait %deep
  %r = ttl.cb_reserve %plain : !CB -> !B
  ttl.store %a, %r {accumulate} : !B, !B
  ttl.cb_push %plain : !CB
  %d = ttl.cb_reserve %deep : !CB -> !B
  ttl.store %a, %d : !B, !B
  ttl.cb_push %deep : !CB
  %e = ttl.cb_reserve %deep : !CB -> !B
  ttl.store %a, %e : !B, !B
  ttl.cb_push %deep : !CB
  %one = ttl.cb_wait %deep : !CB -> !B
  %m = ttl.matmul %a, %a : !B, !B -> !B
  %more = ttl.add %one, %m : !B, !B -> !B
  ttl.cb_pop %deep : !CB
  ttl.cb_pop %in : !CB
  return
}
