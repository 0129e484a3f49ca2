// RUN: ttl-opt %s --split-input-file --ttl-carry-in-buffers | FileCheck %s
!T = !ttcore.tile<32x32, bf16>
!B = tensor<2x2x!T>
!CB = !ttl.cb<[2, 2], !T, 2>

// A computed value gets a ring of two in f32; a scalar and an acquired block stay where they are.
// CHECK:      %carried = ttl.bind_cb {cb_index = 2, block_count = 2} {ttl.scratch} : {{.*}}f32
// CHECK:      %[[START:.*]] = ttl.typecast %start
// CHECK-NEXT: ttl.store %[[START]],
// CHECK-NEXT: ttl.cb_push %carried
// CHECK-NEXT: scf.for {{.*}} iter_args(%n = %c0, %held = %first)
// CHECK-NEXT:   %x = ttl.cb_wait %carried
// CHECK-NEXT:   %[[OLD:.*]] = ttl.typecast %x {unrounded}
// CHECK-NEXT:   %new = ttl.mul %[[OLD]], %held
// CHECK:        %[[NEW:.*]] = ttl.typecast %new
// CHECK-NEXT:   ttl.store %[[NEW]],
// CHECK-NEXT:   ttl.cb_push %carried
// CHECK-NEXT:   ttl.cb_pop %carried
// CHECK-NEXT:   scf.yield %i, %next
// CHECK:      %[[LAST:.*]] = ttl.cb_wait %carried
// CHECK:      %[[VIEW:.*]] = ttl.typecast %[[LAST]] {unrounded}
// CHECK-NEXT: ttl.store %[[VIEW]], %o
// CHECK-NEXT: ttl.cb_pop %carried
func.func @compute() attributes {ttl.kernel_thread = #ttkernel.thread<compute>} {
  %in = ttl.bind_cb {cb_index = 0, block_count = 2} : !CB
  %out = ttl.bind_cb {cb_index = 1, block_count = 2} : !CB
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %start = ttl.fill 1.0 : !B
  %first = ttl.cb_wait %in : !CB -> !B
  %r:3 = scf.for %i = %c0 to %c4 step %c1 iter_args(%x = %start, %n = %c0, %held = %first) -> (!B, index, !B) {
    %new = ttl.mul %x, %held : !B, !B -> !B
    ttl.cb_pop %in : !CB
    %next = ttl.cb_wait %in : !CB -> !B
    scf.yield %new, %i, %next : !B, index, !B
  }
  ttl.cb_pop %in : !CB
  %o = ttl.cb_reserve %out : !CB -> !B
  ttl.store %r#0, %o : !B, !B
  ttl.cb_push %out : !CB
  return
}

// -----
!T = !ttcore.tile<32x32, bf16>
!B = tensor<2x2x!T>
!CB = !ttl.cb<[2, 2], !T, 2>

// A sum of matmuls accumulates, and needs no zeros to start from.
// CHECK:      %[[SUM:.*]] = ttl.cb_reserve %sum
// CHECK-NEXT: scf.for
// CHECK:        %[[TERM:.*]] = ttl.typecast %product
// CHECK-NEXT:   ttl.store %[[TERM]], %[[SUM]] {accumulate}
// CHECK:      ttl.cb_push %sum
// CHECK-NEXT: ttl.cb_wait %sum
// CHECK-NEXT: scf.if %yes {
// CHECK:        ttl.cb_push %chosen
// CHECK-NEXT: } else {
// CHECK:        ttl.cb_push %chosen
// CHECK-NEXT: }
// CHECK-NEXT: ttl.cb_pop %sum
// CHECK-NEXT: ttl.cb_wait %chosen
func.func @compute() attributes {ttl.kernel_thread = #ttkernel.thread<compute>} {
  %in = ttl.bind_cb {cb_index = 0, block_count = 2} : !CB
  %out = ttl.bind_cb {cb_index = 1, block_count = 2} : !CB
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %yes = arith.constant true
  %zero = ttl.fill 0.0 : !B
  %r = scf.for %i = %c0 to %c4 step %c1 iter_args(%x = %zero) -> (!B) {
    %a = ttl.cb_wait %in : !CB -> !B
    %product = ttl.matmul %a, %a : !B, !B -> !B
    %new = ttl.add %x, %product : !B, !B -> !B
    ttl.cb_pop %in : !CB
    scf.yield %new : !B
  }
  %s = scf.if %yes -> (!B) {
    scf.yield %r : !B
  } else {
    scf.yield %zero : !B
  }
  return
}
