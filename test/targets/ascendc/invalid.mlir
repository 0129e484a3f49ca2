// RUN: ttl-opt %s --split-input-file --verify-diagnostics

func.func @f(%x: !ascendc.local<f32>, %n: index) {
  // expected-error @+1 {{the vector unit has no function Neg}}
  ascendc.vector "Neg"(%x, %x, %n) : !ascendc.local<f32>, !ascendc.local<f32>, index
  return
}

// -----

func.func @f(%x: !ascendc.local<f32>, %n: index) {
  // expected-error @+1 {{Exp takes 3 operands, not 2}}
  ascendc.vector "Exp"(%x, %n) : !ascendc.local<f32>, index
  return
}

// -----

func.func @f(%x: !ascendc.local<f32>, %n: index) {
  // expected-error @+1 {{Cast takes a mode}}
  ascendc.vector "Cast"(%x, %x, %n) : !ascendc.local<f32>, !ascendc.local<f32>, index
  return
}

// -----

func.func @f(%x: !ascendc.local<f32>, %far: !ascendc.global<f32>, %n: index) {
  // expected-error @+1 {{operand 1 of Exp cannot be !ascendc.global<f32>}}
  ascendc.vector "Exp"(%x, %far, %n) : !ascendc.local<f32>, !ascendc.global<f32>, index
  return
}

// -----

// expected-error @+1 {{the route is "local", but a queue goes in, out or through}}
ascendc.queue "sums" {route = "local", tensor = !ascendc.local<f32>, length = 64, slots = 1, depth = 1}

// -----

func.func @f(%n: index) {
  %sum = ascendc.begin_sum %n by %n
  %ones = ascendc.matrix %n by %n pitch %n -> !ascendc.matrix<f32>
  // expected-error @+1 {{to keep an operand it needs "lhs" or "rhs", a place and a trip}}
  ascendc.mmad %sum, %ones, %ones kept %n {depth = 16, keeps = "lhs"} : !ascendc.matrix<f32>, !ascendc.matrix<f32>
  return
}
