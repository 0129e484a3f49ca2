// RUN: ttl-opt %s --ttl-cheapen-arithmetic | FileCheck %s
!T = !ttcore.tile<32x32, bf16>
!B = tensor<2x2x!T>
!CB = !ttl.cb<[2, 2], !T, 2>
!R = tensor<2x1x!T>

func.func @compute() attributes {ttl.kernel_thread = #ttkernel.thread<compute>} {
  %in = ttl.bind_cb {cb_index = 0, block_count = 2} : !CB
  %out = ttl.bind_cb {cb_index = 1, block_count = 2} : !CB
  %rows = ttl.bind_cb {cb_index = 2, block_count = 2} : <[2, 1], !T, 2>
  %a = ttl.cb_wait %in : !CB -> !B
  %r = ttl.cb_wait %rows : <[2, 1], !T, 2> -> !R

  // CHECK:      %[[RECIP:.*]] = ttl.recip %r
  // CHECK-NEXT: %[[SPREAD:.*]] = ttl.block.broadcast %[[RECIP]]
  // CHECK:      %share = ttl.mul %a, %[[SPREAD]]
  %spread = ttl.block.broadcast %r dims = [1], shape = [2, 2] : !R -> !B
  %share = ttl.div %a, %spread : !B, !B -> !B

  // A number over itself must stay 1 where a step follows.
  // CHECK-NEXT: %exact = ttl.div %a, %spread
  %exact = ttl.div %a, %spread : !B, !B -> !B
  %whole = ttl.floor %exact : !B -> !B

  // CHECK:      %four = ttl.fill 4.000000e+00 {ttl.constant_tile}
  // CHECK-NEXT: %quarter = ttl.mul_unary_const %a, 2.500000e-01
  %four = ttl.fill 4.0 : !B
  %quarter = ttl.div %a, %four : !B, !B -> !B
  %more = ttl.add %a, %four : !B, !B -> !B

  // CHECK:      %zero = ttl.fill 0.000000e+00 :
  // CHECK-NEXT: %infinite = ttl.div %a, %zero
  %zero = ttl.fill 0.0 : !B
  %infinite = ttl.div %a, %zero : !B, !B -> !B

  // CHECK:      %[[SMALL:.*]] = ttl.exp %r
  // CHECK-NEXT: %e = ttl.block.broadcast %[[SMALL]]
  %again = ttl.block.broadcast %r dims = [1], shape = [2, 2] : !R -> !B
  %e = ttl.exp %again : !B -> !B

  // CHECK:      %m = ttl.matmul %a, %a {transpose_rhs}
  // CHECK:      %late = ttl.matmul %m, %turned :
  %turned = ttl.transpose %a : !B -> !B
  %m = ttl.matmul %a, %turned : !B, !B -> !B
  ttl.cb_pop %in : !CB
  %late = ttl.matmul %m, %turned : !B, !B -> !B
  return
}
