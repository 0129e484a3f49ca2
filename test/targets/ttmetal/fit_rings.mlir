// RUN: ttl-opt %cases/sync/ring_of_three.mlir --ttl-auto-sync --ttl-fit-rings 2>&1 | FileCheck %s --check-prefix=GROW
// RUN: ttl-opt %cases/sync/ring_of_three.mlir --ttl-auto-sync --ttl-fit-rings=grow=false 2>&1 | FileCheck %s --check-prefix=COPY
// RUN: ttl-opt %cases/sync/held_across_loop.mlir --ttl-auto-sync --ttl-fit-rings 2>&1 | FileCheck %s --check-prefix=HELD
// RUN: ttl-opt %cases/sync/four_per_iteration.mlir --ttl-resolve-blocks --ttl-auto-sync -o %t
// RUN: ttl-opt %t --ttl-fit-rings 2>&1 | diff - %t

// GROW: remark: buffer 0 grows from 3 to 4 blocks, because a window would cross the ring's end
// GROW-COUNT-2: ttl.bind_cb {cb_index = 0, block_count = 4}
// GROW: ttl.cb_wait %{{.*}} {num_tiles = 2 : i64}

// COPY: remark: this block of buffer 0 gets a private copy, because a window would cross the ring's end
// COPY-LABEL: @compute
// COPY: ttl.bind_cb {cb_index = 0, block_count = 3}
// COPY: %[[A:.*]] = ttl.cb_wait
// COPY-NEXT: %[[KEPT:.*]] = ttl.snapshot %[[A]]
// COPY-NEXT: ttl.cb_pop
// COPY-NEXT: %[[B:.*]] = ttl.cb_wait
// COPY: ttl.sub %[[B]], %[[KEPT]]

// HELD: remark: this block of buffer 0 gets a private copy, because it stays in use while later blocks come and go
// HELD-LABEL: @compute
// HELD: %[[KEPT:.*]] = ttl.snapshot
// HELD-NEXT: ttl.cb_pop
// HELD: scf.for
// HELD-NOT: ttl.snapshot
// HELD: ttl.sub %{{.*}}, %[[KEPT]]
