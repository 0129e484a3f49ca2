// RUN: ttl-opt %s --split-input-file --ttl-batch-loops | FileCheck %s
// RUN: ttl-opt %s --split-input-file --ttl-batch-loops=grow=false | FileCheck %s --check-prefix=FIXED

// A prime count leaves a remainder, which is one smaller batch. The ring holds two whole ones.
// CHECK-LABEL: @remainder
// CHECK: block_count = 128
// CHECK: %[[STEP:.*]] = arith.constant 64
// CHECK-NEXT: %[[STOP:.*]] = arith.constant 960
// CHECK-NEXT: scf.for %first = %{{.*}} to %[[STOP]] step %[[STEP]]
// CHECK: scf.for %iteration =
// CHECK-NEXT: %[[I:.*]] = arith.addi %first, %iteration
// CHECK-NEXT: ttl.cb_reserve %cb {ttl.batched}
// CHECK-NEXT: ttl.tensor_slice %x[%c0, %[[I]]]
// CHECK-NEXT: ttl.copy
// CHECK-NEXT: ttl.wait %{{.*}} {ttl.batched}
// CHECK-NEXT: ttl.cb_push %cb {ttl.batched}
// CHECK: %[[LEFT:.*]] = arith.constant 37
// CHECK: scf.for %{{.*}} to %[[LEFT]]
// CHECK: ttl.cb_reserve %cb {ttl.batched}

// FIXED-LABEL: @remainder
// FIXED: block_count = 2}
// FIXED: %[[STEP:.*]] = arith.constant 2 :
// FIXED: scf.for %first = {{.*}} step %[[STEP]]
!T = !ttcore.tile<32x32, bf16>
#layout = #ttl.layout<shape = [32, 131072], element_type = !T, buffer = l1, grid = [1, 1], memory = interleaved>
!Whole = tensor<1x4096x!T, #layout>
!Part = tensor<1x1x!T, #layout>
!B = tensor<1x1x!T>
!CB = !ttl.cb<[1, 1], !T, 2>
!Read = !ttl.transfer_handle<read>
func.func @remainder(%x: !Whole) attributes {ttl.crta_indices = [0 : i32], ttl.kernel_thread = #ttkernel.thread<noc>} {
  %cb = ttl.bind_cb {cb_index = 0, block_count = 2} : !CB
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %n = arith.constant 997 : index
  scf.for %i = %c0 to %n step %c1 {
    %b = ttl.cb_reserve %cb : !CB -> !B
    %part = ttl.tensor_slice %x[%c0, %i] : !Whole -> !Part
    %t = ttl.copy %part, %b : (!Part, !B) -> !Read
    ttl.wait %t : !Read
    ttl.cb_push %cb : !CB
  }
  return
}
func.func @compute() attributes {ttl.kernel_thread = #ttkernel.thread<compute>} {
  %cb = ttl.bind_cb {cb_index = 0, block_count = 2} : !CB
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %n = arith.constant 997 : index
  scf.for %i = %c0 to %n step %c1 {
    %b = ttl.cb_wait %cb : !CB -> !B
    ttl.cb_pop %cb : !CB
  }
  return
}

// -----

// Inner loops too short to batch are counted through as one.
// CHECK-LABEL: @nest
// CHECK: scf.for %first
// CHECK: scf.for %iteration
// CHECK: %i = arith.divsi
// CHECK-NOT: scf.for
// CHECK: ttl.cb_reserve %cb {ttl.batched}
!T = !ttcore.tile<32x32, bf16>
#layout = #ttl.layout<shape = [32, 131072], element_type = !T, buffer = l1, grid = [1, 1], memory = interleaved>
!Whole = tensor<1x4096x!T, #layout>
!Part = tensor<1x1x!T, #layout>
!B = tensor<1x1x!T>
!CB = !ttl.cb<[1, 1], !T, 2>
!Read = !ttl.transfer_handle<read>
func.func @nest(%x: !Whole) attributes {ttl.crta_indices = [0 : i32], ttl.kernel_thread = #ttkernel.thread<noc>} {
  %cb = ttl.bind_cb {cb_index = 0, block_count = 2} : !CB
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %n = arith.constant 512 : index
  %c2 = arith.constant 2 : index
  scf.for %i = %c0 to %n step %c1 {
    scf.for %j = %c0 to %c2 step %c1 {
      %b = ttl.cb_reserve %cb : !CB -> !B
      %part = ttl.tensor_slice %x[%c0, %i] : !Whole -> !Part
      %t = ttl.copy %part, %b : (!Part, !B) -> !Read
      ttl.wait %t : !Read
      ttl.cb_push %cb : !CB
    }
  }
  return
}
func.func @compute() attributes {ttl.kernel_thread = #ttkernel.thread<compute>} {
  %cb = ttl.bind_cb {cb_index = 0, block_count = 2} : !CB
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %n = arith.constant 512 : index
  %c2 = arith.constant 2 : index
  scf.for %i = %c0 to %n step %c1 {
    scf.for %j = %c0 to %c2 step %c1 {
      %b = ttl.cb_wait %cb : !CB -> !B
      ttl.cb_pop %cb : !CB
    }
  }
  return
}

