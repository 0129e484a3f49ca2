// RUN: ttl-opt %s --split-input-file --verify-diagnostics --ttl-expand-pipes | FileCheck %s
!T = !ttcore.tile<32x32, bf16>
!B = tensor<1x1x!T>
!CB = !ttl.cb<[1, 1], !T, 2>
!P = !ttl.pipe<src(0, 0) dst(1, 0) to(2, 0) net 0>
module attributes {ttl.launch_grid = [3, 1]} {
  func.func @mover() attributes {ttl.kernel_thread = #ttkernel.thread<noc>} {
    // CHECK:      %[[X:.*]] = ttl.core_x
    // CHECK:      %[[SOURCE:.*]] = arith.cmpi eq, %[[X]]
    // CHECK:      %[[OTHERS:.*]] = arith.cmpi sge, %[[X]]
    %cb = ttl.bind_cb {cb_index = 0, block_count = 2} : !CB
    %p = ttl.create_pipe src(0, 0) dst(1, 0) to(2, 0) net 0 : !P
    %old = ttl.cb_wait %cb : !CB -> !B
    %new = ttl.cb_reserve %cb : !CB -> !B
    // A scope guards nothing, a send takes the latest block, and a guard that no core passes goes.
    // CHECK:      %new = ttl.cb_reserve
    // CHECK-NEXT: scf.if %[[SOURCE]] {
    // CHECK-NEXT:   ttl.copy %new, %p
    // CHECK-NEXT: }
    ttl.pipenet_scope {
      ttl.if_src %p : !P {
        %0 = ttl.copy %cb, %p : (!CB, !P) -> !ttl.transfer_handle<write>
        ttl.if_dst %p : !P {
          ttl.cb_pop %cb : !CB
        }
      }
    }
    // A receive is left alone.
    // CHECK-NEXT: scf.if %[[OTHERS]] {
    // CHECK-NEXT:   ttl.copy %p, %new
    %is = ttl.is_dst {pipe_net_id = 0 : i64}
    scf.if %is {
      %1 = ttl.copy %p, %new : (!P, !B) -> !ttl.transfer_handle
    }
    // CHECK:      ttl.cb_push
    // CHECK-NEXT: ttl.copy %old, %p
    ttl.cb_push %cb : !CB
    %2 = ttl.copy %cb, %p : (!CB, !P) -> !ttl.transfer_handle<write>
    return
  }
}

// -----
!CB = !ttl.cb<[1, 1], !ttcore.tile<32x32, bf16>, 2>
!P = !ttl.pipe<src(0, 0) dst(0, 0) to(0, 0) net 0>
func.func @mover() attributes {ttl.kernel_thread = #ttkernel.thread<noc>} {
  %cb = ttl.bind_cb {cb_index = 0, block_count = 2} : !CB
  %p = ttl.create_pipe src(0, 0) dst(0, 0) to(0, 0) net 0 : !P
  // expected-error @below {{this sends a block of buffer 0, and the thread holds none here}}
  %0 = ttl.copy %cb, %p : (!CB, !P) -> !ttl.transfer_handle<write>
  return
}

// -----
!T = !ttcore.tile<32x32, bf16>
!B = tensor<1x1x!T>
!CB = !ttl.cb<[1, 1], !T, 2>
!P = !ttl.pipe<src(0, 0) dst(0, 0) to(0, 0) net 0>
func.func @mover() attributes {ttl.kernel_thread = #ttkernel.thread<noc>} {
  %cb = ttl.bind_cb {cb_index = 0, block_count = 2} : !CB
  %p = ttl.create_pipe src(0, 0) dst(0, 0) to(0, 0) net 0 : !P
  %c1 = arith.constant 1 : index
  %first = ttl.cb_reserve %cb : !CB -> !B
  %last = scf.for %i = %c1 to %c1 step %c1 iter_args(%held = %first) -> !B {
    // expected-error @below {{which block this sends depends on the path taken: name the block}}
    %0 = ttl.copy %cb, %p : (!CB, !P) -> !ttl.transfer_handle<write>
    %next = ttl.cb_reserve %cb : !CB -> !B
    scf.yield %next : !B
  }
  return
}
