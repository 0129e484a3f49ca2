"""a * b + c over 2048x2048 bf16 in blocks of 4x4 tiles, four blocks to each core of an 8x8 grid."""

TENSORS = dict.fromkeys(("a", "b", "c", "out"), ((2048, 2048), "bf16"))


def reference(a, b, c):
    return a * b + c
