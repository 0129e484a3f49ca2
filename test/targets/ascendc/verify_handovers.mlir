// RUN: ttl-opt %s --split-input-file --verify-diagnostics --ascendc-verify-handovers | FileCheck %s
// CHECK: ascendc.take_slot "results" {fills}
func.func @kernel() {
  %0 = ascendc.take_slot "results" : !ascendc.global<f32>
  ascendc.give_slot "results"
  return
}
ascendc.cube attributes {mixed, operand_bytes = 0, result_bytes = 4096} {
  %0 = ascendc.take_slot "results" {fills} : !ascendc.global<f32>
  ascendc.give_slot "results" {fills}
}

// -----
func.func @kernel() {
  // expected-note @below {{@vector waits for 1 block of buffer results, which has 0 ready; @cube is stuck}}
  %0 = ascendc.take_slot "results" : !ascendc.global<f32>
  ascendc.give_slot "results"
  return
}
ascendc.cube attributes {mixed, operand_bytes = 4096, result_bytes = 4096} {
  // expected-error @below {{@cube waits for 1 block of buffer operands}}
  %0 = ascendc.take_slot "operands" : !ascendc.global<f32>
  ascendc.give_slot "operands"
  %1 = ascendc.take_slot "results" {fills} : !ascendc.global<f32>
  ascendc.give_slot "results" {fills}
}

// -----
func.func @kernel() {
  return
}
// expected-error @below {{a block is handed over and never taken}}
ascendc.cube attributes {mixed, operand_bytes = 0, result_bytes = 4096} {
  %0 = ascendc.take_slot "results" {fills} : !ascendc.global<f32>
  ascendc.give_slot "results" {fills}
}

// -----
// expected-error @below {{the ring is "spare", but must be operands or results}}
ascendc.give_slot "spare"

// -----
func.func @kernel(%sum: !ascendc.sum, %m: !ascendc.matrix<f32>) {
  // expected-error @below {{each operand must come straight from ascendc.matrix}}
  ascendc.mmad %sum, %m, %m {depth = 16} : !ascendc.matrix<f32>, !ascendc.matrix<f32>
  return
}
