// RUN: ttl-opt %s --split-input-file --ttkernel-sink-first-barrier | FileCheck %s

// The loop may not run at all, so that case keeps a barrier of its own.
// CHECK:      ttkernel.noc_async_read_page
// CHECK-NEXT: %[[NONE:.*]] = arith.cmpi sge, %c0, %n
// CHECK-NEXT: scf.if %[[NONE]] {
// CHECK-NEXT:   ttkernel.noc_async_read_barrier()
// CHECK-NEXT:   ttkernel.cb_push_back(%w,
// CHECK:      scf.for
// CHECK:        ttkernel.noc_async_read_barrier()
// CHECK-NEXT:   %[[FIRST:.*]] = arith.cmpi eq, %i, %c0
// CHECK-NEXT:   scf.if %[[FIRST]] {
// CHECK-NEXT:     ttkernel.cb_push_back(%w,
// CHECK-NEXT:   }
// CHECK-NEXT:   ttkernel.cb_push_back(%x,
func.func @reader(%n: index) attributes {ttl.kernel_thread = #ttkernel.thread<noc>} {
  %w = ttkernel.buffer "w" {index = 0 : i64, tiles = 1 : i64, dtype = "bf16"}
  %x = ttkernel.buffer "x" {index = 1 : i64, tiles = 2 : i64, dtype = "bf16"}
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %tensor = ttkernel.accessor "tensor" at %n {tensor = 0 : i64}
  ttkernel.cb_reserve_back(%w, %c1)
  ttkernel.noc_async_read_page(%c0, %tensor, %n)
  ttkernel.noc_async_read_barrier()
  ttkernel.cb_push_back(%w, %c1)
  scf.for %i = %c0 to %n step %c1 {
    ttkernel.cb_reserve_back(%x, %c1)
    ttkernel.noc_async_read_page(%i, %tensor, %n)
    ttkernel.noc_async_read_barrier()
    ttkernel.cb_push_back(%x, %c1)
  }
  return
}

func.func @compute() attributes {ttl.kernel_thread = #ttkernel.thread<compute>} {
  %w = ttkernel.buffer "w" {index = 0 : i64, tiles = 1 : i64, dtype = "bf16"}
  %x = ttkernel.buffer "x" {index = 1 : i64, tiles = 2 : i64, dtype = "bf16"}
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  ttkernel.cb_wait_front(%w, %c1)
  ttkernel.cb_wait_front(%x, %c1)
  ttkernel.add_tiles(%w, %x, %c0, %c0, %c0)
  return
}

// -----

// Here the compute thread can start on the first block alone.
// CHECK:      ttkernel.noc_async_read_page
// CHECK-NEXT: ttkernel.noc_async_read_barrier()
// CHECK-NEXT: ttkernel.cb_push_back(%w,
// CHECK-NOT:  scf.if
func.func @reader(%n: index) attributes {ttl.kernel_thread = #ttkernel.thread<noc>} {
  %w = ttkernel.buffer "w" {index = 0 : i64, tiles = 1 : i64, dtype = "bf16"}
  %x = ttkernel.buffer "x" {index = 1 : i64, tiles = 2 : i64, dtype = "bf16"}
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %tensor = ttkernel.accessor "tensor" at %n {tensor = 0 : i64}
  ttkernel.cb_reserve_back(%w, %c1)
  ttkernel.noc_async_read_page(%c0, %tensor, %n)
  ttkernel.noc_async_read_barrier()
  ttkernel.cb_push_back(%w, %c1)
  scf.for %i = %c0 to %n step %c1 {
    ttkernel.cb_reserve_back(%x, %c1)
    ttkernel.noc_async_read_page(%i, %tensor, %n)
    ttkernel.noc_async_read_barrier()
    ttkernel.cb_push_back(%x, %c1)
  }
  return
}

func.func @compute() attributes {ttl.kernel_thread = #ttkernel.thread<compute>} {
  %w = ttkernel.buffer "w" {index = 0 : i64, tiles = 1 : i64, dtype = "bf16"}
  %x = ttkernel.buffer "x" {index = 1 : i64, tiles = 2 : i64, dtype = "bf16"}
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  ttkernel.cb_wait_front(%w, %c1)
  ttkernel.copy_tile(%w, %c0, %c0)
  ttkernel.cb_wait_front(%x, %c1)
  return
}
