"""SwiGLU on a static bf16 shape that is no multiple of anything, computed in f32."""

import numpy as np

TENSORS = dict.fromkeys(("gate", "up", "out"), ((37, 1001), "bf16"))


def reference(gate, up):
    return gate / (1 + np.exp(-gate)) * up
