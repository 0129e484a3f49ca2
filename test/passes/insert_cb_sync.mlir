// RUN: ttl-opt %s --split-input-file --verify-diagnostics --ttl-insert-cb-sync | FileCheck %s
!tile = !ttcore.tile<32x32, bf16>
!block = tensor<1x1x!tile>
!ring = !ttl.cb<[1, 1], !tile, 4>

// CHECK-LABEL: @after_the_last_use
func.func @after_the_last_use() attributes {ttl.kernel_thread = #ttkernel.thread<compute>} {
  %cb = ttl.bind_cb{cb_index = 0, block_count = 4} : !ring
  // CHECK: %unused = ttl.cb_wait
  // CHECK-NEXT: ttl.cb_pop
  %unused = ttl.cb_wait %cb : !ring -> !block
  // CHECK-NEXT: %a = ttl.cb_wait
  // CHECK-NEXT: %b = ttl.cb_wait
  %a = ttl.cb_wait %cb : !ring -> !block
  %b = ttl.cb_wait %cb : !ring -> !block
  // CHECK-NEXT: ttl.exp %b
  // CHECK-NEXT: ttl.cb_pop
  %x = ttl.exp %b : !block -> !block
  // CHECK-NEXT: ttl.add %x, %a
  // CHECK-NEXT: ttl.cb_pop
  // CHECK-NEXT: return
  %y = ttl.add %x, %a : !block, !block -> !block
  return
}

// -----
!tile = !ttcore.tile<32x32, bf16>
!block = tensor<1x1x!tile>
!ring = !ttl.cb<[1, 1], !tile, 4>

// The explicit pop ends the newest block and stays where it is.
// CHECK-LABEL: @written_and_missing
func.func @written_and_missing() attributes {ttl.kernel_thread = #ttkernel.thread<compute>} {
  %cb = ttl.bind_cb{cb_index = 0, block_count = 4} : !ring
  %a = ttl.cb_wait %cb : !ring -> !block
  // CHECK: ttl.exp %a
  // CHECK-NEXT: ttl.cb_pop
  %x = ttl.exp %a : !block -> !block
  // CHECK-NEXT: %b = ttl.cb_wait
  // CHECK-NEXT: ttl.exp %b
  // CHECK-NEXT: ttl.abs
  // CHECK-NEXT: ttl.cb_pop
  // CHECK-NEXT: return
  %b = ttl.cb_wait %cb : !ring -> !block
  %y = ttl.exp %b : !block -> !block
  %z = ttl.abs %y : !block -> !block
  ttl.cb_pop %cb : !ring
  return
}

// -----
!tile = !ttcore.tile<32x32, bf16>
!block = tensor<1x1x!tile>
!ring = !ttl.cb<[1, 1], !tile, 4>

// An arm that acquires may be waiting for the slot, so each arm releases for itself.
// CHECK-LABEL: @in_each_arm
func.func @in_each_arm() attributes {ttl.kernel_thread = #ttkernel.thread<compute>} {
  %cb = ttl.bind_cb{cb_index = 0, block_count = 4} : !ring
  %core = ttl.core_x : index
  %zero = arith.constant 0 : index
  %first = arith.cmpi eq, %core, %zero : index
  %a = ttl.cb_wait %cb : !ring -> !block
  // CHECK: ttl.exp %a
  // CHECK-NEXT: ttl.cb_pop
  // CHECK-NEXT: ttl.cb_wait
  // CHECK-NEXT: ttl.cb_pop
  // CHECK-NEXT: } else {
  // CHECK-NEXT: ttl.cb_pop
  // CHECK-NEXT: }
  // CHECK-NEXT: return
  scf.if %first {
    %x = ttl.exp %a : !block -> !block
    %b = ttl.cb_wait %cb : !ring -> !block
  }
  return
}

// -----
!tile = !ttcore.tile<32x32, bf16>
!block = tensor<1x1x!tile>
!ring = !ttl.cb<[1, 1], !tile, 4>

func.func @a_wrong_pop_is_not_moved() attributes {ttl.kernel_thread = #ttkernel.thread<compute>} {
  %cb = ttl.bind_cb{cb_index = 0, block_count = 4} : !ring
  %a = ttl.cb_wait %cb : !ring -> !block
  // expected-note @below {{popped here}}
  ttl.cb_pop %cb : !ring
  // expected-error @below {{use after release}}
  %x = ttl.exp %a : !block -> !block
  return
}
