"""x is sharded by height, y by width and the result in blocks. A core reads tiles of other cores' shards
too.
"""

TENSORS = dict.fromkeys(("x", "y", "out"), ((128, 128), "bf16"))


def reference(x, y):
    return x - y
