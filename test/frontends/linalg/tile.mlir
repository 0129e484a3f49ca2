// RUN: ttl-opt %s --split-input-file --ttl-tile-elementwise='cores=8 ub-blocks=20' | FileCheck %s

// CHECK-LABEL: ttl.launch_grid = [8{{.*}}, 1{{.*}}], ttl.flat = #ttl.flat<name = "add", align = 16, tile_length = 320>
// CHECK:      @reader(%x: tensor<?xf16>, %y: tensor<?xf16>) attributes {ttl.crta_indices = [0 : i32, 1 : i32]
// CHECK:        %start, %length = ttl.core_span
// CHECK:        %[[STEP:.*]] = arith.constant 320 : index
// CHECK-NEXT:   scf.for %done = %{{.*}} to %length step %[[STEP]]
// CHECK-NEXT:     %[[LEFT:.*]] = arith.subi %length, %done
// CHECK-NEXT:     %count = arith.minsi %[[LEFT]], %[[STEP]]
// CHECK-NEXT:     %offset = arith.addi %start, %done
// CHECK-NEXT:     %x_tile = ttl.cb_reserve %x_buf : <[320], f16, 2>
// CHECK-NEXT:     %[[X:.*]] = ttl.flat_slice %x[%offset], %count
// CHECK-NEXT:     %[[FIRST:.*]] = ttl.copy %[[X]], %x_tile
// CHECK:          %[[SECOND:.*]] = ttl.copy %{{.*}}, %y_tile
// CHECK-NEXT:     ttl.wait %[[FIRST]]
// CHECK-NEXT:     ttl.wait %[[SECOND]]
// CHECK-NEXT:     ttl.cb_push %x_buf
// CHECK-NEXT:     ttl.cb_push %y_buf
// CHECK:      @compute()
// CHECK:          %x_tile = ttl.cb_wait %x_buf
// CHECK-NEXT:     %y_tile = ttl.cb_wait %y_buf
// CHECK-NEXT:     %out_tile = ttl.cb_reserve %out_buf
// CHECK-NEXT:     %[[SUM:.*]] = ttl.add %x_tile, %y_tile
// CHECK-NEXT:     ttl.store %[[SUM]], %out_tile
// CHECK-NEXT:     ttl.cb_pop %x_buf
// CHECK-NEXT:     ttl.cb_pop %y_buf
// CHECK-NEXT:     ttl.cb_push %out_buf
// CHECK:      @writer(%out: tensor<?xf16>) attributes {ttl.crta_indices = [2 : i32]
// CHECK:          %[[OUT:.*]] = ttl.flat_slice %out[%offset], %count
// CHECK-NEXT:     ttl.copy %out_tile, %[[OUT]]
func.func @add(%x: tensor<?xf16>, %y: tensor<?xf16>) -> tensor<?xf16> {
  %sum = arith.addf %x, %y : tensor<?xf16>
  return %sum : tensor<?xf16>
}

// -----

// An unused argument keeps its number and gets no buffer. Repeated and dead ops vanish.
// CHECK-LABEL: #ttl.flat<name = "scaled", align = 8, tile_length = 160, length = 15>
// CHECK:      @reader(%unused: tensor<3x5xf32>, %x: tensor<3x5xf32>) attributes {ttl.crta_indices = [0 : i32, 2 : i32]
// CHECK-NEXT:   %x_buf = ttl.bind_cb
// CHECK-NEXT:   ttl.core_span
// CHECK:      @compute(%alpha: f32) attributes {ttl.crta_indices = [1 : i32]
// CHECK:          ttl.cb_reserve
// CHECK-NEXT:     %[[HALF:.*]] = ttl.mul_unary_const %x_tile, 5.000000e-01
// CHECK-NEXT:     %[[SQUARE:.*]] = ttl.mul %[[HALF]], %[[HALF]]
// CHECK-NEXT:     %[[ALPHA:.*]] = ttl.splat %alpha
// CHECK-NEXT:     %[[SUM:.*]] = ttl.add %[[SQUARE]], %[[ALPHA]]
// CHECK-NEXT:     ttl.store %[[SUM]]
!t = tensor<3x5xf32>
func.func @scaled(%unused: !t, %alpha: f32, %x: !t) -> !t {
  %two = arith.constant dense<2.0> : !t
  %dead = math.exp %unused : !t
  %a = arith.divf %x, %two : !t
  %b = arith.divf %x, %two : !t
  %square = arith.mulf %a, %b : !t
  %splat = tensor.splat %alpha : !t
  %sum = arith.addf %square, %splat : !t
  return %sum : !t
}

// -----

// An unordered comparison swaps the sides of its select. What TTL lacks is composed in f32.
// CHECK-LABEL: #ttl.flat<name = "composed"
// CHECK:          %[[MASK:.*]] = ttl.le %x_tile, %y_tile
// CHECK-NEXT:     %[[CHOSEN:.*]] = ttl.select %[[MASK]], %y_tile, %x_tile
// CHECK-NEXT:     %[[WIDE:.*]] = ttl.typecast %[[CHOSEN]] : (tensor<320xbf16>) -> tensor<320xf32>
// CHECK-NEXT:     %[[LOG:.*]] = ttl.log %[[WIDE]]
// CHECK-NEXT:     %[[LOG2:.*]] = ttl.mul_unary_const %[[LOG]], 1.44269{{.*}}
// CHECK-NEXT:     ttl.typecast %[[LOG2]] : (tensor<320xf32>) -> tensor<320xbf16>
!t = tensor<?xbf16>
func.func @composed(%x: !t, %y: !t) -> !t {
  %mask = arith.cmpf ugt, %x, %y : !t
  %chosen = arith.select %mask, %x, %y : tensor<?xi1>, !t
  %log = math.log2 %chosen : !t
  return %log : !t
}

// -----

// A module that has threads is left alone.
// CHECK-LABEL: module {
// CHECK-NEXT:    @idle()
// CHECK-NEXT:      return
// CHECK-NOT:     func.func
func.func @idle() attributes {ttl.kernel_thread = #ttkernel.thread<compute>} {
  return
}