// -----

// A guard becomes a trip count, here 64 on one core and 36 on the other.
// CHECK-LABEL: @guard
// CHECK: %count = arith.minsi
// CHECK-NOT: scf.if
// CHECK: ttl.cb_reserve %cb {ttl.batched}
!T = !ttcore.tile<32x32, bf16>
#layout = #ttl.layout<shape = [32, 131072], element_type = !T, buffer = l1, grid = [1, 1], memory = interleaved>
!Whole = tensor<1x4096x!T, #layout>
!Part = tensor<1x1x!T, #layout>
!B = tensor<1x1x!T>
!CB = !ttl.cb<[1, 1], !T, 2>
!Read = !ttl.transfer_handle<read>
module attributes {ttl.launch_grid = [2, 1]} {
  func.func @guard(%x: !Whole) attributes {ttl.crta_indices = [0 : i32], ttl.kernel_thread = #ttkernel.thread<noc>} {
    %cb = ttl.bind_cb {cb_index = 0, block_count = 2} : !CB
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %n = arith.constant 64 : index
    %core = ttl.core_x : index
    %start = arith.muli %core, %n : index
    %end = arith.constant 100 : index
    scf.for %i = %c0 to %n step %c1 {
      %at = arith.addi %start, %i : index
      %inside = arith.cmpi slt, %at, %end : index
      scf.if %inside {
        %b = ttl.cb_reserve %cb : !CB -> !B
        %part = ttl.tensor_slice %x[%c0, %i] : !Whole -> !Part
        %t = ttl.copy %part, %b : (!Part, !B) -> !Read
        ttl.wait %t : !Read
        ttl.cb_push %cb : !CB
      }
    }
    return
  }
  func.func @compute() attributes {ttl.kernel_thread = #ttkernel.thread<compute>} {
    %cb = ttl.bind_cb {cb_index = 0, block_count = 2} : !CB
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %n = arith.constant 64 : index
    %core = ttl.core_x : index
    %start = arith.muli %core, %n : index
    %end = arith.constant 100 : index
    scf.for %i = %c0 to %n step %c1 {
      %at = arith.addi %start, %i : index
      %inside = arith.cmpi slt, %at, %end : index
      scf.if %inside {
        %b = ttl.cb_wait %cb : !CB -> !B
        ttl.cb_pop %cb : !CB
      }
    }
    return
  }
}

// -----

// The compute thread takes longer over a block than the reader, so a batch would only delay its start.
// CHECK-LABEL: @short
// CHECK-NOT: ttl.batched
!T = !ttcore.tile<32x32, bf16>
#layout = #ttl.layout<shape = [32, 131072], element_type = !T, buffer = l1, grid = [1, 1], memory = interleaved>
!Whole = tensor<1x4096x!T, #layout>
!Part = tensor<1x1x!T, #layout>
!B = tensor<1x1x!T>
!CB = !ttl.cb<[1, 1], !T, 2>
!Read = !ttl.transfer_handle<read>
func.func @short(%x: !Whole) attributes {ttl.crta_indices = [0 : i32], ttl.kernel_thread = #ttkernel.thread<noc>} {
  %cb = ttl.bind_cb {cb_index = 0, block_count = 2} : !CB
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %n = arith.constant 3 : index
  scf.for %i = %c0 to %n step %c1 {
    %b = ttl.cb_reserve %cb : !CB -> !B
    %part = ttl.tensor_slice %x[%c0, %i] : !Whole -> !Part
    %t = ttl.copy %part, %b : (!Part, !B) -> !Read
    ttl.wait %t : !Read
    ttl.cb_push %cb : !CB
  }
  return
}
func.func @compute() attributes {ttl.kernel_thread = #ttkernel.thread<compute>} {
  %cb = ttl.bind_cb {cb_index = 0, block_count = 2} : !CB
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %n = arith.constant 3 : index
  %own = ttl.bind_cb {cb_index = 1, block_count = 2} : !CB
  scf.for %i = %c0 to %n step %c1 {
    %b = ttl.cb_wait %cb : !CB -> !B
    %r = ttl.cb_reserve %own : !CB -> !B
    %e = ttl.exp %b : !B -> !B
    ttl.store %e, %r : !B, !B
    ttl.cb_push %own : !CB
    ttl.cb_pop %cb : !CB
    %unused = ttl.cb_wait %own : !CB -> !B
    ttl.cb_pop %own : !CB
  }
  return
}

// -----

