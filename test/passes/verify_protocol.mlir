// RUN: not ttl-opt %cases/reject/crossed_order.mlir --ttl-verify-protocol 2>&1 | FileCheck %s
// RUN: ttl-opt %cases/forms/already_coalesced.mlir -o %t
// RUN: ttl-opt %t --ttl-verify-protocol 2>&1 | diff - %t

// CHECK: crossed_order.mlir:{{[0-9]+}}:7: error: deadlock on core (0, 0): @reader waits for 1 free slot of buffer 1, which has 0 free of its block_count of 2; @compute is stuck after taking 0 blocks
// CHECK-NEXT: ttl.cb_reserve
// CHECK-NEXT: ^
// CHECK-NEXT: note: @compute waits for 1 block of buffer 0, which has 0 ready; @reader is stuck after pushing 2 blocks
// CHECK: note: @writer waits for 1 block of buffer 2, which has 0 ready; @compute is stuck after pushing 2 blocks
