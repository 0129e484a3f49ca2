module attributes {ttl.launch_grid = [1, 2]} {
  func.func @reader(%arg0: tensor<2x6x!ttcore.tile<32x32, bf16>, #ttl.layout<shape = [64, 192], element_type = !ttcore.tile<32x32, bf16>, buffer = l1, grid = [2, 1], memory = interleaved>>) attributes {ttl.base_cta_index = 2 : i32, ttl.crta_indices = [0 : i32], ttl.kernel_thread = #ttkernel.thread<noc>, ttl.noc_index = 0 : i32} {
    %0 = ttl.bind_cb{cb_index = 0, block_count = 2} : <[1, 1], !ttcore.tile<32x32, bf16>, 2>
    %c2_i64 = arith.constant 2 : i64
    %1 = ttl.core_x : index
    %2 = ttl.core_y : index
    %c4_i64 = arith.constant 4 : i64
    %alloca = memref.alloca() : memref<1xi64>
    %c0 = arith.constant 0 : index
    memref.store %c4_i64, %alloca[%c0] : memref<1xi64>
    ttl.dprint "x"() {mode = "scalar"} : ()
    ttl.dprint ""(%arg0) {mode = "tensor", num_pages = 2 : i64} : (tensor<2x6x!ttcore.tile<32x32, bf16>, #ttl.layout<shape = [64, 192], element_type = !ttcore.tile<32x32, bf16>, buffer = l1, grid = [2, 1], memory = interleaved>>)
    %c0_0 = arith.constant 0 : index
    %c6_i64 = arith.constant 6 : i64
    %c1 = arith.constant 1 : index
    %3 = arith.index_cast %c6_i64 : i64 to index
    %4 = scf.for %arg1 = %c0_0 to %3 step %c1 iter_args(%arg2 = %alloca) -> (memref<1xi64>) {
      %5 = ttl.cb_reserve %0 : <[1, 1], !ttcore.tile<32x32, bf16>, 2> -> tensor<1x1x!ttcore.tile<32x32, bf16>>
      %6 = ttl.attach_cb %5, %0 : (tensor<1x1x!ttcore.tile<32x32, bf16>>, !ttl.cb<[1, 1], !ttcore.tile<32x32, bf16>, 2>) -> tensor<1x1x!ttcore.tile<32x32, bf16>>
      %c0_1 = arith.constant 0 : index
      %7 = memref.load %arg2[%c0_1] : memref<1xi64>
      %c0_i64 = arith.constant 0 : i64
      %8 = arith.addi %7, %c0_i64 : i64
      %9 = arith.index_cast %8 : i64 to index
      %10 = ttl.tensor_slice %arg0[%2, %9] : tensor<2x6x!ttcore.tile<32x32, bf16>, #ttl.layout<shape = [64, 192], element_type = !ttcore.tile<32x32, bf16>, buffer = l1, grid = [2, 1], memory = interleaved>> -> tensor<1x1x!ttcore.tile<32x32, bf16>, #ttl.layout<shape = [64, 192], element_type = !ttcore.tile<32x32, bf16>, buffer = l1, grid = [2, 1], memory = interleaved>>
      %11 = ttl.copy %10, %0 : (tensor<1x1x!ttcore.tile<32x32, bf16>, #ttl.layout<shape = [64, 192], element_type = !ttcore.tile<32x32, bf16>, buffer = l1, grid = [2, 1], memory = interleaved>>, !ttl.cb<[1, 1], !ttcore.tile<32x32, bf16>, 2>) -> !ttl.transfer_handle<read>
      ttl.wait %11 : !ttl.transfer_handle<read>
      %c0_2 = arith.constant 0 : index
      %12 = memref.load %arg2[%c0_2] : memref<1xi64>
      %c5_i64 = arith.constant 5 : i64
      %13 = arith.addi %12, %c5_i64 : i64
      %c6_i64_3 = arith.constant 6 : i64
      %14 = arith.remsi %13, %c6_i64_3 : i64
      %c0_4 = arith.constant 0 : index
      memref.store %14, %arg2[%c0_4] : memref<1xi64>
      ttl.dprint ""(%6) {mode = "tensor", num_pages = 1 : i64} : (tensor<1x1x!ttcore.tile<32x32, bf16>>)
      ttl.dprint "tile { {} of 6 0.5 {}"(%arg1, %2) {mode = "scalar"} : (index, index)
      ttl.cb_push %0 : <[1, 1], !ttcore.tile<32x32, bf16>, 2>
      scf.yield %arg2 : memref<1xi64>
    }
    ttl.dprint ""(%0) {mode = "cb"} : (!ttl.cb<[1, 1], !ttcore.tile<32x32, bf16>, 2>)
    return
  }
  func.func @compute() attributes {ttl.base_cta_index = 2 : i32, ttl.crta_indices = [], ttl.kernel_thread = #ttkernel.thread<compute>} {
    %0 = ttl.bind_cb{cb_index = 1, block_count = 2} : <[1, 1], !ttcore.tile<32x32, bf16>, 2>
    %1 = ttl.bind_cb{cb_index = 0, block_count = 2} : <[1, 1], !ttcore.tile<32x32, bf16>, 2>
    %c0_i64 = arith.constant 0 : i64
    %alloca = memref.alloca() : memref<1xi64>
    %c0 = arith.constant 0 : index
    memref.store %c0_i64, %alloca[%c0] : memref<1xi64>
    %c1_i64 = arith.constant 1 : i64
    %alloca_0 = memref.alloca() : memref<1xi64>
    %c0_1 = arith.constant 0 : index
    memref.store %c1_i64, %alloca_0[%c0_1] : memref<1xi64>
    %c0_2 = arith.constant 0 : index
    %c3_i64 = arith.constant 3 : i64
    %c1 = arith.constant 1 : index
    %2 = arith.index_cast %c3_i64 : i64 to index
    %3:2 = scf.for %arg0 = %c0_2 to %2 step %c1 iter_args(%arg1 = %alloca, %arg2 = %alloca_0) -> (memref<1xi64>, memref<1xi64>) {
      %c0_3 = arith.constant 0 : index
      %c1_4 = arith.constant 1 : index
      %c0_5 = arith.constant 0 : index
      %4 = memref.load %arg2[%c0_5] : memref<1xi64>
      %5 = arith.index_cast %4 : i64 to index
      %6 = scf.for %arg3 = %c0_3 to %5 step %c1_4 iter_args(%arg4 = %arg1) -> (memref<1xi64>) {
        %9 = ttl.cb_wait %1 : <[1, 1], !ttcore.tile<32x32, bf16>, 2> -> tensor<1x1x!ttcore.tile<32x32, bf16>>
        %10 = ttl.attach_cb %9, %1 : (tensor<1x1x!ttcore.tile<32x32, bf16>>, !ttl.cb<[1, 1], !ttcore.tile<32x32, bf16>, 2>) -> tensor<1x1x!ttcore.tile<32x32, bf16>>
        %11 = ttl.cb_reserve %0 : <[1, 1], !ttcore.tile<32x32, bf16>, 2> -> tensor<1x1x!ttcore.tile<32x32, bf16>>
        %12 = ttl.attach_cb %11, %0 : (tensor<1x1x!ttcore.tile<32x32, bf16>>, !ttl.cb<[1, 1], !ttcore.tile<32x32, bf16>, 2>) -> tensor<1x1x!ttcore.tile<32x32, bf16>>
        ttl.dprint ""(%12) {mode = "tile", thread = "pack"} : (tensor<1x1x!ttcore.tile<32x32, bf16>>)
        %c0_9 = arith.constant 0 : index
        %13 = memref.load %arg4[%c0_9] : memref<1xi64>
        %c0_i64_10 = arith.constant 0 : i64
        %14 = arith.cmpi ne, %13, %c0_i64_10 : i64
        %15 = scf.if %14 -> (memref<1xi64>) {
          %16 = ttl.add %10, %10 : tensor<1x1x!ttcore.tile<32x32, bf16>>, tensor<1x1x!ttcore.tile<32x32, bf16>> -> tensor<1x1x!ttcore.tile<32x32, bf16>>
          ttl.store %16, %11 : tensor<1x1x!ttcore.tile<32x32, bf16>>, tensor<1x1x!ttcore.tile<32x32, bf16>>
          %c0_i64_11 = arith.constant 0 : i64
          %c0_12 = arith.constant 0 : index
          memref.store %c0_i64_11, %arg4[%c0_12] : memref<1xi64>
          scf.yield %arg4 : memref<1xi64>
        } else {
          ttl.store %10, %11 : tensor<1x1x!ttcore.tile<32x32, bf16>>, tensor<1x1x!ttcore.tile<32x32, bf16>>
          %c1_i64_11 = arith.constant 1 : i64
          %c0_12 = arith.constant 0 : index
          %16 = memref.load %arg4[%c0_12] : memref<1xi64>
          %17 = arith.addi %16, %c1_i64_11 : i64
          %c0_13 = arith.constant 0 : index
          memref.store %17, %arg4[%c0_13] : memref<1xi64>
          scf.yield %arg4 : memref<1xi64>
        }
        ttl.dprint "after"() {mode = "dst", thread = "math"} : ()
        ttl.cb_push %0 : <[1, 1], !ttcore.tile<32x32, bf16>, 2>
        ttl.cb_pop %1 : <[1, 1], !ttcore.tile<32x32, bf16>, 2>
        ttl.dprint ""(%10) {mode = "tile", thread = "unpack"} : (tensor<1x1x!ttcore.tile<32x32, bf16>>)
        scf.yield %15 : memref<1xi64>
      }
      %c1_i64_6 = arith.constant 1 : i64
      %c0_7 = arith.constant 0 : index
      %7 = memref.load %arg2[%c0_7] : memref<1xi64>
      %8 = arith.addi %7, %c1_i64_6 : i64
      %c0_8 = arith.constant 0 : index
      memref.store %8, %arg2[%c0_8] : memref<1xi64>
      scf.yield %6, %arg2 : memref<1xi64>, memref<1xi64>
    }
    return
  }
  func.func @writer(%arg0: tensor<2x6x!ttcore.tile<32x32, bf16>, #ttl.layout<shape = [64, 192], element_type = !ttcore.tile<32x32, bf16>, buffer = l1, grid = [2, 1], memory = interleaved>>) attributes {ttl.base_cta_index = 2 : i32, ttl.crta_indices = [1 : i32], ttl.kernel_thread = #ttkernel.thread<noc>, ttl.noc_index = 1 : i32} {
    %0 = ttl.bind_cb{cb_index = 1, block_count = 2} : <[1, 1], !ttcore.tile<32x32, bf16>, 2>
    %c2_i64 = arith.constant 2 : i64
    %1 = ttl.core_x : index
    %2 = ttl.core_y : index
    %c5_i64 = arith.constant 5 : i64
    %alloca = memref.alloca() : memref<1xi64>
    %c0 = arith.constant 0 : index
    memref.store %c5_i64, %alloca[%c0] : memref<1xi64>
    %c0_0 = arith.constant 0 : index
    %c6_i64 = arith.constant 6 : i64
    %c1 = arith.constant 1 : index
    %3 = arith.index_cast %c6_i64 : i64 to index
    %4 = scf.for %arg1 = %c0_0 to %3 step %c1 iter_args(%arg2 = %alloca) -> (memref<1xi64>) {
      %5 = ttl.cb_wait %0 : <[1, 1], !ttcore.tile<32x32, bf16>, 2> -> tensor<1x1x!ttcore.tile<32x32, bf16>>
      %6 = ttl.attach_cb %5, %0 : (tensor<1x1x!ttcore.tile<32x32, bf16>>, !ttl.cb<[1, 1], !ttcore.tile<32x32, bf16>, 2>) -> tensor<1x1x!ttcore.tile<32x32, bf16>>
      %c0_1 = arith.constant 0 : index
      %7 = memref.load %arg2[%c0_1] : memref<1xi64>
      %c0_i64 = arith.constant 0 : i64
      %8 = arith.addi %7, %c0_i64 : i64
      %9 = arith.index_cast %8 : i64 to index
      %10 = ttl.tensor_slice %arg0[%2, %9] : tensor<2x6x!ttcore.tile<32x32, bf16>, #ttl.layout<shape = [64, 192], element_type = !ttcore.tile<32x32, bf16>, buffer = l1, grid = [2, 1], memory = interleaved>> -> tensor<1x1x!ttcore.tile<32x32, bf16>, #ttl.layout<shape = [64, 192], element_type = !ttcore.tile<32x32, bf16>, buffer = l1, grid = [2, 1], memory = interleaved>>
      %11 = ttl.copy %0, %10 : (!ttl.cb<[1, 1], !ttcore.tile<32x32, bf16>, 2>, tensor<1x1x!ttcore.tile<32x32, bf16>, #ttl.layout<shape = [64, 192], element_type = !ttcore.tile<32x32, bf16>, buffer = l1, grid = [2, 1], memory = interleaved>>) -> !ttl.transfer_handle<write>
      ttl.wait %11 : !ttl.transfer_handle<write>
      ttl.cb_pop %0 : <[1, 1], !ttcore.tile<32x32, bf16>, 2>
      %c2_i64_2 = arith.constant 2 : i64
      %12 = arith.index_cast %c2_i64_2 : i64 to index
      %13 = arith.cmpi slt, %arg1, %12 : index
      %14 = scf.if %13 -> (memref<1xi64>) {
        %c2_i64_3 = arith.constant 2 : i64
        %c0_4 = arith.constant 0 : index
        %15 = memref.load %arg2[%c0_4] : memref<1xi64>
        %16 = arith.subi %15, %c2_i64_3 : i64
        %c0_5 = arith.constant 0 : index
        memref.store %16, %arg2[%c0_5] : memref<1xi64>
        scf.yield %arg2 : memref<1xi64>
      } else {
        %c2_i64_3 = arith.constant 2 : i64
        %15 = arith.index_cast %c2_i64_3 : i64 to index
        %16 = arith.cmpi eq, %arg1, %15 : index
        %17 = scf.if %16 -> (memref<1xi64>) {
          %c0_i64_4 = arith.constant 0 : i64
          %c0_5 = arith.constant 0 : index
          memref.store %c0_i64_4, %arg2[%c0_5] : memref<1xi64>
          scf.yield %arg2 : memref<1xi64>
        } else {
          %c2_i64_4 = arith.constant 2 : i64
          %c0_5 = arith.constant 0 : index
          %18 = memref.load %arg2[%c0_5] : memref<1xi64>
          %19 = arith.addi %18, %c2_i64_4 : i64
          %c0_6 = arith.constant 0 : index
          memref.store %19, %arg2[%c0_6] : memref<1xi64>
          scf.yield %arg2 : memref<1xi64>
        }
        scf.yield %17 : memref<1xi64>
      }
      scf.yield %14 : memref<1xi64>
    }
    return
  }
}
