// RUN: ttl-opt %s --split-input-file --ttl-verify-protocol=checks --ttl-drop-asserts --verify-diagnostics | FileCheck %s

// CHECK-LABEL: @proven
// CHECK-NEXT:  return
module attributes {ttl.launch_grid = [2, 1]} {
  func.func @proven() attributes {ttl.kernel_thread = #ttkernel.thread<noc>} {
    %x = ttl.core_x : index
    %two = arith.constant 2 : index
    %ok = arith.cmpi slt, %x, %two : index
    ttl.assert %ok, "IndexError"
    return
  }
}

// -----

module attributes {ttl.launch_grid = [3, 1]} {
  func.func @broken() attributes {ttl.kernel_thread = #ttkernel.thread<noc>} {
    %x = ttl.core_x : index
    %two = arith.constant 2 : index
    %ok = arith.cmpi slt, %x, %two : index
    // expected-error @below {{IndexError}}
    ttl.assert %ok, "IndexError"
    return
  }
}
