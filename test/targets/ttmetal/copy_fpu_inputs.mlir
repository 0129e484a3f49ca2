// RUN: ttl-opt %s --split-input-file --ttl-copy-fpu-inputs | FileCheck %s
!T = !ttcore.tile<32x32, f32>
!B = tensor<2x2x!T>
!CB = !ttl.cb<[2, 2], !T, 2>

// CHECK:      ttl.store %a,
// CHECK-NEXT: ttl.cb_push %fpu_input
// CHECK-NEXT: %[[COPY:.*]] = ttl.cb_wait %fpu_input
// CHECK-NEXT: %m = ttl.matmul %[[COPY]], %[[COPY]]
// CHECK-NEXT: %s = ttl.add %m, %a
// CHECK-NEXT: ttl.store %s, %o
// CHECK-NEXT: ttl.cb_pop %fpu_input
func.func @compute() attributes {ttl.kernel_thread = #ttkernel.thread<compute>} {
  %in = ttl.bind_cb {cb_index = 0, block_count = 2} : !CB
  %out = ttl.bind_cb {cb_index = 1, block_count = 2} : !CB
  %a = ttl.cb_wait %in : !CB -> !B
  %o = ttl.cb_reserve %out : !CB -> !B
  %m = ttl.matmul %a, %a : !B, !B -> !B
  %s = ttl.add %m, %a : !B, !B -> !B
  ttl.store %s, %o : !B, !B
  ttl.cb_pop %in : !CB
  ttl.cb_push %out : !CB
  return
}

// -----
!T = !ttcore.tile<32x32, f32>
!B = tensor<2x2x!T>
!CB = !ttl.cb<[2, 2], !T, 2>

// Only the FPU reads this buffer.
// CHECK: ttl.matmul %a, %a
func.func @compute() attributes {ttl.kernel_thread = #ttkernel.thread<compute>} {
  %in = ttl.bind_cb {cb_index = 0, block_count = 2} : !CB
  %out = ttl.bind_cb {cb_index = 1, block_count = 2} : !CB
  %a = ttl.cb_wait %in : !CB -> !B
  %o = ttl.cb_reserve %out : !CB -> !B
  %m = ttl.matmul %a, %a : !B, !B -> !B
  %s = ttl.exp %m : !B -> !B
  ttl.store %s, %o : !B, !B
  ttl.cb_pop %in : !CB
  ttl.cb_push %out : !CB
  return
}

// -----
!T = !ttcore.tile<32x32, bf16>
!B = tensor<2x2x!T>
!CB = !ttl.cb<[2, 2], !T, 2>

// bf16 passes through the FPU's registers whole.
// CHECK: ttl.matmul %a, %a
func.func @compute() attributes {ttl.kernel_thread = #ttkernel.thread<compute>} {
  %in = ttl.bind_cb {cb_index = 0, block_count = 2} : !CB
  %out = ttl.bind_cb {cb_index = 1, block_count = 2} : !CB
  %a = ttl.cb_wait %in : !CB -> !B
  %o = ttl.cb_reserve %out : !CB -> !B
  %m = ttl.matmul %a, %a : !B, !B -> !B
  %s = ttl.add %m, %a : !B, !B -> !B
  ttl.store %s, %o : !B, !B
  ttl.cb_pop %in : !CB
  ttl.cb_push %out : !CB
  return
}
