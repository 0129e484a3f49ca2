// RUN: ttl-opt %cases/reports/many_buffers.mlir --ttl-merge-buffers | FileCheck %s
// RUN: ttl-opt %cases/reports/many_buffers.mlir --ttl-merge-buffers=chip=blackhole | FileCheck %s --check-prefix=ROOMY

// Each link of the chain is filled while the one before is held, so two buffers take turns.
// CHECK:       func.func @compute
// CHECK-COUNT-5: ttl.bind_cb {cb_index = 2,

// Blackhole has 64 buffers, and nothing is merged.
// ROOMY:     ttl.bind_cb {cb_index = 2,
// ROOMY-NOT: ttl.bind_cb {cb_index = 2,
