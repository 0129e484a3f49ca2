// RUN: ttl-opt %s --split-input-file --verify-diagnostics | filecheck %s
// MLIR reads all of these.

// CHECK-LABEL: @bare_result_types
func.func @bare_result_types(%i: index, %n: i32, %p: i1, %t: tensor<2 x 3 x f32>) {
  // CHECK: scf.for {{.*}} -> (tensor<2x3xf32>) {
  %0 = scf.for %k = %i to %i step %i iter_args(%a = %t) -> tensor<2x3xf32> { scf.yield %a : tensor<2x3xf32> }
  // CHECK: scf.for {{.*}} -> (index) : i32 {
  %1 = scf.for %k = %n to %n step %n iter_args(%a = %i) -> index : i32 { scf.yield %a : index }
  // CHECK: scf.if %p -> (index) {
  %2 = scf.if %p -> index { scf.yield %i : index } else { scf.yield %i : index }
  return
}

// CHECK-LABEL: @hints
func.func @hints(%n: i64, %w: i32, %f: f32) {
  // CHECK-NEXT: arith.divsi %n, %n : i64
  %0 = arith.divsi %n, %n exact : i64
  // CHECK-NEXT: arith.trunci %n : i64 to i32
  %1 = arith.trunci %n overflow<nsw, nuw> : i64 to i32
  // CHECK-NEXT: arith.extui %w : i32 to i64
  %2 = arith.extui %w nneg : i32 to i64
  // CHECK-NEXT: arith.addf %f, %f : f32
  %3 = arith.addf %f, %f to_nearest_even fastmath<fast> : f32
  // CHECK-NEXT: arith.cmpi slt, %n, %n : i64
  %4 = arith.cmpi "slt", %n, %n {note} : i64
  // CHECK-NEXT: arith.truncf %f : f32 to bf16
  %5 = "arith.truncf"(%f) <{fastmath = #arith.fastmath<fast>, roundingmode = 0 : i32}> : (f32) -> bf16
  // CHECK-NEXT: arith.trunci %n : i64 to i32
  %6 = "arith.trunci"(%n) <{overflowFlags = #arith.overflow<none>}> : (i64) -> i32
  // CHECK-NEXT: tensor.empty() : tensor<2xf32>
  %7 = tensor.empty() {note} : tensor<2xf32>
  return
}

// -----

func.func @rounding(%f: f32) {
  // expected-error @below {{only the rounding mode to_nearest_even is supported}}
  %0 = arith.truncf %f toward_zero : f32 to bf16
  return
}

// -----

func.func @rounding_as_an_attribute(%f: f32) {
  // expected-error @below {{only the rounding mode to_nearest_even is supported}}
  %0 = "arith.truncf"(%f) {roundingmode = 3 : i32} : (f32) -> bf16
  return
}

// -----

func.func @unsigned_loop(%i: index) {
  // expected-error @below {{compares its bounds as unsigned is not supported}}
  scf.for unsigned %k = %i to %i step %i { }
  return
}

// -----

func.func @unsigned_loop_by_attribute(%i: index) {
  // expected-error @below {{compares its bounds as unsigned is not supported}}
  scf.for %k = %i to %i step %i { } {unsignedCmp}
  return
}
