// RUN: ttl-opt %s --ttl-share-reads 2>&1 | FileCheck %s
// Left alone: few cores, which DRAM keeps up with; different blocks; a tensor in L1; one that is written.
// RUN: sed 's/launch_grid = .8, 8./launch_grid = [4, 2]/' %s | ttl-opt - --ttl-share-reads | FileCheck %s --check-prefix=ALONE
// RUN: sed 's/%a.%y, %k./%a[%y, %x]/' %s | ttl-opt - --ttl-share-reads | FileCheck %s --check-prefix=ALONE
// RUN: sed 's/= interleaved/= l1_interleaved/' %s | ttl-opt - --ttl-share-reads | FileCheck %s --check-prefix=ALONE
// RUN: sed 's/..WRITE//' %s | ttl-opt - --ttl-share-reads | FileCheck %s --check-prefix=ALONE
// ALONE:     ttl.copy
// ALONE-NOT: pipe
!T = !ttcore.tile<32x32, bf16>
#layout = #ttl.layout<shape = [512, 512], element_type = !T, buffer = l1, grid = [8, 8], memory = interleaved>
!Whole = tensor<16x16x!T, #layout>
!Part = tensor<4x4x!T, #layout>
!B = tensor<4x4x!T>
!CB = !ttl.cb<[4, 4], !T, 2>
module attributes {ttl.launch_grid = [8, 8]} {
  func.func @mover(%a: !Whole) attributes {ttl.crta_indices = [0 : i32], ttl.kernel_thread = #ttkernel.thread<noc>} {
    %cb = ttl.bind_cb {cb_index = 0, block_count = 2} : !CB
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c8 = arith.constant 8 : index
    %x = ttl.core_x : index
    %y = ttl.core_y : index
    // CHECK: remark: cores read the same blocks of tensor 0: these are now read by 8 cores, and multicast to 56 more
    // CHECK:      %b = ttl.cb_reserve
    // CHECK:      %[[POST:.*]] = ttl.create_pipe src(0, 0) dst(1, 0) to(7, 0) net 0
    // CHECK-NEXT: ttl.copy %[[POST]], %b
    // CHECK:      ttl.create_pipe src(7, 7) dst(0, 7) to(6, 7) net 0
    // CHECK:      ttl.copy %part, %b
    // CHECK-NEXT: ttl.wait
    // CHECK:      %[[SEND:.*]] = ttl.create_pipe src(0, 0) dst(1, 0) to(7, 0) net 0
    // CHECK-NEXT: ttl.copy %b, %[[SEND]]
    // CHECK:      ttl.wait %receipt
    // CHECK-NEXT: ttl.cb_push
    scf.for %k = %c0 to %c8 step %c1 {
      %part = ttl.tensor_slice %a[%y, %k] : !Whole -> !Part
      %b = ttl.cb_reserve %cb : !CB -> !B
      %t = ttl.copy %part, %b : (!Part, !B) -> !ttl.transfer_handle<read>
      ttl.wait %t : !ttl.transfer_handle<read>
      ttl.cb_push %cb : !CB
      %c = ttl.cb_wait %cb : !CB -> !B
      //WRITE %w = ttl.copy %c, %part : (!B, !Part) -> !ttl.transfer_handle<write>
      //WRITE ttl.wait %w : !ttl.transfer_handle<write>
      ttl.cb_pop %cb : !CB
    }
    return
  }
}
