"""Everyday functions and their gradients, against eager PyTorch."""

import pytest
import torch
from torch.utils._pytree import tree_leaves

import ttl_compiler as ttl
from support import torch_cases as cases
from ttl_compiler.arrays import from_host
from ttl_compiler.frontends.torch.exporting import from_flags
from ttl_compiler.tools.command import tensor_flag

pytestmark = pytest.mark.filterwarnings("ignore:.*degrees of freedom")


@pytest.mark.parametrize("family", cases.FAMILIES)
def test_one_module_gives_eagers_values_at_every_size(family):
    model, flags = cases.model(family), cases.flags(family)
    module = ttl.parse(ttl.to_text(from_flags(model, [*map(tensor_flag, flags)], None)))
    torch.manual_seed(0)
    for size, is_special in (5, False), (5, True), (1, False), (0, False):
        inputs = [cases.noise(flag, size, is_special=is_special) for flag in flags]
        found = iter(ttl.run(module, [*map(from_host, inputs)]).outputs.values())
        for text, wanted in zip(cases.expressions(family), model(*inputs), strict=True):
            for each in tree_leaves(wanted):
                values = next(found)
                # PyTorch's own kernels for these differ from their formulas at NaN or infinity.
                if not (is_special and text.startswith(("sdpa", "F.gelu(x)"))):
                    cases.assert_matches(values, each, f"{text} at {size}")


GRADIENTS = {
    "activations": ["F.gelu(x)", "F.silu(x)", "x.clamp(-0.5, 1)"],
    "norms": ["F.layer_norm(x, (40,), w, w)", "x.max(-1).values"],
    "layouts": ["x[:, 1:5, ::3]", "x[..., -1]", "x[:, [0, 4, 4]]"],
    "attention": ["sdpa(q, k, k * 2, is_causal=True, enable_gqa=True)"],
    "losses": ["F.cross_entropy(x, t % 40, label_smoothing=0.1)", "y.gather(1, t[:, None] % 40)"],
    "windows": [
        "F.conv2d(x, w, b, 2, 1, groups=2)",
        "F.conv_transpose2d(x, w, b, 2, 1, 1, 2)",
        "F.max_pool2d(x, 3, 2, 1)",
        "F.avg_pool2d(x, 3, 2, 1, True, False)",
        "F.adaptive_avg_pool2d(x, (3, 2))",
        "F.adaptive_avg_pool2d(x, (4, 13))",
    ],
}


@pytest.mark.parametrize("family", GRADIENTS)
def test_gradients(family):
    torch.manual_seed(0)
    model, inputs = cases.model(family, GRADIENTS[family]), [cases.noise(f, 5) for f in cases.flags(family)]
    leaves = [each.requires_grad_() for each in inputs if each.is_floating_point()]
    weights = [torch.randn_like(each) for each in model(*inputs)]
    compiled = torch.compile(model, backend="ttl", dynamic=False, options={"target": "interp"})
    wanted, found = (
        torch.autograd.grad(each(*inputs), leaves, weights, materialize_grads=True)
        for each in (model, compiled)
    )
    for pair in zip(found, wanted, strict=True):
        cases.assert_matches(*pair, slack=3)
