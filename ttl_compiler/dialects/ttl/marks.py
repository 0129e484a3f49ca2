"""Attributes that front ends and passes leave for later ones. None changes what a program means."""

NAME = "ttl.name"
"""On a `ttl.bind_cb`: what the user's code calls the buffer."""

WIDE_DST, FULL_SYNC = "ttl.fp32_dest_acc_en", "ttl.dst_full_sync_en"
"""On the compute thread, true or false: how the user wants Tensix to set DST up."""

NARROW = "ttl.narrow"
"""On the compute thread: its f32 arithmetic may go to the FPU as bf16's does, where no result could tell."""

BATCHED = "ttl.batched"
"""On an acquire, a release or the wait for a copy: one call serves all iterations of its loop."""

CONSTANT_TILE = "ttl.constant_tile"
"""On a fill that bf16 holds: the FPU should read it from a tile that is made once."""

FLUSH = "ttl.flush"
"""On the wait for a write: the data need only have left."""

SCRATCH = "ttl.scratch"
"""On a `ttl.bind_cb`: the buffer holds an intermediate, and may share its room with others."""

EXTERNAL = "ttl.external"
"""On a `ttl.bind_cb`: its other end is no thread, but the op of the module that has this mark too.

In such a module, also on a target's own op in a thread.
"""
