// RUN: ttl-opt %cases/math/matmul_bias_relu.mlir --ttl-auto-sync --ttl-forward-sums --ttl-split-cube -o %t
// RUN: ttl-opt %t | FileCheck %s --check-prefix=ALONE
// RUN: ttl-opt %cases/math/attention.mlir --ttl-auto-sync --ttl-forward-sums --ttl-split-cube -o %t
// RUN: ttl-opt %t | FileCheck %s --check-prefix=MIXED
// RUN: ttl-opt %cases/math/rms_norm.mlir --ttl-auto-sync --ttl-split-cube | FileCheck %s --check-prefix=NONE

// A sum over K with a bias and a ReLU leaves nothing in the threads.
// ALONE-NOT: ttl.cb_
// ALONE:     ascendc.cube attributes {ttl.external, operand_bytes = 0 : i64, result_bytes = 0 : i64
// ALONE:     ascendc.begin_sum
// ALONE:     ascendc.mmad {{.*}}depth = 64
// ALONE:     scf.for
// ALONE:       ascendc.mmad {{.*}}depth = 64
// ALONE:     ascendc.mmad {{.*}}depth = 16
// ALONE:     ascendc.fixpipe {{.*}}{relu}

// Scores go to the vector core, and weights come back. Queries, keys and values come from their tensors.
// MIXED-NOT: ttl.matmul
// MIXED:     ttl.external = "operands"
// MIXED-NOT: ttl.matmul
// MIXED:     ascendc.cube attributes {ttl.external, mixed
// MIXED:     ascendc.take_slot "results" {fills}
// MIXED:     ascendc.fixpipe
// MIXED:     ascendc.give_slot "results" {fills}
// MIXED:     ascendc.take_slot "operands" :
// MIXED-NOT: ascendc.take_slot "operands"
// MIXED:     ascendc.give_slot "operands"

// NONE-NOT: ascendc.cube
