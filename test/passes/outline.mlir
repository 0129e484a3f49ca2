// RUN: ttl-opt %s --fault-outline | ttl-opt --fault-outline | FileCheck %s

// CHECK-LABEL: @checked
func.func @checked(%wrong: i1) {
  // CHECK-NEXT: scf.if
  // CHECK-NEXT: fault.call "bad_slice_1"
  // CHECK-NEXT: }{fault.unlikely}
  scf.if %wrong {
    fault.trap "bad slice: here" {kind = "bad_slice"}
  }
  // CHECK-NEXT: scf.if
  // CHECK-NEXT: fault.call "bad_slice_1"
  scf.if %wrong {
    fault.trap "bad slice: here" {kind = "bad_slice"}
  }
  // A trap in the second arm is not behind a condition that can be predicted false.
  // CHECK: } else {
  // CHECK-NEXT: fault.trap "other"
  // CHECK-NEXT: }
  // CHECK-NEXT: return
  scf.if %wrong {
  } else {
    fault.trap "other"
  }
  return
}
// CHECK: fault.helper "bad_slice_1" {
// CHECK-NEXT: fault.trap "bad slice: here"
// CHECK-NOT: fault.helper
