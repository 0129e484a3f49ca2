// RUN: ttl-opt %cases/bench/matmul.mlir --ttl-resolve-blocks --ttl-insert-cb-sync --ttl-coalesce-dfb-acquires --ttl-fit-ub 2>&1 | FileCheck %s --check-prefix=LOWER
// RUN: ttl-opt %cases/sync/uneven_grid.mlir --ttl-resolve-blocks --ttl-insert-cb-sync --ttl-coalesce-dfb-acquires --ttl-fit-ub 2>&1 | FileCheck %s --check-prefix=SAME
// RUN: ttl-opt %cases/bench/stream.mlir --ttl-resolve-blocks --ttl-insert-cb-sync --ttl-coalesce-dfb-acquires --ttl-fit-ub 2>&1 | FileCheck %s --check-prefix=RAISE
// RUN: ttl-opt %cases/sync/ring_of_three.mlir --ttl-resolve-blocks --ttl-insert-cb-sync --ttl-coalesce-dfb-acquires --ttl-fit-ub=overlap=false | FileCheck %s --check-prefix=LEAST
// RUN: ttl-opt %cases/bench/softmax.mlir --ttl-resolve-blocks --ttl-insert-cb-sync --ttl-fit-ub --ttl-fit-ub 2>&1 | FileCheck %s --check-prefix=MOVE

// The running sum needs both of its blocks; the operands do not.
// LOWER:     remark: buffer 0 gets 1 block instead of 2, to fit the UB and queues of Ascend910B1
// LOWER:     remark: buffer 1 gets 1 block instead of 2
// LOWER-NOT: remark
// LOWER:     cb_index = 2, block_count = 2

// SAME-NOT: {{remark|block_count = [^2]}}
// SAME:     cb_index = 3, block_count = 2
// SAME-NOT: {{remark|block_count = [^2]}}

// RAISE-NOT: remark
// RAISE:     cb_index = 0, block_count = 4
// RAISE:     cb_index = 1, block_count = 4

// LEAST: cb_index = 0, block_count = 2
// LEAST: cb_index = 1, block_count = 1

// Of three equal buffers, the one that no copy touches moves. A second run counts no UB for it.
// MOVE:     remark: the UB of Ascend910B1 has no room for buffer 1, which the kernel keeps in a workspace in GM
// MOVE-NOT: {{remark|cb_index = [02].*in_workspace}}
// MOVE:     cb_index = 1, block_count = 1} {ascendc.in_workspace}
// MOVE-NOT: cb_index = {{[02]}}{{.*}}in_workspace
