// RUN: ttl-opt %s --split-input-file --verify-diagnostics --ttl-promote-variables | filecheck %s
// Another pass of ours has those two run first.
// RUN: ttl-opt %s --split-input-file --verify-diagnostics --ttl-verify-protocol | filecheck %s
// CHECK-NOT: memref

// CHECK-LABEL: @carried
func.func @carried() attributes {ttl.kernel_thread = #ttkernel.thread<noc>} {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %five = arith.constant 5 : i64
  %pair = memref.alloca() : memref<2xi64>
  memref.store %five, %pair[%c0] : memref<2xi64>
  memref.store %five, %pair[%c1] : memref<2xi64>
  // The element that the loop leaves alone is not carried.
  // CHECK: %[[R:.*]], %[[SUM:.*]] = scf.for {{.*}} iter_args(%other = %c0, %[[K:.*]] = %five) -> (index, i64) {
  %r:2 = scf.for %i = %c0 to %c1 step %c1 iter_args(%same = %pair, %other = %c0) -> (memref<2xi64>, index) {
    %first = arith.cmpi eq, %i, %c0 : index
    // CHECK: %[[NEXT:.*]] = scf.if %first -> (i64) {
    %after = scf.if %first -> memref<2xi64> {
      %a = memref.load %same[%c0] : memref<2xi64>
      %b = memref.load %same[%c1] : memref<2xi64>
      // CHECK-NEXT: %sum = arith.addi %[[K]], %five
      %sum = arith.addi %a, %b : i64
      memref.store %sum, %same[%c0] : memref<2xi64>
      // CHECK-NEXT: scf.yield %sum
      scf.yield %same : memref<2xi64>
    } else {
      // CHECK: scf.yield %[[K]]
      scf.yield %same : memref<2xi64>
    }
    // CHECK: scf.yield %i, %[[NEXT]]
    scf.yield %after, %i : memref<2xi64>, index
  }
  %last = memref.load %r#0[%c0] : memref<2xi64>
  // CHECK: arith.muli %[[SUM]], %[[SUM]]
  %square = arith.muli %last, %last : i64
  // CHECK-NEXT: ttl.printf
  ttl.printf "{}"(%square) : (i64)
  // CHECK-NEXT: return
  return
}

// -----

// CHECK-LABEL: @no_variables
// CHECK-NEXT: ttl.signpost
func.func @no_variables() attributes {ttl.kernel_thread = #ttkernel.thread<noc>} {
  ttl.signpost "a"
  ttl.signpost "a" {is_end}
  return
}

// -----

func.func @unset() attributes {ttl.kernel_thread = #ttkernel.thread<noc>} {
  %k = memref.alloca() : memref<f32>
  // expected-error @below {{this reads a variable that has not been set}}
  %0 = memref.load %k[] : memref<f32>
  return
}

// -----

func.func @index() attributes {ttl.kernel_thread = #ttkernel.thread<noc>} {
  %k = memref.alloca() : memref<2xindex>
  %x = ttl.core_x : index
  // expected-error @below {{an index into this variable must be a constant from 0 to 1}}
  memref.store %x, %k[%x] : memref<2xindex>
  return
}

// -----

func.func @either() attributes {ttl.kernel_thread = #ttkernel.thread<noc>} {
  %a = memref.alloca() : memref<i1>
  %b = memref.alloca() : memref<i1>
  %true = arith.constant true
  // expected-error @below {{this scf.if must yield the same variable on every path}}
  %0 = scf.if %true -> memref<i1> { scf.yield %a : memref<i1> } else { scf.yield %b : memref<i1> }
  return
}
