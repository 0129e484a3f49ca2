// RUN: ttl-opt %s --mlir-print-debuginfo | FileCheck %s

// An op with no location gets its place in this file.
// CHECK: ttl.signpost "none" loc("{{.*}}locations.mlir":5:1)
ttl.signpost "none"
// CHECK-NEXT: "alias" loc("k.py":3:4)
ttl.signpost "alias" loc(#later)
// CHECK-NEXT: "line" loc("k.py":7:1)
ttl.signpost "line" loc("k.py":7)
// CHECK-NEXT: "range" loc("k.py":1:2)
ttl.signpost "range" loc("k.py":1:2 to :9)
// CHECK-NEXT: "fused" loc(fused<"why">["k.py":3:4, "name"("k.py":5:6)])
ttl.signpost "fused" loc(fused<"why">[#later, "name"("k.py":5:6)])

#later = loc("k.py":3:4)
