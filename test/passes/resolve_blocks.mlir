// RUN: ttl-opt %s --split-input-file --verify-diagnostics --ttl-resolve-blocks | FileCheck %s
!tile = !ttcore.tile<32x32, bf16>
!block = tensor<1x1x!tile>
!ring = !ttl.cb<[1, 1], !tile, 4>
!row = tensor<1x1x!tile, #ttl.layout<shape = [32, 32], element_type = !tile, buffer = l1, grid = [1, 1], memory = interleaved>>
!read = !ttl.transfer_handle<read>

// CHECK-LABEL: @copies_name_blocks
func.func @copies_name_blocks(%x: !row) attributes {ttl.kernel_thread = #ttkernel.thread<noc>, ttl.crta_indices = [0 : i32]} {
  %cb = ttl.bind_cb{cb_index = 0, block_count = 4} : !ring
  %c0 = arith.constant 0 : index
  %slice = ttl.tensor_slice %x[%c0, %c0] : !row -> !row
  // CHECK: %a = ttl.cb_reserve
  // CHECK-NEXT: ttl.copy %slice, %a
  %a = ttl.cb_reserve %cb : !ring -> !block
  %view = ttl.attach_cb %a, %cb : (!block, !ring) -> !block
  %copy = ttl.copy %slice, %cb : (!row, !ring) -> !read
  return
}

// -----
!tile = !ttcore.tile<32x32, bf16>
!block = tensor<1x1x!tile>
!ring = !ttl.cb<[1, 1], !tile, 4>

// CHECK-LABEL: @reads_see_the_store
func.func @reads_see_the_store() attributes {ttl.kernel_thread = #ttkernel.thread<compute>} {
  %cb = ttl.bind_cb{cb_index = 0, block_count = 4} : !ring
  %o = ttl.cb_reserve %cb : !ring -> !block
  %one = ttl.fill 1.0 : !block
  ttl.store %one, %o : !block, !block
  // CHECK: ttl.exp %one
  %x = ttl.exp %o : !block -> !block
  return
}

// -----
!tile = !ttcore.tile<32x32, bf16>
!block = tensor<1x1x!tile>
!ring = !ttl.cb<[1, 1], !tile, 4>

// The sum is a block only at first, so it is copied. The other slot always holds a block, and is left alone.
// CHECK-LABEL: @carried
func.func @carried() attributes {ttl.kernel_thread = #ttkernel.thread<compute>} {
  %cb = ttl.bind_cb{cb_index = 0, block_count = 4} : !ring
  %n = ttl.core_x : index
  %a = ttl.cb_wait %cb : !ring -> !block
  %b = ttl.cb_wait %cb : !ring -> !block
  // CHECK: %[[COPY:.*]] = ttl.snapshot %a
  // CHECK-NEXT: iter_args(%sum = %[[COPY]], %last = %b)
  // CHECK-NOT: ttl.snapshot
  %r:2 = scf.for %i = %n to %n step %n iter_args(%sum = %a, %last = %b) -> (!block, !block) {
    %next = ttl.cb_wait %cb : !ring -> !block
    %more = ttl.add %sum, %last : !block, !block -> !block
    scf.yield %more, %next : !block, !block
  }
  return
}

// -----
!tile = !ttcore.tile<32x32, bf16>
!block = tensor<1x1x!tile>
!ring = !ttl.cb<[1, 1], !tile, 4>

func.func @half_a_window() attributes {ttl.kernel_thread = #ttkernel.thread<compute>} {
  %cb = ttl.bind_cb{cb_index = 0, block_count = 4} : !ring
  %wide = ttl.cb_wait %cb {num_tiles = 4} : !ring -> tensor<1x4x!tile>
  // expected-error @below {{this slice is not one whole block}}
  %half = tensor.extract_slice %wide[0, 0] [1, 2] [1, 1] : tensor<1x4x!tile> to tensor<1x2x!tile>
  return
}

// -----
!tile = !ttcore.tile<32x32, bf16>
!block = tensor<1x1x!tile>
!ring = !ttl.cb<[1, 1], !tile, 4>

func.func @whole_window() attributes {ttl.kernel_thread = #ttkernel.thread<compute>} {
  %cb = ttl.bind_cb{cb_index = 0, block_count = 4} : !ring
  %wide = ttl.cb_wait %cb {num_tiles = 2} : !ring -> tensor<1x2x!tile>
  // expected-error @below {{can only be cut into its blocks}}
  %x = ttl.exp %wide : tensor<1x2x!tile> -> tensor<1x2x!tile>
  return
}

// -----
!tile = !ttcore.tile<32x32, bf16>
!block = tensor<1x1x!tile>
!ring = !ttl.cb<[1, 1], !tile, 4>

func.func @slice_of_a_value() attributes {ttl.kernel_thread = #ttkernel.thread<compute>} {
  %cb = ttl.bind_cb{cb_index = 0, block_count = 4} : !ring
  %wide = ttl.fill 1.0 : tensor<1x2x!tile>
  // expected-error @below {{supported only on the result of a coalesced acquire}}
  %half = tensor.extract_slice %wide[0, 0] [1, 1] [1, 1] : tensor<1x2x!tile> to !block
  return
}

// -----
!tile = !ttcore.tile<32x32, bf16>

func.func @two_rows() attributes {ttl.kernel_thread = #ttkernel.thread<compute>} {
  %cb = ttl.bind_cb{cb_index = 0, block_count = 2} : <[2, 1], !tile, 2>
  // expected-error @below {{only for blocks of one row}}
  %wide = ttl.cb_wait %cb {num_tiles = 4} : <[2, 1], !tile, 2> -> tensor<2x2x!tile>
  return
}

// -----
!B = tensor<1x1x!ttcore.tile<32x32, f32>>
!CB = !ttl.cb<[1, 1], !ttcore.tile<32x32, f32>, 2>

// A branch chooses between two reserved blocks. Both wait in a queue, and reach the buffer in reserve order.
// CHECK:      %private = ttl.bind_cb {cb_index = 1, block_count = 3}
// CHECK-NOT:  scf.yield %first
// CHECK:      ttl.cb_reserve %private
func.func @compute() attributes {ttl.kernel_thread = #ttkernel.thread<compute>} {
  %out = ttl.bind_cb {cb_index = 0, block_count = 2} : !CB
  %yes = arith.constant true
  %zero = ttl.fill 0.0 : !B
  %one = ttl.fill 1.0 : !B
  // expected-remark @+1 {{blocks of buffer 0 are held in a private queue}}
  %first = ttl.cb_reserve %out : !CB -> !B
  %second = ttl.cb_reserve %out : !CB -> !B
  ttl.store %zero, %first : !B, !B
  ttl.store %zero, %second : !B, !B
  %chosen = scf.if %yes -> (!B) {
    scf.yield %first : !B
  } else {
    scf.yield %second : !B
  }
  ttl.store %one, %chosen : !B, !B
  ttl.store %one, %first {accumulate} : !B, !B
  return
}
