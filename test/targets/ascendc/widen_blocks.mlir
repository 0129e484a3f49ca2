// RUN: ttl-opt %cases/bench/stream.mlir --ttl-resolve-blocks --ttl-insert-cb-sync --ttl-widen-blocks | FileCheck %s --check-prefix=STREAM
// RUN: ttl-opt %s --split-input-file --ttl-widen-blocks | FileCheck %s

// STREAM:      cb_index = 0, block_count = 2} : <[1, 8],
// STREAM:      %[[TRIPS:.*]] = arith.constant 128 : index
// STREAM:      scf.for {{.*}} to %[[TRIPS]]
// STREAM:      ttl.tensor_slice {{.*}} -> tensor<1x8x
// STREAM:      ttl.add {{.*}} -> tensor<1x8x

// An odd number of trips ends with a block that overlaps the one before.
// CHECK-LABEL: @odd
// CHECK: ttl.bind_cb {{.*}} <[1, 8],
// CHECK: arith.minsi
!B = tensor<1x1x!ttcore.tile<32x32, bf16>>
!CB = !ttl.cb<[1, 1], !ttcore.tile<32x32, bf16>, 2>
#L = #ttl.layout<shape = [32, 4096], element_type = !ttcore.tile<32x32, bf16>, buffer = l1, grid = [1, 1], memory = interleaved>
!T = tensor<1x128x!ttcore.tile<32x32, bf16>, #L>
!S = tensor<1x1x!ttcore.tile<32x32, bf16>, #L>
module attributes {ttl.launch_grid = [1, 1]} {
  func.func @odd(%x: !T, %y: !T) attributes {ttl.crta_indices = [0 : i32, 1 : i32], ttl.kernel_thread = #ttkernel.thread<noc>} {
    %cb = ttl.bind_cb {cb_index = 0, block_count = 2} : !CB
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %n = arith.constant 127 : index
    scf.for %i = %c0 to %n step %c1 {
      %j = arith.addi %i, %c0 : index
      %a = ttl.cb_reserve %cb : !CB -> !B
      %from = ttl.tensor_slice %x[%c0, %j] : !T -> !S
      %in = ttl.copy %from, %a : (!S, !B) -> !ttl.transfer_handle<read>
      ttl.wait %in : !ttl.transfer_handle<read>
      ttl.cb_push %cb : !CB
      %b = ttl.cb_wait %cb : !CB -> !B
      %to = ttl.tensor_slice %y[%c0, %i] : !T -> !S
      %out = ttl.copy %b, %to : (!B, !S) -> !ttl.transfer_handle<write>
      ttl.wait %out : !ttl.transfer_handle<write>
      ttl.cb_pop %cb : !CB
    }
    return
  }
}

// -----

// With gaps between the blocks that it reads, a loop stays as it is.
// CHECK-LABEL: @gaps
// CHECK: ttl.bind_cb {{.*}} <[1, 1],
!B = tensor<1x1x!ttcore.tile<32x32, bf16>>
!CB = !ttl.cb<[1, 1], !ttcore.tile<32x32, bf16>, 2>
#L = #ttl.layout<shape = [32, 4096], element_type = !ttcore.tile<32x32, bf16>, buffer = l1, grid = [1, 1], memory = interleaved>
!T = tensor<1x128x!ttcore.tile<32x32, bf16>, #L>
!S = tensor<1x1x!ttcore.tile<32x32, bf16>, #L>
module attributes {ttl.launch_grid = [1, 1]} {
  func.func @gaps(%x: !T, %y: !T) attributes {ttl.crta_indices = [0 : i32, 1 : i32], ttl.kernel_thread = #ttkernel.thread<noc>} {
    %cb = ttl.bind_cb {cb_index = 0, block_count = 2} : !CB
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %n = arith.constant 64 : index
    scf.for %i = %c0 to %n step %c1 {
      %j = arith.addi %i, %i : index
      %a = ttl.cb_reserve %cb : !CB -> !B
      %from = ttl.tensor_slice %x[%c0, %j] : !T -> !S
      %in = ttl.copy %from, %a : (!S, !B) -> !ttl.transfer_handle<read>
      ttl.wait %in : !ttl.transfer_handle<read>
      ttl.cb_push %cb : !CB
      %b = ttl.cb_wait %cb : !CB -> !B
      %to = ttl.tensor_slice %y[%c0, %i] : !T -> !S
      %out = ttl.copy %b, %to : (!B, !S) -> !ttl.transfer_handle<write>
      ttl.wait %out : !ttl.transfer_handle<write>
      ttl.cb_pop %cb : !CB
    }
    return
  }
}

