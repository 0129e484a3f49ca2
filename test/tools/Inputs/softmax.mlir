// Softmax along the rows of a 128x128 matrix. Each of four cores takes 32 rows, as one block of 1x4 tiles.
// The arithmetic is one expression: the compiler finds room for the intermediates, and adds every wait for a
// copy, pop and push.

!tile = !ttcore.tile<32x32, bf16>
!block = tensor<1x4x!tile>
!column = tensor<1x1x!tile>
!ring = !ttl.cb<[1, 4], !tile, 2>
#layout = #ttl.layout<shape = [128, 128], element_type = !tile, buffer = l1, grid = [4, 1], memory = interleaved>
!matrix = tensor<4x4x!tile, #layout>
!slice = tensor<1x4x!tile, #layout>

module attributes {ttl.launch_grid = [1, 4]} {
  func.func @reader(%x: !matrix) attributes {ttl.kernel_thread = #ttkernel.thread<noc>, ttl.crta_indices = [0 : i32]} {
    %x_buf = ttl.bind_cb{cb_index = 0, block_count = 2} : !ring
    %c0 = arith.constant 0 : index
    %row = ttl.core_y : index
    %x_block = ttl.cb_reserve %x_buf : !ring -> !block
    %x_slice = ttl.tensor_slice %x[%row, %c0] : !matrix -> !slice
    %x_copy = ttl.copy %x_slice, %x_buf : (!slice, !ring) -> !ttl.transfer_handle<read>
    return
  }

  func.func @compute() attributes {ttl.kernel_thread = #ttkernel.thread<compute>} {
    %x_buf = ttl.bind_cb{cb_index = 0, block_count = 2} : !ring
    %out_buf = ttl.bind_cb{cb_index = 1, block_count = 2} : !ring
    %one = ttl.fill 1.0 : !column
    %x = ttl.cb_wait %x_buf : !ring -> !block

    // A reduce of kind 1 is a maximum. Subtracting it keeps exp from overflowing.
    %top = ttl.reduce %x, %one 1 : i32 [1] : (!block, !column) -> !column
    %tops = ttl.block.broadcast %top dims = [1], shape = [1, 4] : !column -> !block
    %shifted = ttl.sub %x, %tops : !block, !block -> !block
    %weights = ttl.exp %shifted : !block -> !block

    // Kind 0 is a sum.
    %total = ttl.reduce %weights, %one 0 : i32 [1] : (!block, !column) -> !column
    %totals = ttl.block.broadcast %total dims = [1], shape = [1, 4] : !column -> !block
    %result = ttl.div %weights, %totals : !block, !block -> !block

    %out = ttl.cb_reserve %out_buf : !ring -> !block
    ttl.store %result, %out : !block, !block
    return
  }

  func.func @writer(%out: !matrix) attributes {ttl.kernel_thread = #ttkernel.thread<noc>, ttl.crta_indices = [1 : i32]} {
    %out_buf = ttl.bind_cb{cb_index = 1, block_count = 2} : !ring
    %c0 = arith.constant 0 : index
    %row = ttl.core_y : index
    %block = ttl.cb_wait %out_buf : !ring -> !block
    %slice = ttl.tensor_slice %out[%row, %c0] : !matrix -> !slice
    %copy = ttl.copy %out_buf, %slice : (!ring, !slice) -> !ttl.transfer_handle<write>
    return
  }
}
