// Layer norm along the rows of a 96x128 matrix: (x - mean) / sqrt(variance + 1e-5) * gain. One core streams
// three blocks of 32 rows, and holds the gain, a tensor of one row, from start to end.

!tile = !ttcore.tile<32x32, bf16>
!block = tensor<1x4x!tile>
!column = tensor<1x1x!tile>
!ring = !ttl.cb<[1, 4], !tile, 2>
#layout = #ttl.layout<shape = [96, 128], element_type = !tile, buffer = l1, grid = [1, 1], memory = interleaved>
!matrix = tensor<3x4x!tile, #layout>
!slice = tensor<1x4x!tile, #layout>
#one_row = #ttl.layout<shape = [1, 128], element_type = !tile, buffer = l1, grid = [1, 1], memory = interleaved>
!row = tensor<1x4x!tile, #one_row>

module attributes {ttl.launch_grid = [1, 1]} {
  func.func @reader(%x: !matrix, %gain: !row)
      attributes {ttl.kernel_thread = #ttkernel.thread<noc>, ttl.crta_indices = [0 : i32, 1 : i32]} {
    %x_buf = ttl.bind_cb{cb_index = 0, block_count = 2} : !ring
    %gain_buf = ttl.bind_cb{cb_index = 1, block_count = 2} : !ring
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c3 = arith.constant 3 : index
    %gain_block = ttl.cb_reserve %gain_buf : !ring -> !block
    %gain_slice = ttl.tensor_slice %gain[%c0, %c0] : !row -> !row
    %gain_copy = ttl.copy %gain_slice, %gain_buf : (!row, !ring) -> !ttl.transfer_handle<read>
    scf.for %i = %c0 to %c3 step %c1 {
      %x_block = ttl.cb_reserve %x_buf : !ring -> !block
      %x_slice = ttl.tensor_slice %x[%i, %c0] : !matrix -> !slice
      %x_copy = ttl.copy %x_slice, %x_buf : (!slice, !ring) -> !ttl.transfer_handle<read>
    }
    return
  }

  func.func @compute() attributes {ttl.kernel_thread = #ttkernel.thread<compute>} {
    %x_buf = ttl.bind_cb{cb_index = 0, block_count = 2} : !ring
    %gain_buf = ttl.bind_cb{cb_index = 1, block_count = 2} : !ring
    %out_buf = ttl.bind_cb{cb_index = 2, block_count = 2} : !ring
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c3 = arith.constant 3 : index
    %one = ttl.fill 1.0 : !column
    %epsilon = ttl.fill 1.0e-5 : !column
    %gain = ttl.cb_wait %gain_buf : !ring -> !block
    scf.for %i = %c0 to %c3 step %c1 {
      %x = ttl.cb_wait %x_buf : !ring -> !block

      // A reduce along axis 1 leaves each row's sum in column 0, where a broadcast reads it. 0.0078125 is 1/128.
      %sum = ttl.reduce %x, %one 0 : i32 [1] : (!block, !column) -> !column
      %mean = ttl.mul_unary_const %sum, 0.0078125 : !column -> !column
      %means = ttl.block.broadcast %mean dims = [1], shape = [1, 4] : !column -> !block
      %centred = ttl.sub %x, %means : !block, !block -> !block

      %squares = ttl.square %centred : !block -> !block
      %spread = ttl.reduce %squares, %one 0 : i32 [1] : (!block, !column) -> !column
      %variance = ttl.mul_unary_const %spread, 0.0078125 : !column -> !column
      %padded = ttl.add %variance, %epsilon : !column, !column -> !column
      %scale = ttl.rsqrt %padded : !column -> !column
      %scales = ttl.block.broadcast %scale dims = [1], shape = [1, 4] : !column -> !block
      %normal = ttl.mul %centred, %scales : !block, !block -> !block

      // Along axis 0 a broadcast copies row 0 to every row.
      %gains = ttl.block.broadcast %gain dims = [0], shape = [1, 4] : !block -> !block
      %result = ttl.mul %normal, %gains : !block, !block -> !block
      %out = ttl.cb_reserve %out_buf : !ring -> !block
      ttl.store %result, %out : !block, !block
    }
    return
  }

  func.func @writer(%out: !matrix) attributes {ttl.kernel_thread = #ttkernel.thread<noc>, ttl.crta_indices = [2 : i32]} {
    %out_buf = ttl.bind_cb{cb_index = 2, block_count = 2} : !ring
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c3 = arith.constant 3 : index
    scf.for %i = %c0 to %c3 step %c1 {
      %block = ttl.cb_wait %out_buf : !ring -> !block
      %slice = ttl.tensor_slice %out[%i, %c0] : !matrix -> !slice
      %copy = ttl.copy %out_buf, %slice : (!ring, !slice) -> !ttl.transfer_handle<write>
    }
    return
  }
}
