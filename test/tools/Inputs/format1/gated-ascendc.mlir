builtin.module attributes {ttl.launch_grid = [48 : i64, 1 : i64], ttl.flat = #ttl.flat<name = "gated", align = 8, tile_length = 5760>} {
  func.func @reader(%x: tensor<?xf32>, %gate: tensor<?xf32>) attributes {ttl.crta_indices = [0 : i32, 1 : i32], ttl.kernel_thread = #ttkernel.thread<noc>, ttl.noc_index = 0 : i32} {
    %x_buf = ttl.bind_cb {cb_index = 0, block_count = 2} : <[5760], f32, 2>
    %gate_buf = ttl.bind_cb {cb_index = 1, block_count = 2} : <[5760], f32, 2>
    %start, %length = ttl.core_span : index, index
    %0 = arith.constant 0 : index
    %1 = arith.constant 5760 : index
    scf.for %done = %0 to %length step %1 {
      %2 = arith.subi %length, %done : index
      %count = arith.minsi %2, %1 : index
      %offset = arith.addi %start, %done : index
      %x_tile = ttl.cb_reserve %x_buf : <[5760], f32, 2> -> tensor<5760xf32>
      %3 = ttl.flat_slice %x[%offset], %count : tensor<?xf32> -> tensor<?xf32>
      %4 = ttl.copy %3, %x_tile : (tensor<?xf32>, tensor<5760xf32>) -> !ttl.transfer_handle<read>
      %gate_tile = ttl.cb_reserve %gate_buf : <[5760], f32, 2> -> tensor<5760xf32>
      %5 = ttl.flat_slice %gate[%offset], %count : tensor<?xf32> -> tensor<?xf32>
      %6 = ttl.copy %5, %gate_tile : (tensor<?xf32>, tensor<5760xf32>) -> !ttl.transfer_handle<read>
      ttl.wait %4 : !ttl.transfer_handle<read>
      ttl.wait %6 : !ttl.transfer_handle<read>
      ttl.cb_push %x_buf : <[5760], f32, 2>
      ttl.cb_push %gate_buf : <[5760], f32, 2>
    }
    func.return
  }
  func.func @compute() attributes {ttl.crta_indices = [], ttl.kernel_thread = #ttkernel.thread<compute>} {
    %x_buf = ttl.bind_cb {cb_index = 0, block_count = 2} : <[5760], f32, 2>
    %gate_buf = ttl.bind_cb {cb_index = 1, block_count = 2} : <[5760], f32, 2>
    %out_buf = ttl.bind_cb {cb_index = 2, block_count = 2} : <[5760], f32, 2>
    %start, %length = ttl.core_span : index, index
    %0 = arith.constant 0 : index
    %1 = arith.constant 5760 : index
    scf.for %done = %0 to %length step %1 {
      %x_tile = ttl.cb_wait %x_buf : <[5760], f32, 2> -> tensor<5760xf32>
      %gate_tile = ttl.cb_wait %gate_buf : <[5760], f32, 2> -> tensor<5760xf32>
      %out_tile = ttl.cb_reserve %out_buf : <[5760], f32, 2> -> tensor<5760xf32>
      %2 = ttl.tanh %gate_tile : tensor<5760xf32> -> tensor<5760xf32>
      %3 = ttl.mul %x_tile, %2 : tensor<5760xf32>, tensor<5760xf32> -> tensor<5760xf32>
      ttl.store %3, %out_tile : tensor<5760xf32>, tensor<5760xf32>
      ttl.cb_pop %x_buf : <[5760], f32, 2>
      ttl.cb_pop %gate_buf : <[5760], f32, 2>
      ttl.cb_push %out_buf : <[5760], f32, 2>
    }
    func.return
  }
  func.func @writer(%out: tensor<?xf32>) attributes {ttl.crta_indices = [2 : i32], ttl.kernel_thread = #ttkernel.thread<noc>, ttl.noc_index = 1 : i32} {
    %out_buf = ttl.bind_cb {cb_index = 2, block_count = 2} : <[5760], f32, 2>
    %start, %length = ttl.core_span : index, index
    %0 = arith.constant 0 : index
    %1 = arith.constant 5760 : index
    scf.for %done = %0 to %length step %1 {
      %2 = arith.subi %length, %done : index
      %count = arith.minsi %2, %1 : index
      %offset = arith.addi %start, %done : index
      %out_tile = ttl.cb_wait %out_buf : <[5760], f32, 2> -> tensor<5760xf32>
      %3 = ttl.flat_slice %out[%offset], %count : tensor<?xf32> -> tensor<?xf32>
      %4 = ttl.copy %out_tile, %3 : (tensor<5760xf32>, tensor<?xf32>) -> !ttl.transfer_handle<write>
      ttl.wait %4 : !ttl.transfer_handle<write>
      ttl.cb_pop %out_buf : <[5760], f32, 2>
    }
    func.return
  }
}
