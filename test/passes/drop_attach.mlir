// RUN: ttl-opt %s --ttl-drop-attach | FileCheck %s
!B = tensor<1x1x!ttcore.tile<32x32, bf16>>
!CB = !ttl.cb<[1, 1], !ttcore.tile<32x32, bf16>, 2>

// No release is added.
// CHECK:      %a = ttl.cb_wait
// CHECK-NEXT: %y = ttl.exp %a
// CHECK-NEXT: return
func.func @compute() attributes {ttl.kernel_thread = #ttkernel.thread<compute>} {
  %cb = ttl.bind_cb {cb_index = 0, block_count = 2} : !CB
  %a = ttl.cb_wait %cb : !CB -> !B
  %v = ttl.attach_cb %a, %cb : (!B, !CB) -> !B
  %y = ttl.exp %v : !B -> !B
  return
}
