// RUN: ttl-opt %cases/sync/one_at_a_time.mlir --ttl-resolve-blocks --ttl-insert-cb-sync --ttl-coalesce-dfb-acquires --ttl-merge-threads | FileCheck %s --check-prefix=SAME
// RUN: ttl-opt %cases/sync/uneven_grid.mlir --ttl-resolve-blocks --ttl-insert-cb-sync --ttl-coalesce-dfb-acquires --ttl-merge-threads | FileCheck %s --check-prefix=NEST
// RUN: ttl-opt %cases/sync/nested_with.mlir --ttl-resolve-blocks --ttl-insert-cb-sync --ttl-coalesce-dfb-acquires --ttl-merge-threads | FileCheck %s --check-prefix=RATE
// RUN: ttl-opt %cases/sync/held_across_loop.mlir --ttl-resolve-blocks --ttl-insert-cb-sync --ttl-coalesce-dfb-acquires --ttl-merge-threads --ttl-merge-threads \
// RUN:   | FileCheck %s --check-prefix=TASKS
// RUN: not ttl-opt %cases/sync/reordered_pair.mlir --ttl-merge-threads 2>&1 | FileCheck %s --check-prefix=EARLY

// Loops with one trip count become copy in, compute, copy out.
// SAME:      ascendc.argument "in0" {{.*}}access = "read"
// SAME:      ascendc.argument "out" {{.*}}access = "write"
// SAME:      func.func @kernel
// SAME:        ttl.bind_cb {{.*}}ascendc.route = "in"
// SAME:        ttl.bind_cb {{.*}}ascendc.route = "out"
// SAME:        scf.for
// SAME-NOT:      scf.for
// SAME:          !ttl.transfer_handle<read>
// SAME:          ttl.add
// SAME:          !ttl.transfer_handle<write>
// SAME-NOT:  {{scf.for|func.func|move_data}}

// Branches on equal conditions are joined too.
// NEST-COUNT-2: scf.for
// NEST-COUNT-2: scf.if
// NEST-NOT:     scf.
// NEST:         ttl.mul
// NEST-NOT:     {{scf.for|scf.if|func.func}}

// The reader makes two trips for each of the compute thread's.
// RATE:         scf.for
// RATE-COUNT-2:   ttl.cb_reserve
// RATE:           ttl.sub
// RATE-NOT:     {{scf.for|func.func}}

// One wait stands before the loop, so the trip counts differ by one. A second run changes nothing.
// TASKS:      func.func @reader({{.*}} ascendc.task
// TASKS:      func.func @writer({{.*}} ascendc.task
// TASKS:      func.func @kernel
// TASKS:        ascendc.move_data
// TASKS-NEXT:   ttl.cb_wait
// TASKS:        scf.for
// TASKS-NOT:      ascendc.move_data
// TASKS:          ttl.cb_push
// TASKS-NEXT:     ascendc.move_data
// TASKS-NEXT:   }
// TASKS-NEXT:   ttl.cb_pop
// TASKS-NEXT:   ascendc.move_data
// TASKS-NEXT:   return

// EARLY: error: the releases of this buffer are not settled: run ttl-insert-cb-sync first
