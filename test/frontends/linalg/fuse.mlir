// RUN: ttl-opt %s --split-input-file --ttl-fuse-tensors='target=ttmetal' | FileCheck %s

// A row's sum stays on the core that divides by it.
// CHECK-LABEL: @shares
// CHECK-NOT:   ttl.kernels
// CHECK:       arith.divf
// CHECK-SAME:  {ttl.kernels = array<i64: 0>}
!t = tensor<2048x256xf32>
func.func @shares(%x: !t, %zero: tensor<2048xf32>) -> !t {
  %e = math.exp %x : !t
  %sum = linalg.reduce { arith.addf } ins(%e : !t) outs(%zero : tensor<2048xf32>) dimensions = [1]
  %all = linalg.broadcast ins(%sum : tensor<2048xf32>) outs(%x : !t) dimensions = [1]
  %r = arith.divf %e, %all : !t
  return %r : !t
}

// -----

// Each core needs every column's sum, so the matmul gets a launch of its own.
// CHECK-LABEL: @centred
// CHECK:       linalg.reduce
// CHECK:       ttl.kernels = array<i64: 0>
// CHECK:       linalg.matmul {ttl.kernels = array<i64: 1>}
!t = tensor<1024x1024xbf16>
func.func @centred(%x: !t, %y: !t, %zero: tensor<1024xbf16>, %first: !t) -> !t {
  %sum = linalg.reduce { arith.addf } ins(%y : !t) outs(%zero : tensor<1024xbf16>) dimensions = [1]
  %all = linalg.broadcast ins(%sum : tensor<1024xbf16>) outs(%x : !t) dimensions = [0]
  %d = arith.subf %x, %all : !t
  %r = linalg.matmul ins(%d, %y : !t, !t) outs(%first : !t) -> !t
  return %r : !t
}

// -----

// Two results of one shape share a kernel.
// CHECK-LABEL: @both
// CHECK:       math.exp {{.*}} {ttl.kernels = array<i64: 0>}
// CHECK:       math.tanh {{.*}} {ttl.kernels = array<i64: 0>}
!t = tensor<64x64xf32>
func.func @both(%x: !t) -> (!t, !t) {
  %t = linalg.transpose ins(%x : !t) outs(%x : !t) permutation = [1, 0]
  %a = math.exp %t : !t
  %b = math.tanh %t : !t
  return %a, %b : !t, !t
}

// -----

// CHECK-LABEL: @elementwise
// CHECK-NOT:   ttl.
func.func @elementwise(%x: tensor<?xf32>) -> tensor<?xf32> {
  %e = math.exp %x : tensor<?xf32>
  return %e : tensor<?xf32>
}
