"""Unit attributes that passes leave for the Tensix lowering. None changes what a program means."""

BATCHED = "ttl.batched"
"""On an acquire, a release or the wait for a copy: one call serves all iterations of its loop."""

CONSTANT_TILE = "ttl.constant_tile"
"""On a bf16 fill: the FPU should read it from a tile that is made once."""

FLUSH = "ttl.flush"
"""On the wait for a write: the data need only have left."""

SCRATCH = "ttl.scratch"
"""On a `ttl.bind_cb`: the buffer holds an intermediate, and may share its room with others."""