// A profiling region keeps its wait, and a window keeps its size.
// CHECK-LABEL: @signpost_and_window
// CHECK-NOT: ttl.batched
!T = !ttcore.tile<32x32, bf16>
#layout = #ttl.layout<shape = [32, 131072], element_type = !T, buffer = l1, grid = [1, 1], memory = interleaved>
!Whole = tensor<1x4096x!T, #layout>
!Part = tensor<1x1x!T, #layout>
!B = tensor<1x1x!T>
!CB = !ttl.cb<[1, 1], !T, 2>
!Read = !ttl.transfer_handle<read>
func.func @signpost_and_window(%x: !Whole) attributes {ttl.crta_indices = [0 : i32], ttl.kernel_thread = #ttkernel.thread<noc>} {
  %cb = ttl.bind_cb {cb_index = 0, block_count = 2} : !CB
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %n = arith.constant 64 : index
  %half = arith.constant 32 : index
  scf.for %i = %c0 to %n step %c1 {
    ttl.signpost "load"
    %b = ttl.cb_reserve %cb : !CB -> !B
    %part = ttl.tensor_slice %x[%c0, %i] : !Whole -> !Part
    %t = ttl.copy %part, %b : (!Part, !B) -> !Read
    ttl.wait %t : !Read
    ttl.cb_push %cb : !CB
    ttl.signpost "load" {is_end}
  }
  return
}
func.func @compute() attributes {ttl.kernel_thread = #ttkernel.thread<compute>} {
  %cb = ttl.bind_cb {cb_index = 0, block_count = 2} : !CB
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %n = arith.constant 64 : index
  %half = arith.constant 32 : index
  scf.for %i = %c0 to %half step %c1 {
    %a = ttl.cb_wait %cb {num_tiles = 2} : !CB -> !B
    %b = ttl.cb_wait %cb {num_tiles = 0, tile_offset = 1} : !CB -> !B
    ttl.cb_pop %cb {num_tiles = 2} : !CB
  }
  return
}

// -----

// The trip count changes from one entry to the next.
// CHECK-LABEL: @triangle
// CHECK-NOT: ttl.batched
!T = !ttcore.tile<32x32, bf16>
#layout = #ttl.layout<shape = [32, 131072], element_type = !T, buffer = l1, grid = [1, 1], memory = interleaved>
!Whole = tensor<1x4096x!T, #layout>
!Part = tensor<1x1x!T, #layout>
!B = tensor<1x1x!T>
!CB = !ttl.cb<[1, 1], !T, 2>
!Read = !ttl.transfer_handle<read>
func.func @triangle(%x: !Whole) attributes {ttl.crta_indices = [0 : i32], ttl.kernel_thread = #ttkernel.thread<noc>} {
  %cb = ttl.bind_cb {cb_index = 0, block_count = 2} : !CB
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %n = arith.constant 32 : index
  scf.for %row = %c0 to %n step %c1 {
    scf.for %i = %c0 to %row step %c1 {
      %b = ttl.cb_reserve %cb : !CB -> !B
      %part = ttl.tensor_slice %x[%c0, %i] : !Whole -> !Part
      %t = ttl.copy %part, %b : (!Part, !B) -> !Read
      ttl.wait %t : !Read
      ttl.cb_push %cb : !CB
    }
  }
  return
}
func.func @compute() attributes {ttl.kernel_thread = #ttkernel.thread<compute>} {
  %cb = ttl.bind_cb {cb_index = 0, block_count = 2} : !CB
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %n = arith.constant 32 : index
  scf.for %row = %c0 to %n step %c1 {
    scf.for %i = %c0 to %row step %c1 {
      %b = ttl.cb_wait %cb : !CB -> !B
      ttl.cb_pop %cb : !CB
    }
  }
  return
}

// -----

// The guard skips iterations in the middle of the loop. A mark in the input is dropped.
// CHECK-LABEL: @every_other_iteration
// CHECK-NOT: ttl.batched
!T = !ttcore.tile<32x32, bf16>
#layout = #ttl.layout<shape = [32, 131072], element_type = !T, buffer = l1, grid = [1, 1], memory = interleaved>
!Whole = tensor<1x4096x!T, #layout>
!Part = tensor<1x1x!T, #layout>
!B = tensor<1x1x!T>
!CB = !ttl.cb<[1, 1], !T, 2>
!Read = !ttl.transfer_handle<read>
func.func @every_other_iteration(%x: !Whole) attributes {ttl.crta_indices = [0 : i32], ttl.kernel_thread = #ttkernel.thread<noc>} {
  %cb = ttl.bind_cb {cb_index = 0, block_count = 2} : !CB
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %n = arith.constant 64 : index
  scf.for %i = %c0 to %n step %c1 {
    %low = arith.andi %i, %c1 : index
    %even = arith.cmpi eq, %low, %c0 : index
    scf.if %even {
      %b = ttl.cb_reserve %cb {ttl.batched} : !CB -> !B
      %part = ttl.tensor_slice %x[%c0, %i] : !Whole -> !Part
      %t = ttl.copy %part, %b : (!Part, !B) -> !Read
      ttl.wait %t : !Read
      ttl.cb_push %cb : !CB
    }
  }
  return
}
func.func @compute() attributes {ttl.kernel_thread = #ttkernel.thread<compute>} {
  %cb = ttl.bind_cb {cb_index = 0, block_count = 2} : !CB
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %n = arith.constant 64 : index
  scf.for %i = %c0 to %n step %c1 {
    %low = arith.andi %i, %c1 : index
    %even = arith.cmpi eq, %low, %c0 : index
    scf.if %even {
      %b = ttl.cb_wait %cb : !CB -> !B
      ttl.cb_pop %cb : !CB
    }
  }
  return
}
