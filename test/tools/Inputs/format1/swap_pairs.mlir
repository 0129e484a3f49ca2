builtin.module attributes {ttl.launch_grid = [1 : i64, 1 : i64]} {
  func.func @reader(%x: tensor<1x8x!ttcore.tile<32x32, bf16>, #ttl.layout<shape = [32, 256], element_type = !ttcore.tile<32x32, bf16>, buffer = l1, grid = [1, 1], memory = interleaved>>) attributes {ttl.kernel_thread = #ttkernel.thread<noc>, ttl.crta_indices = [0 : i32]} {
    %x_buf = ttl.bind_cb {cb_index = 0, block_count = 2} : <[1, 1], !ttcore.tile<32x32, bf16>, 2>
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c8 = arith.constant 8 : index
    scf.for %i = %c0 to %c8 step %c1 {
      %block = ttl.cb_reserve %x_buf : <[1, 1], !ttcore.tile<32x32, bf16>, 2> -> tensor<1x1x!ttcore.tile<32x32, bf16>>
      %slice = ttl.tensor_slice %x[%c0, %i] : tensor<1x8x!ttcore.tile<32x32, bf16>, #ttl.layout<shape = [32, 256], element_type = !ttcore.tile<32x32, bf16>, buffer = l1, grid = [1, 1], memory = interleaved>> -> tensor<1x1x!ttcore.tile<32x32, bf16>, #ttl.layout<shape = [32, 256], element_type = !ttcore.tile<32x32, bf16>, buffer = l1, grid = [1, 1], memory = interleaved>>
      %copy = ttl.copy %slice, %block : (tensor<1x1x!ttcore.tile<32x32, bf16>, #ttl.layout<shape = [32, 256], element_type = !ttcore.tile<32x32, bf16>, buffer = l1, grid = [1, 1], memory = interleaved>>, tensor<1x1x!ttcore.tile<32x32, bf16>>) -> !ttl.transfer_handle<read>
      ttl.wait %copy : !ttl.transfer_handle<read>
      ttl.cb_push %x_buf : <[1, 1], !ttcore.tile<32x32, bf16>, 2>
    }
    func.return
  }
  func.func @compute() attributes {ttl.kernel_thread = #ttkernel.thread<compute>} {
    %x_buf = ttl.bind_cb {cb_index = 0, block_count = 2} : <[1, 1], !ttcore.tile<32x32, bf16>, 2>
    %out_buf = ttl.bind_cb {cb_index = 1, block_count = 2} : <[1, 1], !ttcore.tile<32x32, bf16>, 2>
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c4 = arith.constant 4 : index
    scf.for %pair = %c0 to %c4 step %c1 {
      %a = ttl.cb_wait %x_buf {num_tiles = 2 : i64} : <[1, 1], !ttcore.tile<32x32, bf16>, 2> -> tensor<1x1x!ttcore.tile<32x32, bf16>>
      %b = ttl.cb_wait %x_buf {num_tiles = 0 : i64, tile_offset = 1 : i64} : <[1, 1], !ttcore.tile<32x32, bf16>, 2> -> tensor<1x1x!ttcore.tile<32x32, bf16>>
      %first = ttl.cb_reserve %out_buf : <[1, 1], !ttcore.tile<32x32, bf16>, 2> -> tensor<1x1x!ttcore.tile<32x32, bf16>>
      ttl.store %b, %first : tensor<1x1x!ttcore.tile<32x32, bf16>>, tensor<1x1x!ttcore.tile<32x32, bf16>>
      ttl.cb_push %out_buf : <[1, 1], !ttcore.tile<32x32, bf16>, 2>
      %second = ttl.cb_reserve %out_buf : <[1, 1], !ttcore.tile<32x32, bf16>, 2> -> tensor<1x1x!ttcore.tile<32x32, bf16>>
      ttl.store %a, %second : tensor<1x1x!ttcore.tile<32x32, bf16>>, tensor<1x1x!ttcore.tile<32x32, bf16>>
      ttl.cb_pop %x_buf {num_tiles = 2 : i64} : <[1, 1], !ttcore.tile<32x32, bf16>, 2>
      ttl.cb_push %out_buf : <[1, 1], !ttcore.tile<32x32, bf16>, 2>
    }
    func.return
  }
  func.func @writer(%out: tensor<1x8x!ttcore.tile<32x32, bf16>, #ttl.layout<shape = [32, 256], element_type = !ttcore.tile<32x32, bf16>, buffer = l1, grid = [1, 1], memory = interleaved>>) attributes {ttl.kernel_thread = #ttkernel.thread<noc>, ttl.crta_indices = [1 : i32]} {
    %out_buf = ttl.bind_cb {cb_index = 1, block_count = 2} : <[1, 1], !ttcore.tile<32x32, bf16>, 2>
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c8 = arith.constant 8 : index
    scf.for %i = %c0 to %c8 step %c1 {
      %block = ttl.cb_wait %out_buf : <[1, 1], !ttcore.tile<32x32, bf16>, 2> -> tensor<1x1x!ttcore.tile<32x32, bf16>>
      %slice = ttl.tensor_slice %out[%c0, %i] : tensor<1x8x!ttcore.tile<32x32, bf16>, #ttl.layout<shape = [32, 256], element_type = !ttcore.tile<32x32, bf16>, buffer = l1, grid = [1, 1], memory = interleaved>> -> tensor<1x1x!ttcore.tile<32x32, bf16>, #ttl.layout<shape = [32, 256], element_type = !ttcore.tile<32x32, bf16>, buffer = l1, grid = [1, 1], memory = interleaved>>
      %copy = ttl.copy %block, %slice : (tensor<1x1x!ttcore.tile<32x32, bf16>>, tensor<1x1x!ttcore.tile<32x32, bf16>, #ttl.layout<shape = [32, 256], element_type = !ttcore.tile<32x32, bf16>, buffer = l1, grid = [1, 1], memory = interleaved>>) -> !ttl.transfer_handle<write>
      ttl.wait %copy : !ttl.transfer_handle<write>
      ttl.cb_pop %out_buf : <[1, 1], !ttcore.tile<32x32, bf16>, 2>
    }
    func.return
  }
}
