// RUN: ttl-opt %s --ttl-cheapen-arithmetic | FileCheck %s
// RUN: ttl-opt %s --ttl-refine-functions | FileCheck %s --check-prefix=NAN
// RUN: sed 's/, ttl[.]narrow//' %s | ttl-opt --ttl-cheapen-arithmetic | FileCheck %s --check-prefix=WIDE
!T = !ttcore.tile<32x32, bf16>
!F = !ttcore.tile<32x32, f32>
!Q = tensor<1x1x!T>
!B = tensor<1x4x!T>
!W = tensor<1x4x!F>
!R = tensor<1x1x!F>
!CB = !ttl.cb<[1, 4], !T, 2>

func.func @compute() attributes {ttl.kernel_thread = #ttkernel.thread<compute>, ttl.narrow} {
  %small = ttl.bind_cb {cb_index = 0, block_count = 2} : <[1, 1], !T, 2>
  %in = ttl.bind_cb {cb_index = 1, block_count = 2} : !CB
  %out = ttl.bind_cb {cb_index = 2, block_count = 2} : !CB
  %q = ttl.cb_wait %small : <[1, 1], !T, 2> -> !Q
  %k = ttl.cb_wait %in : !CB -> !B

  // CHECK:      ttl.mul_unary_const %q, 1.250000e-01
  // CHECK:      %scores = ttl.matmul
  // CHECK-NEXT: %wide = ttl.typecast %scores
  // CHECK-NEXT: %e = ttl.exp %wide
  // WIDE:       %eighth = ttl.mul_unary_const %wide
  %scores = ttl.matmul %q, %k : !Q, !B -> !B
  %wide = ttl.typecast %scores : (!B) -> !W
  %eighth = ttl.mul_unary_const %wide, 0.125 : !W -> !W

  // CHECK-NEXT: %[[SHORT:.*]] = ttl.typecast %e
  // CHECK:      ttl.reduce %[[SHORT]],
  // WIDE:       ttl.reduce %e,
  %e = ttl.exp %eighth : !W -> !W
  %one = ttl.fill 1.0 : !R
  %sum = ttl.reduce %e, %one 0 : i32 [1] : (!W, !R) -> !R
  %all = ttl.block.broadcast %sum dims = [1], shape = [1, 4] : !R -> !W
  %product = ttl.mul %e, %all : !W, !W -> !W

  // A third would cost the operand bits.
  // CHECK: %third = ttl.mul_unary_const %other
  %again = ttl.matmul %q, %k : !Q, !B -> !B
  %other = ttl.typecast %again : (!B) -> !W
  %third = ttl.mul_unary_const %other, 0.333 : !W -> !W

  // NAN-NOT: ttl.select
  // NAN:     %larger = ttl.max
  // NAN-NOT: ttl.select
  %larger = ttl.max %product, %third : !W, !W -> !W
  %result = ttl.typecast %larger : (!W) -> !B
  %block = ttl.cb_reserve %out : !CB -> !B
  ttl.store %result, %block : !B, !B

  // Another user of the same value, whose NaN is seen, keeps it.
  // NAN:     ttl.store %result
  // NAN:     %positive = ttl.select %{{.*}}, %third,
  %positive = ttl.relu %third : !W -> !W
  %is_nan = ttl.ne %positive, %positive : !W, !W -> !W
  %mask = ttl.typecast %is_nan : (!W) -> !B
  %second = ttl.cb_reserve %out : !CB -> !B
  ttl.store %mask, %second : !B, !B
  return
}
