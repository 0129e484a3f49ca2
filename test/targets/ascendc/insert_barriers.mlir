// RUN: ttl-opt %s --ascendc-insert-barriers --ascendc-insert-barriers | FileCheck %s
!L = !ascendc.local<f32>

// CHECK-LABEL: @only_where_calls_meet
func.func @only_where_calls_meet(%n: index) {
  %x = ascendc.deque "x" : !L
  %a = ascendc.get "scratch" {offset = 0, length = 64} : !L
  %b = ascendc.get "scratch" {offset = 256, length = 64} : !L
  %overlaps_b = ascendc.get "scratch" {offset = 480, length = 64} : !L
  // CHECK:      "Exp"
  // CHECK-NEXT: "Abs"
  // CHECK-NEXT: ascendc.barrier "V"
  // CHECK-NEXT: "Add"
  // CHECK-NEXT: ascendc.barrier "V"
  // CHECK-NEXT: "Relu"
  ascendc.vector "Exp"(%a, %x, %n) : !L, !L, index
  ascendc.vector "Abs"(%b, %x, %n) : !L, !L, index
  ascendc.vector "Add"(%a, %a, %b, %n) : !L, !L, !L, index
  ascendc.vector "Relu"(%overlaps_b, %x, %n) : !L, !L, index
  return
}

// Scratch is shared with the trip before. A queue has ordered its own tensors.
// CHECK-LABEL: @loops
func.func @loops(%n: index) {
  // CHECK:      ascendc.alloc
  // CHECK-NEXT: "Exp"
  // CHECK:      ascendc.get
  // CHECK-NEXT: ascendc.barrier "V"
  // CHECK-NEXT: "Ln"
  scf.for %i = %n to %n step %n {
    %x = ascendc.deque "x" : !L
    %y = ascendc.alloc "y" : !L
    ascendc.vector "Exp"(%y, %x, %n) : !L, !L, index
    %t = ascendc.get "scratch" {offset = 0, length = 64} : !L
    ascendc.vector "Ln"(%t, %x, %n) : !L, !L, index
  }
  return
}

// CHECK-LABEL: @repeated_flags
func.func @repeated_flags(%x: !L, %n: index) {
  // CHECK-NEXT: ascendc.sync "V_MTE2"
  // CHECK-NEXT: "Exp"
  // CHECK-NEXT: ascendc.sync "V_MTE2"
  // CHECK-NEXT: ascendc.sync "MTE2_V"
  // CHECK-NEXT: ascendc.sync "V_MTE2"
  ascendc.sync "V_MTE2"
  ascendc.sync "V_MTE2"
  ascendc.vector "Exp"(%x, %x, %n) : !L, !L, index
  ascendc.sync "V_MTE2"
  ascendc.sync "MTE2_V"
  ascendc.sync "V_MTE2"
  return
}
