builtin.module attributes {ttl.launch_grid = [1 : i64, 1 : i64]} {
  func.func @reader(%x: tensor<3x4x!ttcore.tile<32x32, bf16>, #ttl.layout<shape = [96, 128], element_type = !ttcore.tile<32x32, bf16>, buffer = l1, grid = [1, 1], memory = interleaved>>, %gain: tensor<1x4x!ttcore.tile<32x32, bf16>, #ttl.layout<shape = [1, 128], element_type = !ttcore.tile<32x32, bf16>, buffer = l1, grid = [1, 1], memory = interleaved>>) attributes {ttl.kernel_thread = #ttkernel.thread<noc>, ttl.crta_indices = [0 : i32, 1 : i32]} {
    %x_buf = ttl.bind_cb {cb_index = 0, block_count = 2} : <[1, 4], !ttcore.tile<32x32, bf16>, 2>
    %gain_buf = ttl.bind_cb {cb_index = 1, block_count = 2} : <[1, 4], !ttcore.tile<32x32, bf16>, 2>
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c3 = arith.constant 3 : index
    %gain_block = ttl.cb_reserve %gain_buf : <[1, 4], !ttcore.tile<32x32, bf16>, 2> -> tensor<1x4x!ttcore.tile<32x32, bf16>>
    %gain_slice = ttl.tensor_slice %gain[%c0, %c0] : tensor<1x4x!ttcore.tile<32x32, bf16>, #ttl.layout<shape = [1, 128], element_type = !ttcore.tile<32x32, bf16>, buffer = l1, grid = [1, 1], memory = interleaved>> -> tensor<1x4x!ttcore.tile<32x32, bf16>, #ttl.layout<shape = [1, 128], element_type = !ttcore.tile<32x32, bf16>, buffer = l1, grid = [1, 1], memory = interleaved>>
    %gain_copy = ttl.copy %gain_slice, %gain_buf : (tensor<1x4x!ttcore.tile<32x32, bf16>, #ttl.layout<shape = [1, 128], element_type = !ttcore.tile<32x32, bf16>, buffer = l1, grid = [1, 1], memory = interleaved>>, !ttl.cb<[1, 4], !ttcore.tile<32x32, bf16>, 2>) -> !ttl.transfer_handle<read>
    ttl.wait %gain_copy : !ttl.transfer_handle<read>
    ttl.cb_push %gain_buf : <[1, 4], !ttcore.tile<32x32, bf16>, 2>
    scf.for %i = %c0 to %c3 step %c1 {
      %x_block = ttl.cb_reserve %x_buf : <[1, 4], !ttcore.tile<32x32, bf16>, 2> -> tensor<1x4x!ttcore.tile<32x32, bf16>>
      %x_slice = ttl.tensor_slice %x[%i, %c0] : tensor<3x4x!ttcore.tile<32x32, bf16>, #ttl.layout<shape = [96, 128], element_type = !ttcore.tile<32x32, bf16>, buffer = l1, grid = [1, 1], memory = interleaved>> -> tensor<1x4x!ttcore.tile<32x32, bf16>, #ttl.layout<shape = [96, 128], element_type = !ttcore.tile<32x32, bf16>, buffer = l1, grid = [1, 1], memory = interleaved>>
      %x_copy = ttl.copy %x_slice, %x_buf : (tensor<1x4x!ttcore.tile<32x32, bf16>, #ttl.layout<shape = [96, 128], element_type = !ttcore.tile<32x32, bf16>, buffer = l1, grid = [1, 1], memory = interleaved>>, !ttl.cb<[1, 4], !ttcore.tile<32x32, bf16>, 2>) -> !ttl.transfer_handle<read>
      ttl.wait %x_copy : !ttl.transfer_handle<read>
      ttl.cb_push %x_buf : <[1, 4], !ttcore.tile<32x32, bf16>, 2>
    }
    func.return
  }
  func.func @compute() attributes {ttl.kernel_thread = #ttkernel.thread<compute>} {
    %x_buf = ttl.bind_cb {cb_index = 0, block_count = 2} : <[1, 4], !ttcore.tile<32x32, bf16>, 2>
    %gain_buf = ttl.bind_cb {cb_index = 1, block_count = 2} : <[1, 4], !ttcore.tile<32x32, bf16>, 2>
    %out_buf = ttl.bind_cb {cb_index = 2, block_count = 2} : <[1, 4], !ttcore.tile<32x32, bf16>, 2>
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c3 = arith.constant 3 : index
    %one = ttl.fill 1.000000e+00 : tensor<1x1x!ttcore.tile<32x32, bf16>>
    %epsilon = ttl.fill 1.000000e-05 : tensor<1x1x!ttcore.tile<32x32, bf16>>
    %gain = ttl.cb_wait %gain_buf : <[1, 4], !ttcore.tile<32x32, bf16>, 2> -> tensor<1x4x!ttcore.tile<32x32, bf16>>
    scf.for %i = %c0 to %c3 step %c1 {
      %x = ttl.cb_wait %x_buf : <[1, 4], !ttcore.tile<32x32, bf16>, 2> -> tensor<1x4x!ttcore.tile<32x32, bf16>>
      %sum = ttl.reduce %x, %one 0 : i32 [1] : (tensor<1x4x!ttcore.tile<32x32, bf16>>, tensor<1x1x!ttcore.tile<32x32, bf16>>) -> tensor<1x1x!ttcore.tile<32x32, bf16>>
      %mean = ttl.mul_unary_const %sum, 7.812500e-03 : tensor<1x1x!ttcore.tile<32x32, bf16>> -> tensor<1x1x!ttcore.tile<32x32, bf16>>
      %means = ttl.block.broadcast %mean dims = [1], shape = [1, 4] : tensor<1x1x!ttcore.tile<32x32, bf16>> -> tensor<1x4x!ttcore.tile<32x32, bf16>>
      %centred = ttl.sub %x, %means : tensor<1x4x!ttcore.tile<32x32, bf16>>, tensor<1x4x!ttcore.tile<32x32, bf16>> -> tensor<1x4x!ttcore.tile<32x32, bf16>>
      ttl.cb_pop %x_buf : <[1, 4], !ttcore.tile<32x32, bf16>, 2>
      %squares = ttl.square %centred : tensor<1x4x!ttcore.tile<32x32, bf16>> -> tensor<1x4x!ttcore.tile<32x32, bf16>>
      %spread = ttl.reduce %squares, %one 0 : i32 [1] : (tensor<1x4x!ttcore.tile<32x32, bf16>>, tensor<1x1x!ttcore.tile<32x32, bf16>>) -> tensor<1x1x!ttcore.tile<32x32, bf16>>
      %variance = ttl.mul_unary_const %spread, 7.812500e-03 : tensor<1x1x!ttcore.tile<32x32, bf16>> -> tensor<1x1x!ttcore.tile<32x32, bf16>>
      %padded = ttl.add %variance, %epsilon : tensor<1x1x!ttcore.tile<32x32, bf16>>, tensor<1x1x!ttcore.tile<32x32, bf16>> -> tensor<1x1x!ttcore.tile<32x32, bf16>>
      %scale = ttl.rsqrt %padded : tensor<1x1x!ttcore.tile<32x32, bf16>> -> tensor<1x1x!ttcore.tile<32x32, bf16>>
      %scales = ttl.block.broadcast %scale dims = [1], shape = [1, 4] : tensor<1x1x!ttcore.tile<32x32, bf16>> -> tensor<1x4x!ttcore.tile<32x32, bf16>>
      %normal = ttl.mul %centred, %scales : tensor<1x4x!ttcore.tile<32x32, bf16>>, tensor<1x4x!ttcore.tile<32x32, bf16>> -> tensor<1x4x!ttcore.tile<32x32, bf16>>
      %gains = ttl.block.broadcast %gain dims = [0], shape = [1, 4] : tensor<1x4x!ttcore.tile<32x32, bf16>> -> tensor<1x4x!ttcore.tile<32x32, bf16>>
      %result = ttl.mul %normal, %gains : tensor<1x4x!ttcore.tile<32x32, bf16>>, tensor<1x4x!ttcore.tile<32x32, bf16>> -> tensor<1x4x!ttcore.tile<32x32, bf16>>
      %out = ttl.cb_reserve %out_buf : <[1, 4], !ttcore.tile<32x32, bf16>, 2> -> tensor<1x4x!ttcore.tile<32x32, bf16>>
      ttl.store %result, %out : tensor<1x4x!ttcore.tile<32x32, bf16>>, tensor<1x4x!ttcore.tile<32x32, bf16>>
      ttl.cb_push %out_buf : <[1, 4], !ttcore.tile<32x32, bf16>, 2>
    }
    ttl.cb_pop %gain_buf : <[1, 4], !ttcore.tile<32x32, bf16>, 2>
    func.return
  }
  func.func @writer(%out: tensor<3x4x!ttcore.tile<32x32, bf16>, #ttl.layout<shape = [96, 128], element_type = !ttcore.tile<32x32, bf16>, buffer = l1, grid = [1, 1], memory = interleaved>>) attributes {ttl.kernel_thread = #ttkernel.thread<noc>, ttl.crta_indices = [2 : i32]} {
    %out_buf = ttl.bind_cb {cb_index = 2, block_count = 2} : <[1, 4], !ttcore.tile<32x32, bf16>, 2>
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c3 = arith.constant 3 : index
    scf.for %i = %c0 to %c3 step %c1 {
      %block = ttl.cb_wait %out_buf : <[1, 4], !ttcore.tile<32x32, bf16>, 2> -> tensor<1x4x!ttcore.tile<32x32, bf16>>
      %slice = ttl.tensor_slice %out[%i, %c0] : tensor<3x4x!ttcore.tile<32x32, bf16>, #ttl.layout<shape = [96, 128], element_type = !ttcore.tile<32x32, bf16>, buffer = l1, grid = [1, 1], memory = interleaved>> -> tensor<1x4x!ttcore.tile<32x32, bf16>, #ttl.layout<shape = [96, 128], element_type = !ttcore.tile<32x32, bf16>, buffer = l1, grid = [1, 1], memory = interleaved>>
      %copy = ttl.copy %out_buf, %slice : (!ttl.cb<[1, 4], !ttcore.tile<32x32, bf16>, 2>, tensor<1x4x!ttcore.tile<32x32, bf16>, #ttl.layout<shape = [96, 128], element_type = !ttcore.tile<32x32, bf16>, buffer = l1, grid = [1, 1], memory = interleaved>>) -> !ttl.transfer_handle<write>
      ttl.wait %copy : !ttl.transfer_handle<write>
      ttl.cb_pop %out_buf : <[1, 4], !ttcore.tile<32x32, bf16>, 2>
    }
    func.return
  }
}
