// RUN: ttl-opt %S/../../../benchmarks/tensor/attention.mlir -o %t \
// RUN:   -p 'ttl-tile-tensors{target=ascendc},ttl-auto-sync,ttl-split-cube,ttl-fit-ub,ttl-merge-threads'
// RUN: ttl-opt %t --ascendc-pipeline-handovers --ascendc-pipeline-handovers | FileCheck %s

// CHECK:      ascendc.cube {{.*}}halves
// CHECK:        scf.if
// CHECK:          ascendc.give_slot "results"
// CHECK:        scf.if
// CHECK:          ascendc.take_slot "operands"
// CHECK:          ascendc.give_slot "results"
// CHECK-NOT:    scf.if

// The vector cores have half tiles, and carry two values of each row for two trips.
// CHECK:      scf.for {{.*}} -> (tensor<1x1x!ttcore.tile<16x32, f32>>, {{[^)]*}}, {{[^)]*}}) {
// CHECK:        scf.if
// CHECK:          ttl.exp
// CHECK:          ttl.cb_push
// CHECK:        scf.if
// CHECK:          ttl.div
// CHECK:          ttl.copy
// CHECK-NOT:    scf.if
