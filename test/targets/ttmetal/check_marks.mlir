// RUN: ttl-opt %s --ttl-check-marks --verify-diagnostics | FileCheck %s
!T = !ttcore.tile<32x32, bf16>
#layout = #ttl.layout<shape = [32, 128], element_type = !T, buffer = l1, grid = [1, 1], memory = interleaved>
!Whole = tensor<1x4x!T, #layout>
!Part = tensor<1x1x!T, #layout>
!B = tensor<1x1x!T>
!CB = !ttl.cb<[1, 1], !T, 2>
!Read = !ttl.transfer_handle<read>
!Write = !ttl.transfer_handle<write>

// A batch of four does not fit a ring of two.
// CHECK-NOT: ttl.batched
func.func @reader(%x: !Whole) attributes {ttl.crta_indices = [0 : i32], ttl.kernel_thread = #ttkernel.thread<noc>} {
  %cb = ttl.bind_cb {cb_index = 0, block_count = 2} : !CB
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  scf.for %i = %c0 to %c4 step %c1 {
    // expected-remark @+1 {{ttl.batched is ignored, because it cannot be proved safe here}}
    %b = ttl.cb_reserve %cb {ttl.batched} : !CB -> !B
    %0 = ttl.tensor_slice %x[%c0, %i] : !Whole -> !Part
    %read = ttl.copy %0, %b : (!Part, !B) -> !Read
    ttl.wait %read {ttl.batched} : !Read
    ttl.cb_push %cb {ttl.batched} : !CB
  }
  return
}

func.func @writer(%y: !Whole, %z: !Whole)
    attributes {ttl.crta_indices = [1 : i32, 2 : i32], ttl.kernel_thread = #ttkernel.thread<noc>} {
  %cb = ttl.bind_cb {cb_index = 0, block_count = 2} : !CB
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  scf.for %i = %c0 to %c4 step %c1 {
    %b = ttl.cb_wait %cb : !CB -> !B
    // CHECK: ttl.wait %once {ttl.flush}
    %0 = ttl.tensor_slice %y[%c0, %i] : !Whole -> !Part
    %once = ttl.copy %b, %0 : (!B, !Part) -> !Write
    ttl.wait %once {ttl.flush} : !Write
    // CHECK: ttl.wait %again :
    %1 = ttl.tensor_slice %z[%c0, %c0] : !Whole -> !Part
    %again = ttl.copy %b, %1 : (!B, !Part) -> !Write
    // expected-remark @+1 {{ttl.flush is ignored}}
    ttl.wait %again {ttl.flush} : !Write
    ttl.cb_pop %cb : !CB
  }
  return
}
