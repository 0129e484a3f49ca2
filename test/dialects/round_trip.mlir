// RUN: ttl-opt %s | FileCheck %s
// RUN: ttl-opt %s --mlir-print-op-generic --mlir-print-debuginfo | ttl-opt | FileCheck %s

!T = !ttcore.tile<32x32, bf16>
!B = tensor<2x3x!T>
!CB = !ttl.cb<[2, 3], !T, 2>
#L = #ttl.layout<shape = [50, 170], element_type = !T, buffer = l1, grid = [2, 3], memory = interleaved>

// CHECK-LABEL: @buffers
func.func @buffers() attributes {ttl.kernel_thread = #ttkernel.thread<compute>} {
  // CHECK-SAME: #ttkernel.thread<compute>
  // CHECK-NEXT: %cb = ttl.bind_cb {cb_index = 1, block_count = 2} : [[CB:<.2, 3., !ttcore.tile<32x32, bf16>, 2>]]
  %cb = ttl.bind_cb{cb_index = 1, block_count = 2} : <[2, 3], !T, 2>
  // CHECK-NEXT: %slot = ttl.cb_reserve %cb : [[CB]] -> [[B:tensor<2x3x!ttcore.tile<32x32, bf16>>]]
  %slot = ttl.cb_reserve %cb : !CB -> !B
  // CHECK-NEXT: ttl.cb_push %cb : [[CB]]
  ttl.cb_push %cb : !CB
  // CHECK-NEXT: %block = ttl.cb_wait %cb {num_tiles = 12 : i64, tile_offset = 6 : i64} : [[CB]] -> [[B]]
  %block = ttl.cb_wait %cb {num_tiles = 12, tile_offset = 6} : !CB -> !B
  // CHECK-NEXT: %same = ttl.attach_cb %block, %cb : ([[B]], !ttl.cb[[CB]]) -> [[B]]
  %same = ttl.attach_cb %block, %cb : (!B, !CB) -> !B
  // CHECK-NEXT: ttl.cb_pop %cb {num_tiles = 12 : i64} : [[CB]]
  ttl.cb_pop %cb {num_tiles = 12} : !CB
  return
}

