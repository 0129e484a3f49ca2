// RUN: ttl-opt %s --ttl-refine-functions | FileCheck %s
!B = tensor<1x1x!ttcore.tile<32x32, bf16>>
!F = tensor<1x1x!ttcore.tile<32x32, f32>>
!CB = !ttl.cb<[1, 1], !ttcore.tile<32x32, bf16>, 2>
!CF = !ttl.cb<[1, 1], !ttcore.tile<32x32, f32>, 2>

func.func @compute() attributes {ttl.kernel_thread = #ttkernel.thread<compute>} {
  %narrow = ttl.bind_cb {cb_index = 0, block_count = 2} : !CB
  %wide = ttl.bind_cb {cb_index = 1, block_count = 2} : !CF
  %b = ttl.cb_wait %narrow : !CB -> !B
  %f = ttl.cb_wait %wide : !CF -> !F

  // CHECK: %[[LOW:.*]] = ttl.min %b,
  // CHECK: %[[FINITE:.*]] = ttl.max %[[LOW]],
  // CHECK: %quotient = ttl.div %b, %[[FINITE]]
  %quotient = ttl.div %b, %b : !B, !B -> !B

  // CHECK: %[[PLUS:.*]] = ttl.add %f,
  // CHECK: %root = ttl.sqrt %[[PLUS]]
  %root = ttl.sqrt %f : !F -> !F

  // CHECK-DAG: %[[IS_NAN:.*]] = ttl.ne %f, %f
  // CHECK-DAG: %[[RELU:.*]] = ttl.relu %f
  // CHECK:     %positive = ttl.select %[[IS_NAN]], %f, %[[RELU]]
  %positive = ttl.relu %f : !F -> !F

  // CHECK: %angle = ttl.atan
  %angle = ttl.asin %f : !F -> !F

  // Left alone: a constant divisor, roots of what is never -0, masks, and bf16, which keeps no NaN.
  // CHECK-NEXT: %three = ttl.fill
  // CHECK-NEXT: %third = ttl.div %f, %three
  // CHECK-NEXT: %size = ttl.abs %f
  // CHECK-NEXT: %safe = ttl.sqrt %size
  // CHECK-NEXT: %loaded = ttl.sqrt %b
  // CHECK-NEXT: %mask = ttl.lt %f, %three
  // CHECK-NEXT: %either = ttl.max %mask, %mask
  // CHECK-NEXT: %rough = ttl.relu %b
  %three = ttl.fill 3.0 : !F
  %third = ttl.div %f, %three : !F, !F -> !F
  %size = ttl.abs %f : !F -> !F
  %safe = ttl.sqrt %size : !F -> !F
  %loaded = ttl.sqrt %b : !B -> !B
  %mask = ttl.lt %f, %three : !F, !F -> !F
  %either = ttl.max %mask, %mask : !F, !F -> !F
  %rough = ttl.relu %b : !B -> !B
  return
}
