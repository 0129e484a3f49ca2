// RUN: ttl-opt %s --split-input-file --ttkernel-insert-inits --ttkernel-insert-inits | FileCheck %s
// RUN: ttl-opt %s --split-input-file --ttkernel-insert-inits=optimize=false | FileCheck %s --check-prefix=O0

func.func @compute() attributes {ttl.kernel_thread = #ttkernel.thread<compute>} {
  %a = ttkernel.buffer "a" {index = 0 : i64, tiles = 4 : i64, dtype = "bf16"}
  %b = ttkernel.buffer "b" {index = 1 : i64, tiles = 4 : i64, dtype = "bf16"}
  %wide = ttkernel.buffer "wide" {index = 2 : i64, tiles = 4 : i64, dtype = "f32"}
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %yes = arith.constant true

  // What a loop leaves as it was is set up before it.
  // CHECK:      ttkernel.compute_kernel_hw_startup(%a, %a, %b)
  // CHECK:      ttkernel.copy_tile_init(%a)
  // CHECK-NEXT: scf.for
  // CHECK-NEXT:   ttkernel.copy_tile(%a
  // CHECK-NEXT:   ttkernel.copy_tile(%b
  // CHECK-NEXT:   ttkernel.exp_tile_init()
  // CHECK-NEXT:   ttkernel.exp_tile(
  // CHECK-NEXT:   ttkernel.gelu_tile_init<"false">()
  // O0:         scf.for
  // O0-NEXT:      ttkernel.copy_tile_init(%a)
  // O0-NEXT:      ttkernel.copy_tile(%a
  // O0-NEXT:      ttkernel.copy_tile_init(%b)
  scf.for %i = %c0 to %c4 step %c1 {
    ttkernel.copy_tile(%a, %i, %c0)
    ttkernel.copy_tile(%b, %i, %c1)
    ttkernel.exp_tile(%c0)
    ttkernel.gelu_tile<"false">(%c0)
    ttkernel.pack_tile<"true">(%c0, %b, %i)
  }

  // After a branch only what both sides agree on is known. A matmul's right side is SrcA.
  // CHECK:      scf.if
  // CHECK-NEXT:   ttkernel.reconfig_data_format_srca(%wide)
  // CHECK-NEXT:   ttkernel.matmul_block_init(%a, %wide, %c0, %c1, %c1, %c4)
  // CHECK:      }
  // CHECK-NEXT: ttkernel.gelu_tile<
  // CHECK-NEXT: ttkernel.reconfig_data_format_srca(%a)
  // CHECK-NEXT: ttkernel.copy_tile_init(%a)
  scf.if %yes {
    ttkernel.matmul_block(%a, %wide, %c0, %c0, %c0, %c0, %c1, %c1, %c4)
  }
  ttkernel.gelu_tile<"false">(%c0)
  ttkernel.copy_tile(%a, %c0, %c0)

  // A reduction names the buffer that it is packed to, and is set up again after its uninit.
  // CHECK:      scf.for
  // CHECK-NEXT:   ttkernel.reduce_init<"PoolType::MAX, ReduceDim::REDUCE_ROW">(%a, %b, %wide)
  scf.for %j = %c0 to %c4 step %c1 {
    ttkernel.reduce_tile<"PoolType::MAX, ReduceDim::REDUCE_ROW">(%a, %b, %j, %c0, %c0)
    ttkernel.pack_tile<"true">(%c0, %wide, %j)
    ttkernel.reduce_uninit()
  }
  return
}

// -----

// A full init would overtake the packs that are still queued.
// CHECK:      ttkernel.pack_tile<"true">(%c0, %narrow, %c0)
// CHECK-NEXT: ttkernel.tensix_sync()
// CHECK-NEXT: ttkernel.unary_bcast_init
func.func @full_init() attributes {ttl.kernel_thread = #ttkernel.thread<compute>} {
  %narrow = ttkernel.buffer "narrow" {index = 0 : i64, tiles = 1 : i64, dtype = "bf16"}
  %wide = ttkernel.buffer "wide" {index = 1 : i64, tiles = 1 : i64, dtype = "f32"}
  %c0 = arith.constant 0 : index
  ttkernel.pack_tile<"true">(%c0, %narrow, %c0)
  ttkernel.unary_bcast_init<"BroadcastType::ROW">(%wide, %wide)
  ttkernel.pack_tile<"true">(%c0, %wide, %c0)
  return
}

// -----

// A copy adds SrcB's zeros, so in a kernel that copies bytes SrcB follows SrcA.
// CHECK:      ttkernel.compute_kernel_hw_startup(%floats, %floats, %floats)
// CHECK:      ttkernel.reconfig_data_format<"true">(%bytes, %bytes)
// CHECK-NEXT: ttkernel.copy_tile_init(%bytes)
// CHECK:      ttkernel.reconfig_data_format<"true">(%floats, %floats)
// CHECK-NEXT: ttkernel.copy_tile_init(%floats)
func.func @bytes() attributes {ttl.kernel_thread = #ttkernel.thread<compute>} {
  %floats = ttkernel.buffer "floats" {index = 0 : i64, tiles = 1 : i64, dtype = "bf16"}
  %bytes = ttkernel.buffer "bytes" {index = 1 : i64, tiles = 1 : i64, dtype = "u8"}
  %c0 = arith.constant 0 : index
  ttkernel.add_tiles(%floats, %floats, %c0, %c0, %c0)
  ttkernel.copy_tile(%bytes, %c0, %c0)
  ttkernel.copy_tile(%floats, %c0, %c0)
  ttkernel.pack_tile<"true">(%c0, %floats, %c0)
  return
}
