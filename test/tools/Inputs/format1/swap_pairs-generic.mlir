"builtin.module"() ({
  "func.func"() <{sym_name = "reader", function_type = (tensor<1x8x!ttcore.tile<32x32, bf16>, #ttl.layout<shape = [32, 256], element_type = !ttcore.tile<32x32, bf16>, buffer = l1, grid = [1, 1], memory = interleaved>>) -> ()}> ({
  ^bb0(%x: tensor<1x8x!ttcore.tile<32x32, bf16>, #ttl.layout<shape = [32, 256], element_type = !ttcore.tile<32x32, bf16>, buffer = l1, grid = [1, 1], memory = interleaved>> loc(unknown)):
    %x_buf = "ttl.bind_cb"() <{cb_index = 0 : index, block_count = 2 : i64}> : () -> !ttl.cb<[1, 1], !ttcore.tile<32x32, bf16>, 2> loc("examples/swap_pairs.mlir":13:5)
    %c0 = "arith.constant"() <{value = 0 : index}> : () -> index loc("examples/swap_pairs.mlir":14:5)
    %c1 = "arith.constant"() <{value = 1 : index}> : () -> index loc("examples/swap_pairs.mlir":15:5)
    %c8 = "arith.constant"() <{value = 8 : index}> : () -> index loc("examples/swap_pairs.mlir":16:5)
    "scf.for"(%c0, %c8, %c1) ({
    ^bb0(%i: index loc(unknown)):
      %block = "ttl.cb_reserve"(%x_buf) : (!ttl.cb<[1, 1], !ttcore.tile<32x32, bf16>, 2>) -> tensor<1x1x!ttcore.tile<32x32, bf16>> loc("examples/swap_pairs.mlir":18:7)
      %slice = "ttl.tensor_slice"(%x, %c0, %i) : (tensor<1x8x!ttcore.tile<32x32, bf16>, #ttl.layout<shape = [32, 256], element_type = !ttcore.tile<32x32, bf16>, buffer = l1, grid = [1, 1], memory = interleaved>>, index, index) -> tensor<1x1x!ttcore.tile<32x32, bf16>, #ttl.layout<shape = [32, 256], element_type = !ttcore.tile<32x32, bf16>, buffer = l1, grid = [1, 1], memory = interleaved>> loc("examples/swap_pairs.mlir":19:7)
      %copy = "ttl.copy"(%slice, %x_buf) : (tensor<1x1x!ttcore.tile<32x32, bf16>, #ttl.layout<shape = [32, 256], element_type = !ttcore.tile<32x32, bf16>, buffer = l1, grid = [1, 1], memory = interleaved>>, !ttl.cb<[1, 1], !ttcore.tile<32x32, bf16>, 2>) -> !ttl.transfer_handle<read> loc("examples/swap_pairs.mlir":20:7)
      "ttl.wait"(%copy) : (!ttl.transfer_handle<read>) -> () loc("examples/swap_pairs.mlir":21:7)
      "ttl.cb_push"(%x_buf) : (!ttl.cb<[1, 1], !ttcore.tile<32x32, bf16>, 2>) -> () loc("examples/swap_pairs.mlir":18:7)
      "scf.yield"() : () -> () loc("examples/swap_pairs.mlir":18:7)
    }) : (index, index, index) -> () loc("examples/swap_pairs.mlir":17:5)
    "func.return"() : () -> () loc("examples/swap_pairs.mlir":23:5)
  }) {ttl.kernel_thread = #ttkernel.thread<noc>, ttl.crta_indices = [0 : i32]} : () -> () loc("examples/swap_pairs.mlir":12:3)
  "func.func"() <{sym_name = "compute", function_type = () -> ()}> ({
    %x_buf = "ttl.bind_cb"() <{cb_index = 0 : index, block_count = 2 : i64}> : () -> !ttl.cb<[1, 1], !ttcore.tile<32x32, bf16>, 2> loc("examples/swap_pairs.mlir":27:5)
    %out_buf = "ttl.bind_cb"() <{cb_index = 1 : index, block_count = 2 : i64}> : () -> !ttl.cb<[1, 1], !ttcore.tile<32x32, bf16>, 2> loc("examples/swap_pairs.mlir":28:5)
    %c0 = "arith.constant"() <{value = 0 : index}> : () -> index loc("examples/swap_pairs.mlir":29:5)
    %c1 = "arith.constant"() <{value = 1 : index}> : () -> index loc("examples/swap_pairs.mlir":30:5)
    %c4 = "arith.constant"() <{value = 4 : index}> : () -> index loc("examples/swap_pairs.mlir":31:5)
    "scf.for"(%c0, %c4, %c1) ({
    ^bb0(%pair: index loc(unknown)):
      %a = "ttl.cb_wait"(%x_buf) <{num_tiles = 2 : i64}> : (!ttl.cb<[1, 1], !ttcore.tile<32x32, bf16>, 2>) -> tensor<1x1x!ttcore.tile<32x32, bf16>> loc("examples/swap_pairs.mlir":33:7)
      %b = "ttl.cb_wait"(%x_buf) <{num_tiles = 0 : i64, tile_offset = 1 : i64}> : (!ttl.cb<[1, 1], !ttcore.tile<32x32, bf16>, 2>) -> tensor<1x1x!ttcore.tile<32x32, bf16>> loc("examples/swap_pairs.mlir":34:7)
      %first = "ttl.cb_reserve"(%out_buf) : (!ttl.cb<[1, 1], !ttcore.tile<32x32, bf16>, 2>) -> tensor<1x1x!ttcore.tile<32x32, bf16>> loc("examples/swap_pairs.mlir":35:7)
      "ttl.store"(%b, %first) : (tensor<1x1x!ttcore.tile<32x32, bf16>>, tensor<1x1x!ttcore.tile<32x32, bf16>>) -> () loc("examples/swap_pairs.mlir":36:7)
      "ttl.cb_push"(%out_buf) : (!ttl.cb<[1, 1], !ttcore.tile<32x32, bf16>, 2>) -> () loc("examples/swap_pairs.mlir":35:7)
      %second = "ttl.cb_reserve"(%out_buf) : (!ttl.cb<[1, 1], !ttcore.tile<32x32, bf16>, 2>) -> tensor<1x1x!ttcore.tile<32x32, bf16>> loc("examples/swap_pairs.mlir":37:7)
      "ttl.store"(%a, %second) : (tensor<1x1x!ttcore.tile<32x32, bf16>>, tensor<1x1x!ttcore.tile<32x32, bf16>>) -> () loc("examples/swap_pairs.mlir":38:7)
      "ttl.cb_pop"(%x_buf) <{num_tiles = 2 : i64}> : (!ttl.cb<[1, 1], !ttcore.tile<32x32, bf16>, 2>) -> () loc("examples/swap_pairs.mlir":33:7)
      "ttl.cb_push"(%out_buf) : (!ttl.cb<[1, 1], !ttcore.tile<32x32, bf16>, 2>) -> () loc("examples/swap_pairs.mlir":37:7)
      "scf.yield"() : () -> () loc("examples/swap_pairs.mlir":37:7)
    }) : (index, index, index) -> () loc("examples/swap_pairs.mlir":32:5)
    "func.return"() : () -> () loc("examples/swap_pairs.mlir":40:5)
  }) {ttl.kernel_thread = #ttkernel.thread<compute>} : () -> () loc("examples/swap_pairs.mlir":26:3)
  "func.func"() <{sym_name = "writer", function_type = (tensor<1x8x!ttcore.tile<32x32, bf16>, #ttl.layout<shape = [32, 256], element_type = !ttcore.tile<32x32, bf16>, buffer = l1, grid = [1, 1], memory = interleaved>>) -> ()}> ({
  ^bb0(%out: tensor<1x8x!ttcore.tile<32x32, bf16>, #ttl.layout<shape = [32, 256], element_type = !ttcore.tile<32x32, bf16>, buffer = l1, grid = [1, 1], memory = interleaved>> loc(unknown)):
    %out_buf = "ttl.bind_cb"() <{cb_index = 1 : index, block_count = 2 : i64}> : () -> !ttl.cb<[1, 1], !ttcore.tile<32x32, bf16>, 2> loc("examples/swap_pairs.mlir":44:5)
    %c0 = "arith.constant"() <{value = 0 : index}> : () -> index loc("examples/swap_pairs.mlir":45:5)
    %c1 = "arith.constant"() <{value = 1 : index}> : () -> index loc("examples/swap_pairs.mlir":46:5)
    %c8 = "arith.constant"() <{value = 8 : index}> : () -> index loc("examples/swap_pairs.mlir":47:5)
    "scf.for"(%c0, %c8, %c1) ({
    ^bb0(%i: index loc(unknown)):
      %block = "ttl.cb_wait"(%out_buf) : (!ttl.cb<[1, 1], !ttcore.tile<32x32, bf16>, 2>) -> tensor<1x1x!ttcore.tile<32x32, bf16>> loc("examples/swap_pairs.mlir":49:7)
      %slice = "ttl.tensor_slice"(%out, %c0, %i) : (tensor<1x8x!ttcore.tile<32x32, bf16>, #ttl.layout<shape = [32, 256], element_type = !ttcore.tile<32x32, bf16>, buffer = l1, grid = [1, 1], memory = interleaved>>, index, index) -> tensor<1x1x!ttcore.tile<32x32, bf16>, #ttl.layout<shape = [32, 256], element_type = !ttcore.tile<32x32, bf16>, buffer = l1, grid = [1, 1], memory = interleaved>> loc("examples/swap_pairs.mlir":50:7)
      %copy = "ttl.copy"(%out_buf, %slice) : (!ttl.cb<[1, 1], !ttcore.tile<32x32, bf16>, 2>, tensor<1x1x!ttcore.tile<32x32, bf16>, #ttl.layout<shape = [32, 256], element_type = !ttcore.tile<32x32, bf16>, buffer = l1, grid = [1, 1], memory = interleaved>>) -> !ttl.transfer_handle<write> loc("examples/swap_pairs.mlir":51:7)
      "ttl.wait"(%copy) : (!ttl.transfer_handle<write>) -> () loc("examples/swap_pairs.mlir":52:7)
      "ttl.cb_pop"(%out_buf) : (!ttl.cb<[1, 1], !ttcore.tile<32x32, bf16>, 2>) -> () loc("examples/swap_pairs.mlir":49:7)
      "scf.yield"() : () -> () loc("examples/swap_pairs.mlir":49:7)
    }) : (index, index, index) -> () loc("examples/swap_pairs.mlir":48:5)
    "func.return"() : () -> () loc("examples/swap_pairs.mlir":54:5)
  }) {ttl.kernel_thread = #ttkernel.thread<noc>, ttl.crta_indices = [1 : i32]} : () -> () loc("examples/swap_pairs.mlir":43:3)
}) {ttl.launch_grid = [1 : i64, 1 : i64]} : () -> () loc("examples/swap_pairs.mlir":11:1)
