// RUN: ttl-opt %s --ttl-insert-copy-wait | FileCheck %s
!tile = !ttcore.tile<32x32, bf16>
!block = tensor<1x1x!tile>
!ring = !ttl.cb<[1, 1], !tile, 4>
!row = tensor<1x1x!tile, #ttl.layout<shape = [32, 32], element_type = !tile, buffer = l1, grid = [1, 1], memory = interleaved>>
!read = !ttl.transfer_handle<read>

// CHECK-LABEL: @waits_on_every_path
func.func @waits_on_every_path(%x: !row) attributes {ttl.kernel_thread = #ttkernel.thread<noc>, ttl.crta_indices = [0 : i32]} {
  %cb = ttl.bind_cb{cb_index = 0, block_count = 4} : !ring
  %c0 = arith.constant 0 : index
  %slice = ttl.tensor_slice %x[%c0, %c0] : !row -> !row
  %core = ttl.core_x : index
  %zero = arith.constant 0 : index
  %first = arith.cmpi eq, %core, %zero : index
  %a = ttl.cb_reserve %cb : !ring -> !block
  // CHECK: %never = ttl.copy
  // CHECK-NEXT: ttl.wait %never
  %never = ttl.copy %slice, %cb : (!row, !ring) -> !read
  // CHECK-NEXT: %sometimes = ttl.copy
  // CHECK-NEXT: ttl.wait %sometimes
  %sometimes = ttl.copy %slice, %cb : (!row, !ring) -> !read
  // These two are left alone.
  // CHECK-NEXT: %later = ttl.copy
  // CHECK-NEXT: %both = ttl.copy
  // CHECK-NEXT: scf.if
  %later = ttl.copy %slice, %cb : (!row, !ring) -> !read
  %both = ttl.copy %slice, %cb : (!row, !ring) -> !read
  scf.if %first {
    ttl.wait %sometimes : !read
    ttl.wait %both : !read
  } else {
    ttl.wait %both : !read
  }
  ttl.wait %later : !read
  return
}
