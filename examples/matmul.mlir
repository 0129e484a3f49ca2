// The product of two 128x128 matrices. Each core of a 2x2 grid makes one block of 2x2 tiles: it multiplies a row
// of blocks of A by a column of blocks of B, and sums the products in the block that it has reserved.

!tile = !ttcore.tile<32x32, bf16>
!block = tensor<2x2x!tile>
!ring = !ttl.cb<[2, 2], !tile, 2>
#layout = #ttl.layout<shape = [128, 128], element_type = !tile, buffer = l1, grid = [2, 2], memory = interleaved>
!matrix = tensor<4x4x!tile, #layout>
!slice = tensor<2x2x!tile, #layout>

module attributes {ttl.launch_grid = [2, 2]} {
  func.func @reader(%a: !matrix, %b: !matrix)
      attributes {ttl.kernel_thread = #ttkernel.thread<noc>, ttl.crta_indices = [0 : i32, 1 : i32]} {
    %a_buf = ttl.bind_cb{cb_index = 0, block_count = 2} : !ring
    %b_buf = ttl.bind_cb{cb_index = 1, block_count = 2} : !ring
    %c0 = arith.constant 0 : index
    %c2 = arith.constant 2 : index
    %c4 = arith.constant 4 : index
    %x = ttl.core_x : index
    %y = ttl.core_y : index
    // The start of a slice counts tiles.
    %row = arith.muli %y, %c2 : index
    %column = arith.muli %x, %c2 : index
    scf.for %k = %c0 to %c4 step %c2 {
      %a_block = ttl.cb_reserve %a_buf : !ring -> !block
      %a_slice = ttl.tensor_slice %a[%row, %k] : !matrix -> !slice
      %a_copy = ttl.copy %a_slice, %a_buf : (!slice, !ring) -> !ttl.transfer_handle<read>
      %b_block = ttl.cb_reserve %b_buf : !ring -> !block
      %b_slice = ttl.tensor_slice %b[%k, %column] : !matrix -> !slice
      %b_copy = ttl.copy %b_slice, %b_buf : (!slice, !ring) -> !ttl.transfer_handle<read>
    }
    return
  }

  func.func @compute() attributes {ttl.kernel_thread = #ttkernel.thread<compute>} {
    %a_buf = ttl.bind_cb{cb_index = 0, block_count = 2} : !ring
    %b_buf = ttl.bind_cb{cb_index = 1, block_count = 2} : !ring
    %out_buf = ttl.bind_cb{cb_index = 2, block_count = 2} : !ring
    %c0 = arith.constant 0 : index
    %c2 = arith.constant 2 : index
    %c4 = arith.constant 4 : index
    %sum = ttl.cb_reserve %out_buf : !ring -> !block
    scf.for %k = %c0 to %c4 step %c2 {
      %a = ttl.cb_wait %a_buf : !ring -> !block
      %b = ttl.cb_wait %b_buf : !ring -> !block
      %product = ttl.matmul %a, %b : !block, !block -> !block
      // The first store since the reserve overwrites, and the others add.
      ttl.store %product, %sum {accumulate} : !block, !block
    }
    return
  }

  func.func @writer(%out: !matrix) attributes {ttl.kernel_thread = #ttkernel.thread<noc>, ttl.crta_indices = [2 : i32]} {
    %out_buf = ttl.bind_cb{cb_index = 2, block_count = 2} : !ring
    %c2 = arith.constant 2 : index
    %x = ttl.core_x : index
    %y = ttl.core_y : index
    %row = arith.muli %y, %c2 : index
    %column = arith.muli %x, %c2 : index
    %block = ttl.cb_wait %out_buf : !ring -> !block
    %slice = ttl.tensor_slice %out[%row, %column] : !matrix -> !slice
    %copy = ttl.copy %out_buf, %slice : (!ring, !slice) -> !ttl.transfer_handle<write>
    return
  }
}
