// RUN: ttl-opt %s --ascendc-split-tasks | ttl-opt | FileCheck %s
!L = !ascendc.local<f32>

// CHECK:      ascendc.variable "reader.i" {type = index, bounds = array<i64: 0, 8>}
// CHECK-NEXT: ascendc.variable "reader.first" {type = !ascendc.local<f32>}
// CHECK-NEXT: ascendc.task "reader" {
// CHECK:        ascendc.store "reader.i"
// CHECK:        ascendc.next
// CHECK-NEXT: }, {
// CHECK-NEXT:   ascendc.pause "x"
// CHECK-NEXT:   %[[FIRST:.*]] = ascendc.alloc "x"
// CHECK-NEXT:   ascendc.store "reader.first", %[[FIRST]]
// CHECK:      }, {
// CHECK:        %[[AGAIN:.*]] = ascendc.load "reader.first"
// CHECK:        ascendc.pause "y"
// CHECK:        ascendc.enque "x", %[[AGAIN]]
// CHECK:        ascendc.store "reader.i"
// CHECK:        %[[STEP:.*]] = arith.select
// CHECK-NEXT:   ascendc.next %[[STEP]]
// CHECK-NEXT: }
func.func @reader() attributes {ascendc.task} {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  scf.for %i = %c0 to %c8 step %c1 {
    ascendc.pause "x"
    %first = ascendc.alloc "x" : !L
    ascendc.pause "y"
    %second = ascendc.alloc "y" : !L
    ascendc.enque "x", %first : !L
    ascendc.enque "y", %second : !L
  }
  return
}

// A task that does nothing is dropped, and the kernel is left alone.
// CHECK-NOT:  writer
// CHECK:      func.func @kernel
// CHECK-NEXT:   ascendc.move_data
func.func @writer() attributes {ascendc.task} {
  return
}

func.func @kernel() {
  ascendc.move_data
  return
}
