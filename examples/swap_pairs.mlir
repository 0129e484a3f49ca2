// Swaps each pair of tiles in a row of eight. The compute thread waits for two blocks and uses the second
// first, and no pop or push is written: the compiler works them out.

!tile = !ttcore.tile<32x32, bf16>
!block = tensor<1x1x!tile>
!ring = !ttl.cb<[1, 1], !tile, 2>
#layout = #ttl.layout<shape = [32, 256], element_type = !tile, buffer = l1, grid = [1, 1], memory = interleaved>
!row = tensor<1x8x!tile, #layout>
!slice = tensor<1x1x!tile, #layout>

module attributes {ttl.launch_grid = [1, 1]} {
  func.func @reader(%x: !row) attributes {ttl.kernel_thread = #ttkernel.thread<noc>, ttl.crta_indices = [0 : i32]} {
    %x_buf = ttl.bind_cb{cb_index = 0, block_count = 2} : !ring
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c8 = arith.constant 8 : index
    scf.for %i = %c0 to %c8 step %c1 {
      %block = ttl.cb_reserve %x_buf : !ring -> !block
      %slice = ttl.tensor_slice %x[%c0, %i] : !row -> !slice
      %copy = ttl.copy %slice, %x_buf : (!slice, !ring) -> !ttl.transfer_handle<read>
      ttl.wait %copy : !ttl.transfer_handle<read>
    }
    return
  }

  func.func @compute() attributes {ttl.kernel_thread = #ttkernel.thread<compute>} {
    %x_buf = ttl.bind_cb{cb_index = 0, block_count = 2} : !ring
    %out_buf = ttl.bind_cb{cb_index = 1, block_count = 2} : !ring
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c4 = arith.constant 4 : index
    scf.for %pair = %c0 to %c4 step %c1 {
      %a = ttl.cb_wait %x_buf : !ring -> !block
      %b = ttl.cb_wait %x_buf : !ring -> !block
      %first = ttl.cb_reserve %out_buf : !ring -> !block
      ttl.store %b, %first : !block, !block
      %second = ttl.cb_reserve %out_buf : !ring -> !block
      ttl.store %a, %second : !block, !block
    }
    return
  }

  func.func @writer(%out: !row) attributes {ttl.kernel_thread = #ttkernel.thread<noc>, ttl.crta_indices = [1 : i32]} {
    %out_buf = ttl.bind_cb{cb_index = 1, block_count = 2} : !ring
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c8 = arith.constant 8 : index
    scf.for %i = %c0 to %c8 step %c1 {
      %block = ttl.cb_wait %out_buf : !ring -> !block
      %slice = ttl.tensor_slice %out[%c0, %i] : !row -> !slice
      %copy = ttl.copy %out_buf, %slice : (!ring, !slice) -> !ttl.transfer_handle<write>
      ttl.wait %copy : !ttl.transfer_handle<write>
    }
    return
  }
}