// -----

// An update in place stays too.
// CHECK-LABEL: @update
// CHECK: ttl.bind_cb {{.*}} <[1, 1],
!B = tensor<1x1x!ttcore.tile<32x32, bf16>>
!CB = !ttl.cb<[1, 1], !ttcore.tile<32x32, bf16>, 2>
#L = #ttl.layout<shape = [32, 4096], element_type = !ttcore.tile<32x32, bf16>, buffer = l1, grid = [1, 1], memory = interleaved>
!T = tensor<1x128x!ttcore.tile<32x32, bf16>, #L>
!S = tensor<1x1x!ttcore.tile<32x32, bf16>, #L>
module attributes {ttl.launch_grid = [1, 1]} {
  func.func @update(%x: !T, %y: !T) attributes {ttl.crta_indices = [0 : i32, 1 : i32], ttl.kernel_thread = #ttkernel.thread<noc>} {
    %cb = ttl.bind_cb {cb_index = 0, block_count = 2} : !CB
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %n = arith.constant 64 : index
    scf.for %i = %c0 to %n step %c1 {
      %j = arith.addi %i, %c0 : index
      %a = ttl.cb_reserve %cb : !CB -> !B
      %from = ttl.tensor_slice %x[%c0, %j] : !T -> !S
      %in = ttl.copy %from, %a : (!S, !B) -> !ttl.transfer_handle<read>
      ttl.wait %in : !ttl.transfer_handle<read>
      ttl.cb_push %cb : !CB
      %b = ttl.cb_wait %cb : !CB -> !B
      %to = ttl.tensor_slice %x[%c0, %i] : !T -> !S
      %out = ttl.copy %b, %to : (!B, !S) -> !ttl.transfer_handle<write>
      ttl.wait %out : !ttl.transfer_handle<write>
      ttl.cb_pop %cb : !CB
    }
    return
  }
}

// -----

// The workspace is no place for wider blocks.
// CHECK-LABEL: @workspace
// CHECK: ttl.bind_cb {{.*}} <[1, 1],
!B = tensor<1x1x!ttcore.tile<32x32, bf16>>
!CB = !ttl.cb<[1, 1], !ttcore.tile<32x32, bf16>, 2>
#L = #ttl.layout<shape = [32, 4096], element_type = !ttcore.tile<32x32, bf16>, buffer = l1, grid = [1, 1], memory = interleaved>
!T = tensor<1x128x!ttcore.tile<32x32, bf16>, #L>
!S = tensor<1x1x!ttcore.tile<32x32, bf16>, #L>
module attributes {ttl.launch_grid = [1, 1]} {
  func.func @workspace(%x: !T, %y: !T) attributes {ttl.crta_indices = [0 : i32, 1 : i32], ttl.kernel_thread = #ttkernel.thread<noc>} {
    %cb = ttl.bind_cb {cb_index = 0, block_count = 2} {ascendc.in_workspace} : !CB
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %n = arith.constant 64 : index
    scf.for %i = %c0 to %n step %c1 {
      %j = arith.addi %i, %c0 : index
      %a = ttl.cb_reserve %cb : !CB -> !B
      %from = ttl.tensor_slice %x[%c0, %j] : !T -> !S
      %in = ttl.copy %from, %a : (!S, !B) -> !ttl.transfer_handle<read>
      ttl.wait %in : !ttl.transfer_handle<read>
      ttl.cb_push %cb : !CB
      %b = ttl.cb_wait %cb : !CB -> !B
      %to = ttl.tensor_slice %y[%c0, %i] : !T -> !S
      %out = ttl.copy %b, %to : (!B, !S) -> !ttl.transfer_handle<write>
      ttl.wait %out : !ttl.transfer_handle<write>
      ttl.cb_pop %cb : !CB
    }
    return
  }
}
