// RUN: ttl-opt %s --split-input-file --convert-ttl-to-ttkernel=prepare=false | ttl-opt --split-input-file - | FileCheck %s
!T = !ttcore.tile<32x32, bf16>
!B = tensor<4x4x!T>
!CB = !ttl.cb<[4, 4], !T, 2>

// bf16 goes to the FPU, eight tiles a section. The second block of the window starts at tile 16.
// CHECK:      #ttkernel.launch<wormhole, 1, 1, tiled, []>
// CHECK-NOT:  fp32_dest_acc_en
// CHECK-DAG:  %[[C8:.*]] = arith.constant 8 :
// CHECK-DAG:  %[[C16:.*]] = arith.constant 16 :
// CHECK-DAG:  %[[C32:.*]] = arith.constant 32 :
// CHECK:      ttkernel.cb_wait_front(%in_buf, %[[C32]])
// CHECK-NEXT: ttkernel.cb_reserve_back(%out_buf, %[[C16]])
// CHECK-NEXT: scf.for %first_tile = {{.*}} to %[[C16]] step %[[C8]]
// CHECK-NEXT:   ttkernel.tile_regs_acquire()
// CHECK:        %[[SECOND:.*]] = arith.addi {{.*}}, %[[C16]]
// CHECK:        ttkernel.sub_tiles(%in_buf, %in_buf, %[[SECOND]],
// CHECK:        ttkernel.tile_regs_commit()
func.func @compute() attributes {ttl.kernel_thread = #ttkernel.thread<compute>} {
  %in = ttl.bind_cb {cb_index = 0, block_count = 2} : !CB
  %out = ttl.bind_cb {cb_index = 1, block_count = 2} : !CB
  %a = ttl.cb_wait %in {num_tiles = 32} : !CB -> !B
  %b = ttl.cb_wait %in {num_tiles = 0, tile_offset = 16} : !CB -> !B
  %o = ttl.cb_reserve %out : !CB -> !B
  %d = ttl.sub %b, %a : !B, !B -> !B
  ttl.store %d, %o : !B, !B
  ttl.cb_pop %in {num_tiles = 32} : !CB
  ttl.cb_push %out : !CB
  return
}

// -----
!T = !ttcore.tile<32x32, f32>
!B = tensor<2x2x!T>
!CB = !ttl.cb<[2, 2], !T, 2>

// f32 is unpacked straight to a wide DST, and goes to the SFPU.
// CHECK: ttkernel.fp32_dest_acc_en
// CHECK: ttkernel.buffer "in_buf" {{.*}}, direct}
// CHECK: ttkernel.copy_tile(%in_buf
// CHECK: ttkernel.mul_binary_tile(
func.func @compute() attributes {ttl.kernel_thread = #ttkernel.thread<compute>} {
  %in = ttl.bind_cb {cb_index = 0, block_count = 2} : !CB
  %out = ttl.bind_cb {cb_index = 1, block_count = 2} : !CB
  %a = ttl.cb_wait %in : !CB -> !B
  %o = ttl.cb_reserve %out : !CB -> !B
  %p = ttl.mul %a, %a : !B, !B -> !B
  ttl.store %p, %o : !B, !B
  ttl.cb_pop %in : !CB
  ttl.cb_push %out : !CB
  return
}

// -----
!T = !ttcore.tile<32x32, bf16>
!B = tensor<2x2x!T>
!CB = !ttl.cb<[2, 2], !T, 2>

// A sum of matmuls stays in DST for the whole loop.
// CHECK:      ttkernel.tile_regs_acquire()
// CHECK-NEXT: scf.for %k
// CHECK-NEXT:   ttkernel.cb_wait_front
// CHECK:        ttkernel.matmul_block
// CHECK:        ttkernel.cb_pop_front
// CHECK-NEXT: }
// CHECK-NEXT: ttkernel.tile_regs_commit()
// CHECK-NOT:  l1_acc
func.func @compute() attributes {ttl.kernel_thread = #ttkernel.thread<compute>} {
  %in = ttl.bind_cb {cb_index = 0, block_count = 2} : !CB
  %out = ttl.bind_cb {cb_index = 1, block_count = 2} : !CB
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %o = ttl.cb_reserve %out : !CB -> !B
  scf.for %k = %c0 to %c4 step %c1 {
    %a = ttl.cb_wait %in : !CB -> !B
    %p = ttl.matmul %a, %a : !B, !B -> !B
    ttl.store %p, %o {accumulate} : !B, !B
    ttl.cb_pop %in : !CB
  }
  ttl.cb_push %out : !CB
  return
}

// -----
!T = !ttcore.tile<32x32, bf16>
!B = tensor<2x2x!T>
!CB = !ttl.cb<[2, 2], !T, 2>

// A sum that is only stored stays on the FPU. One that may cancel needs every bit, and the multiplier.
// CHECK: ttkernel.fp32_dest_acc_en
// CHECK: ttkernel.binary_dest_reuse_tiles<"{{.*}}ELWADD
// CHECK: ttkernel.mul_tiles(
// CHECK: ttkernel.sub_binary_tile(
func.func @compute() attributes {ttl.kernel_thread = #ttkernel.thread<compute>} {
  %in = ttl.bind_cb {cb_index = 0, block_count = 2} : !CB
  %out = ttl.bind_cb {cb_index = 1, block_count = 2} : !CB
  %a = ttl.cb_wait %in : !CB -> !B
  %o = ttl.cb_reserve %out : !CB -> !B
  %size = ttl.abs %a : !B -> !B
  %s = ttl.add %size, %a : !B, !B -> !B
  ttl.store %s, %o : !B, !B
  %t = ttl.add %a, %a : !B, !B -> !B
  %cancelled = ttl.sub %t, %a : !B, !B -> !B
  ttl.store %cancelled, %o : !B, !B
  ttl.cb_pop %in : !CB
  ttl.cb_push %out : !CB
  return
}
