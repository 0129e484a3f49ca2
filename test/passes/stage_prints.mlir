// RUN: ttl-opt %s --ttl-stage-prints | FileCheck %s
// RUN: ttl-opt %s --ttl-stage-prints --ttl-stage-prints | FileCheck %s
// RUN: ttl-opt %s --ttl-stage-prints --ttl-drop-prints 2>&1 | FileCheck %s --check-prefix=DROP
!B = tensor<1x1x!ttcore.tile<32x32, bf16>>
!CB = !ttl.cb<[1, 1], !ttcore.tile<32x32, bf16>, 2>

// CHECK:      %printed = ttl.bind_cb {cb_index = 1, block_count = 1}
// CHECK:      %y = ttl.exp %a
// CHECK-NEXT: %[[SLOT:.*]] = ttl.cb_reserve %printed
// CHECK-NEXT: ttl.store %y, %[[SLOT]]
// CHECK-NEXT: ttl.cb_push %printed
// CHECK-NEXT: %[[SHOWN:.*]] = ttl.cb_wait %printed
// CHECK-NEXT: ttl.print_tile %[[SHOWN]]
// CHECK-NEXT: ttl.cb_pop %printed
// CHECK-NEXT: ttl.printf "core {}\0A"(%x)
// A block that nothing holds any more is left alone.
// CHECK-NEXT: ttl.dprint ""(%a)

// DROP:     remark: prints are left out of the kernel
// DROP:     ttl.printf "core {}\0A"(%x)
// DROP-NOT: ttl.dprint
func.func @compute() attributes {ttl.kernel_thread = #ttkernel.thread<compute>} {
  %cb = ttl.bind_cb {cb_index = 0, block_count = 2} : !CB
  %x = ttl.core_x : index
  %a = ttl.cb_wait %cb : !CB -> !B
  %y = ttl.exp %a : !B -> !B
  ttl.print_tile %y : !B
  ttl.dprint "core {}"(%x) {mode = "scalar"} : (index)
  ttl.dprint ""(%a) {mode = "tile"} : (!B)
  return
}
