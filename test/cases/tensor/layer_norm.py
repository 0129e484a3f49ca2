"""LayerNorm of rank 3, on rows with a mean far from zero. The exporter computes the variance in f64."""

import numpy as np

TENSORS = {
    "x": ((3, 42, 126), "f32"),
    "weight": ((126,), "f32"),
    "bias": ((126,), "f32"),
    "out": ((3, 42, 126), "f32"),
}
RANGE = (0, 4)
TOLERANCE = 5e-3


def model(x, weight, bias):
    import torch

    return torch.nn.functional.layer_norm(x, (126,), weight, bias)


def reference(x, weight, bias):
    return (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5) * weight + bias
