// RUN: ttl-opt %s --ttl-sink-copy-waits | FileCheck %s
!T = !ttcore.tile<32x32, bf16>
#layout = #ttl.layout<shape = [32, 256], element_type = !T, buffer = l1, grid = [1, 1], memory = interleaved>
!Whole = tensor<1x8x!T, #layout>
!Part = tensor<1x2x!T, #layout>
!B = tensor<1x2x!T>
!CB = !ttl.cb<[1, 2], !T, 4>
!Read = !ttl.transfer_handle<read>
!Write = !ttl.transfer_handle<write>

func.func @mover(%x: !Whole) attributes {ttl.crta_indices = [0 : i32], ttl.kernel_thread = #ttkernel.thread<noc>} {
  %cb = ttl.bind_cb {cb_index = 0, block_count = 4} : !CB
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %left = ttl.tensor_slice %x[%c0, %c0] : !Whole -> !Part
  %middle = ttl.tensor_slice %x[%c0, %c1] : !Whole -> !Part
  %right = ttl.tensor_slice %x[%c0, %c2] : !Whole -> !Part

  // Reads overlap, unless they fill one block.
  // CHECK:      %first = ttl.copy
  // CHECK-NEXT: ttl.cb_reserve
  // CHECK-NEXT: %second = ttl.copy
  // CHECK-NEXT: ttl.wait %first
  // CHECK-NEXT: ttl.wait %second
  // CHECK-NEXT: %again = ttl.copy
  // CHECK-NEXT: ttl.wait %again
  // CHECK-NEXT: ttl.cb_push
  %a = ttl.cb_reserve %cb : !CB -> !B
  %first = ttl.copy %left, %a : (!Part, !B) -> !Read
  ttl.wait %first : !Read
  %b = ttl.cb_reserve %cb : !CB -> !B
  %second = ttl.copy %left, %b : (!Part, !B) -> !Read
  ttl.wait %second : !Read
  %again = ttl.copy %right, %b : (!Part, !B) -> !Read
  ttl.wait %again : !Read
  ttl.cb_push %cb : !CB

  // Writes overlap, unless they share a tile.
  // CHECK:      %one = ttl.copy
  // CHECK-NEXT: %apart = ttl.copy
  // CHECK-NEXT: ttl.wait %one
  // CHECK-NEXT: ttl.wait %apart
  // CHECK-NEXT: %across = ttl.copy
  %c = ttl.cb_wait %cb : !CB -> !B
  %one = ttl.copy %c, %left : (!B, !Part) -> !Write
  ttl.wait %one : !Write
  %apart = ttl.copy %c, %right : (!B, !Part) -> !Write
  ttl.wait %apart : !Write
  %across = ttl.copy %c, %middle : (!B, !Part) -> !Write
  ttl.wait %across : !Write
  return
}
