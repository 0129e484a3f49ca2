// RUN: ttl-opt %s --ttl-flush-writes | FileCheck %s
!T = !ttcore.tile<32x32, bf16>
#layout = #ttl.layout<shape = [32, 256], element_type = !T, buffer = l1, grid = [1, 1], memory = interleaved>
!Whole = tensor<1x8x!T, #layout>
!Part = tensor<1x2x!T, #layout>
!B = tensor<1x2x!T>
!CB = !ttl.cb<[1, 2], !T, 4>
!Read = !ttl.transfer_handle<read>
!Write = !ttl.transfer_handle<write>

func.func @writer(%w: !Whole, %x: !Whole, %y: !Whole, %z: !Whole)
    attributes {ttl.crta_indices = [0 : i32, 1 : i32, 2 : i32, 3 : i32], ttl.kernel_thread = #ttkernel.thread<noc>} {
  %cb = ttl.bind_cb {cb_index = 0, block_count = 4} : !CB
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %c2 = arith.constant 2 : index
  scf.for %i = %c0 to %c4 step %c1 {
    %b = ttl.cb_wait %cb : !CB -> !B
    %twice = arith.muli %i, %c2 : index

    // CHECK: ttl.wait %once {ttl.flush}
    %0 = ttl.tensor_slice %w[%c0, %twice] : !Whole -> !Part
    %once = ttl.copy %b, %0 : (!B, !Part) -> !Write
    ttl.wait %once : !Write

    // CHECK: ttl.wait %overlapping :
    %1 = ttl.tensor_slice %x[%c0, %i] : !Whole -> !Part
    %overlapping = ttl.copy %b, %1 : (!B, !Part) -> !Write
    ttl.wait %overlapping : !Write

    // CHECK: ttl.wait %read_later :
    %2 = ttl.tensor_slice %y[%c0, %twice] : !Whole -> !Part
    %read_later = ttl.copy %b, %2 : (!B, !Part) -> !Write
    ttl.wait %read_later : !Write

    // CHECK: ttl.wait %repeated :
    scf.for %j = %c0 to %c2 step %c1 {
      %3 = ttl.tensor_slice %z[%c0, %twice] : !Whole -> !Part
      %repeated = ttl.copy %b, %3 : (!B, !Part) -> !Write
      ttl.wait %repeated : !Write
    }
    ttl.cb_pop %cb : !CB
  }
  %r = ttl.cb_reserve %cb : !CB -> !B
  %4 = ttl.tensor_slice %y[%c0, %c0] : !Whole -> !Part
  %5 = ttl.copy %4, %r : (!Part, !B) -> !Read
  return
}
