"""u16 and u32 tiles are moved with no arithmetic, in reverse order. Every bit must survive."""

TENSORS = {
    "short": ((32, 96), "u16"),
    "long": ((32, 96), "u32"),
    "out_short": ((32, 96), "u16"),
    "out_long": ((32, 96), "u32"),
}
RANGES = {"short": (0, 2**16 - 1), "long": (0, 2**32 - 1)}


def reference(short, long):
    flipped = [x.reshape(32, 3, 32)[:, ::-1].reshape(32, 96) for x in (short, long)]
    return dict(zip(("out_short", "out_long"), flipped, strict=True))
