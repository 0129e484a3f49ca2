// RUN: ttl-opt %s --split-input-file --ttl-tile-tensors='target=ttmetal cores=4' | FileCheck %s

// An open size is an argument of each thread, which works out its own share.
// CHECK:      %[[N:.*]] = ttl.open_size
// CHECK:      %x = ttl.tensor "argument" {dtype = "f32", open = array<i64: 1, 0>} : tensor<?x40xf32>
// CHECK:      %out = ttl.tensor "result" {{.*}} : tensor<?xf32>
// CHECK:      ttl.launch "kernel0"({{.*}}, %[[N]])
// CHECK:      builtin.module @kernel0
// CHECK:        @reader({{.*}}, %size: index)
// CHECK:          %formers = arith.remsi
// CHECK:            ttl.strided_slice {{.*}} {tiled}
// CHECK:        @compute(%size: index)
// CHECK:            ttl.select
// CHECK:            ttl.reduce
func.func @row_sums(%x: tensor<?x40xf32>, %zero: tensor<?xf32>) -> tensor<?xf32> {
  %sum = linalg.reduce { arith.addf } ins(%x : tensor<?x40xf32>) outs(%zero : tensor<?xf32>) dimensions = [1]
  return %sum : tensor<?xf32>
}

// -----

// Whole tiles need no mask, and a transposed operand no transpose.
// CHECK-LABEL: %w = ttl.tensor
// CHECK:       builtin.module @kernel0
// CHECK-NOT:     {{ttl.iota|ttl.strided_slice|ttl.transpose }}
// CHECK:         ttl.matmul {{.*}} {transpose_rhs}
!t = tensor<128x128xbf16>
func.func @linear(%x: !t, %w: !t, %first: !t) -> !t {
  %t = linalg.transpose ins(%w : !t) outs(%first : !t) permutation = [1, 0]
  %r = linalg.matmul ins(%x, %t : !t, !t) outs(%first : !t) -> !t
  return %r : !t
}

// -----

// Marks are obeyed, and equal kernels are made once.
// CHECK-LABEL: %a = ttl.tensor "workspace"
// CHECK-NEXT:  ttl.launch "kernel0"(%x, %a)
// CHECK-NEXT:  ttl.launch "kernel0"(%a, %out)
// CHECK-NOT:   @kernel1
func.func @twice(%x: tensor<64x64xf32>) -> tensor<64x64xf32> attributes {ttl.fused} {
  %a = math.exp %x {ttl.kernels = array<i64: 0>} : tensor<64x64xf32>
  %b = math.exp %a {ttl.kernels = array<i64: 1>} : tensor<64x64xf32>
  return %b : tensor<64x64xf32>
}

// -----

// CHECK-LABEL: @left_alone
// CHECK-NEXT:    func.return
func.func @left_alone() attributes {ttl.kernel_thread = #ttkernel.thread<compute>} {
  return
}
