// RUN: ttl-opt %s --ttkernel-merge-barriers | FileCheck %s

// CHECK:      ttkernel.noc_async_read_barrier()
// CHECK-NEXT: ttkernel.noc_async_write_barrier()
// CHECK-NEXT: ttkernel.noc_async_write_page
// CHECK-NEXT: ttkernel.noc_async_writes_flushed()
// CHECK-NEXT: ttkernel.noc_async_write_barrier()
// CHECK-NEXT: scf.for
// CHECK-NEXT:   ttkernel.noc_async_read_barrier()
// CHECK-NEXT:   ttkernel.noc_async_read_page
// CHECK-NEXT: }
// CHECK-NEXT: ttkernel.noc_async_read_barrier()
func.func @mover(%n: index) {
  %x = ttkernel.accessor "x" at %n {tensor = 0 : i64}
  ttkernel.noc_async_read_barrier()
  ttkernel.noc_async_read_barrier()
  ttkernel.noc_async_write_barrier()
  ttkernel.noc_async_writes_flushed()
  ttkernel.noc_async_write_page(%n, %x, %n)
  ttkernel.noc_async_read_barrier()
  ttkernel.noc_async_writes_flushed()
  ttkernel.noc_async_write_barrier()
  scf.for %i = %n to %n step %n {
    ttkernel.noc_async_read_barrier()
    ttkernel.noc_async_read_page(%i, %x, %n)
  }
  ttkernel.noc_async_read_barrier()
  return
}
