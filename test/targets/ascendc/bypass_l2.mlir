// RUN: ttl-opt %cases/bench/stream.mlir --ttl-resolve-blocks --ttl-insert-cb-sync --ttl-merge-threads --ascendc-bypass-l2 | FileCheck %s --check-prefix=ONCE
// RUN: ttl-opt %cases/bench/matmul.mlir --ttl-resolve-blocks --ttl-insert-cb-sync --ttl-merge-threads --ascendc-bypass-l2 | FileCheck %s --check-prefix=OFTEN

// ONCE-COUNT-2: ascendc.argument {{.*}}access = "read"{{.*}}uncached
// ONCE-NOT:     uncached

// Several cores read each tile of a matmul's operands.
// OFTEN:     ascendc.argument
// OFTEN-NOT: uncached