// CHECK-LABEL: @movement
// CHECK-SAME: [[L:#ttl.layout<shape = .50, 170., element_type = !ttcore.tile<32x32, bf16>, buffer = l1, grid = .2, 3., memory = interleaved>]]
func.func @movement(%x: tensor<2x6x!T, #L>, %block: !B) {
  // CHECK-NEXT: %column = ttl.core_x : index
  // CHECK-NEXT: %row = ttl.core_y : index
  %column = ttl.core_x : index
  %row = ttl.core_y : index
  // CHECK-NEXT: ttl.signpost "a \22b\22"{{$}}
  ttl.signpost "a \"b\""
  // CHECK-NEXT: %slice = ttl.tensor_slice %x[%row, %column] : tensor<2x6x{{.*}}, [[L]]> -> tensor<2x3x{{.*}}, [[L]]>
  %slice = ttl.tensor_slice %x[%row, %column] : tensor<2x6x!T, #L> -> tensor<2x3x!T, #L>
  // CHECK-NEXT: %copy = ttl.copy %block, %slice : ([[B]], {{.*}}) -> !ttl.transfer_handle<write>
  %copy = ttl.copy %block, %slice : (!B, tensor<2x3x!T, #L>) -> !ttl.transfer_handle<write>
  // CHECK-NEXT: ttl.wait %copy : !ttl.transfer_handle<write>
  ttl.wait %copy : !ttl.transfer_handle<write>
  // CHECK-NEXT: ttl.signpost "ttl_load" {is_end}
  ttl.signpost "ttl_load" {is_end}
  return
}

// CHECK-LABEL: @arithmetic
func.func @arithmetic(%a: !B, %out: !B, %alpha: f32) {
  // CHECK-NEXT: %low = ttl.fill 0xff800000 : [[B]]
  %low = ttl.fill 0xFF800000 : !B
  // CHECK-NEXT: %alphas = ttl.splat %alpha : [[B]]
  %alphas = ttl.splat %alpha : !B
  // CHECK-NEXT: %scaled = ttl.mul_unary_const %a, 3.000000e-01 : [[B]] -> [[B]]
  %scaled = ttl.mul_unary_const %a, 0.3 : !B -> !B
  // CHECK-NEXT: %mask = ttl.ge %a, %low : [[B]], [[B]] -> [[B]]
  %mask = ttl.ge %a, %low : !B, !B -> !B
  // CHECK-NEXT: %chosen = ttl.select %mask, %a, %low : [[B]], [[B]], [[B]] -> [[B]]
  %chosen = ttl.select %mask, %a, %low : !B, !B, !B -> !B
  // CHECK-NEXT: %kept = ttl.snapshot %a : [[B]] -> [[B]]
  %kept = ttl.snapshot %a : !B -> !B
  // CHECK-NEXT: %wide = ttl.typecast %a : ([[B]]) -> tensor<2x3x!ttcore.tile<32x32, f32>>
  %wide = ttl.typecast %a : (!B) -> tensor<2x3x!ttcore.tile<32x32, f32>>
  // CHECK-NEXT: %turned = ttl.transpose %a : [[B]] -> tensor<3x2x
  %turned = ttl.transpose %a : !B -> tensor<3x2x!T>
  // CHECK-NEXT: %square = ttl.matmul %a, %a {transpose_rhs} : [[B]], [[B]] -> tensor<2x2x
  %square = ttl.matmul %a, %a {transpose_rhs} : !B, !B -> tensor<2x2x!T>
  // CHECK: %top = ttl.reduce %a, %one 1 : i32 [-1] : ([[B]], tensor<1x1x{{.*}}>) -> tensor<2x1x
  %one = ttl.fill 1.0 : tensor<1x1x!T>
  %top = ttl.reduce %a, %one 1 : i32 [-1] : (!B, tensor<1x1x!T>) -> tensor<2x1x!T>
  // CHECK-NEXT: %tops = ttl.block.broadcast %top dims = [1], shape = [2, 3] : tensor<2x1x{{.*}}> -> [[B]]
  %tops = ttl.block.broadcast %top dims = [1], shape = [2, 3] : tensor<2x1x!T> -> !B
  // CHECK-NEXT: ttl.store %tops, %out {accumulate} : [[B]], [[B]]
  ttl.store %tops, %out {accumulate} : !B, !B
  return
}

// CHECK-LABEL: @flat
// CHECK-SAME: #ttl.flat<name = "add", align = 16, tile_length = 8192, length = 1999>
// CHECK-SAME: #ttl.flat<name = "", align = 8, tile_length = 8>
func.func @flat(%x: tensor<37x?xf16>) attributes {
    known = #ttl.flat<name = "add", align = 16, tile_length = 8192, length = 1999>,
    open = #ttl.flat<name = "", align = 8, tile_length = 8>} {
  // CHECK-NEXT: %start, %length = ttl.core_span : index, index
  %start, %length = ttl.core_span : index, index
  // CHECK-NEXT: %part = ttl.flat_slice %x[%start], %length : tensor<37x?xf16> -> tensor<?xf16>
  %part = ttl.flat_slice %x[%start], %length : tensor<37x?xf16> -> tensor<?xf16>
  return
}

// CHECK-LABEL: @unary_operators
func.func @unary_operators(%i: index) {
  // CHECK-NEXT: emitc.unary_minus %i : (index) -> index
  // CHECK-NEXT: emitc.unary_plus %i : (index) -> index
  // CHECK-NEXT: emitc.bitwise_not %i : (index) -> index
  // CHECK-NEXT: emitc.logical_not %i : index
  %0 = emitc.unary_minus %i : (index) -> index
  %1 = emitc.unary_plus %i : (index) -> index
  %2 = emitc.bitwise_not %i : (index) -> index
  %3 = emitc.logical_not %i : index
  return
}
