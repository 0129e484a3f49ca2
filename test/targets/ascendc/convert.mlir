// RUN: ttl-opt %s --split-input-file --verify-diagnostics --convert-ttl-to-ascendc --convert-ttl-to-ascendc \
// RUN:   | FileCheck %s

!B = tensor<1x2x!ttcore.tile<32x32, bf16>>
!CB = !ttl.cb<[1, 2], !ttcore.tile<32x32, bf16>, 2>

// bf16 goes through float, in place, and the pop follows the last call that reads its block.
// CHECK:      ascendc.queue "x_queue" {{.*}}length = 2048{{.*}}route = "in"
// CHECK:      ascendc.queue "y_queue" {{.*}}route = "out"
// CHECK:      ascendc.buffer "scratch" {{.*}}bytes = 8192
// CHECK:      %[[X:.*]] = ascendc.deque "x_queue" : !ascendc.local<bf16>
// CHECK-NEXT: %[[Y:.*]] = ascendc.alloc "y_queue"
// CHECK-NEXT: %[[T:.*]] = ascendc.get "scratch" {{.*}} !ascendc.local<f32>
// CHECK:      ascendc.vector "Cast"(%[[T]], %[[X]], {{.*}}CAST_NONE
// CHECK-NEXT: ascendc.free "x_queue", %[[X]]
// CHECK-NEXT: ascendc.vector "Exp"(%[[T]], %[[T]],
// CHECK:      ascendc.vector "Adds"(%[[T]], %[[T]],
// CHECK-NEXT: ascendc.vector "Cast"(%[[Y]], %[[T]], {{.*}}CAST_RINT
// CHECK-NEXT: ascendc.enque "y_queue", %[[Y]]
func.func @kernel() {
  %x = ttl.bind_cb {cb_index = 0, block_count = 2} {ascendc.route = "in"} : !CB
  %y = ttl.bind_cb {cb_index = 1, block_count = 2} {ascendc.route = "out"} : !CB
  %0 = ttl.cb_wait %x : !CB -> !B
  %1 = ttl.exp %0 : !B -> !B
  ttl.cb_pop %x : !CB
  %2 = ttl.fill 1.0 : !B
  %3 = ttl.add %1, %2 : !B, !B -> !B
  %4 = ttl.cb_reserve %y : !CB -> !B
  ttl.store %3, %4 : !B, !B
  ttl.cb_push %y : !CB
  return
}

// -----

!B = tensor<4x4x!ttcore.tile<32x32, f32>>
!CB = !ttl.cb<[4, 4], !ttcore.tile<32x32, f32>, 2>

// There is no queue from the vector unit to itself. Erf's work space leaves room for strips of 16 rows.
// CHECK:      ascendc.buffer "locals" {position = "VECCALC", bytes = 131072
// CHECK:      ascendc.pool "sums_pool"
// CHECK:      %[[STEP:.*]] = arith.constant 16 : index
// CHECK-NEXT: scf.for %row = %{{.*}} step %[[STEP]]
// CHECK:        ascendc.vector "Erf"
func.func @kernel() {
  %sums = ttl.bind_cb {cb_index = 0, block_count = 2} {ascendc.route = "local"} : !CB
  %0 = ttl.cb_wait %sums : !CB -> !B
  %1 = ttl.cb_reserve %sums : !CB -> !B
  %2 = ttl.erf %0 : !B -> !B
  ttl.store %2, %1 : !B, !B
  ttl.cb_push %sums : !CB
  ttl.cb_pop %sums : !CB
  return
}

// -----

!B = tensor<1x1x!ttcore.tile<32x32, f32>>
!CB = !ttl.cb<[1, 1], !ttcore.tile<32x32, f32>, 1>

func.func @kernel() {
  // expected-error @+1 {{buffer 0 has no ascendc.route: run ttl-merge-threads first}}
  %x = ttl.bind_cb {cb_index = 0, block_count = 1} : !CB
  %0 = ttl.cb_wait %x : !CB -> !B
  ttl.cb_pop %x : !CB
  return
}

// -----

// expected-error @+1 {{an AICore runs one instruction stream: run ttl-merge-threads first}}
module {
  func.func @compute() attributes {ttl.kernel_thread = #ttkernel.thread<compute>} {
    return
  }
}

// -----

module attributes {ttl.launch_grid = [2, 1]} {
  func.func @kernel() {
    %0 = ttl.core_x : index
    %1 = arith.index_cast %0 : index to i64
    // expected-error @+1 {{f64 is not supported on an AICore}}
    %2 = arith.sitofp %1 : i64 to f64
    %3 = arith.cmpf oeq, %2, %2 : f64
    scf.if %3 {
      ttl.signpost "reached"
    }
    return
  }
}

// -----

!B = tensor<1x1x!ttcore.tile<32x32, f32>>
!CB = !ttl.cb<[1, 1], !ttcore.tile<32x32, f32>, 1>

func.func @kernel() {
  %x = ttl.bind_cb {cb_index = 0, block_count = 1} {ascendc.route = "through"} : !CB
  %y = ttl.bind_cb {cb_index = 1, block_count = 1} {ascendc.route = "through"} : !CB
  %0 = ttl.cb_wait %x : !CB -> !B
  %1 = ttl.cb_reserve %y : !CB -> !B
  // A copy within UB is the vector pipe's work.
  // CHECK: ascendc.vector "DataCopy"
  %2 = ttl.copy %0, %1 : (!B, !B) -> !ttl.transfer_handle<read>
  ttl.wait %2 : !ttl.transfer_handle<read>
  ttl.cb_push %y : !CB
  ttl.cb_pop %x : !CB
  return
}
