"""`torch.compile(model, backend="ttl")`."""

import inspect

import pytest
import torch
import torch.nn.functional as F
from torch import nn

import ttl_compiler as ttl


def compiled(model, **options):
    torch.compiler.reset()
    torch.manual_seed(0)
    return torch.compile(model, backend="ttl", options={"target": "interp", **options})


class Layer(nn.Module):
    def __init__(self):
        super().__init__()
        self.qkv, self.mix = nn.Linear(64, 192), nn.Linear(64, 64)
        self.feed = nn.Sequential(nn.Linear(64, 96), nn.GELU(), nn.Linear(96, 64))
        self.first, self.second = nn.LayerNorm(64), nn.LayerNorm(64)

    def forward(self, x, mask):
        q, k, v = self.qkv(x).unflatten(-1, (3, 2, 32)).permute(2, 0, 3, 1, 4)
        x = self.first(x + self.mix(F.scaled_dot_product_attention(q, k, v, mask).transpose(1, 2).flatten(2)))
        return self.second(x + self.feed(x))


class Encoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.words, self.layers = nn.Embedding(50, 64), nn.ModuleList(Layer() for _ in range(3))

    def forward(self, tokens):
        x, mask = self.words(tokens), (tokens > 5)[:, None, None]
        for layer in self.layers:
            x = layer(x, mask)
        return x


@pytest.mark.parametrize("target", ["ttmetal", "ascendc"])
def test_the_layers_of_an_encoder_share_one_folder(target, tmp_path):
    model, tokens = Encoder(), torch.arange(24).view(2, 12)
    with torch.no_grad(), ttl.collect_diagnostics() as messages:
        found = compiled(model, target=target, fallback=True, output=tmp_path)(tokens)
        assert torch.cosine_similarity(found, model(tokens), dim=-1).min() > 0.999
    warnings = [each.message for each in messages if each.severity == "warning"]
    assert warnings == ["PyTorch runs 1 op of this graph: aten.embedding"]
    assert len([*tmp_path.glob("*/program.json")]) == 1


def test_the_layers_that_pytorch_fuses_for_inference():
    layer, x = nn.TransformerEncoderLayer(16, 2, 32, batch_first=True).eval(), torch.randn(2, 6, 16)
    padding = torch.arange(6) > torch.tensor([[3], [5]])

    def model(x):
        return layer(x), layer(x, src_key_padding_mask=padding), layer.self_attn(x, x, x, padding)

    with torch.no_grad():
        torch.testing.assert_close(compiled(model)(x), model(x))


def test_one_folder_serves_a_dynamic_size(tmp_path):
    model = compiled(lambda x: x.softmax(-1), target="ascendc", output=tmp_path)
    for rows in (3, 40, 70):
        torch.testing.assert_close(model(x := torch.randn(rows, 40)), x.softmax(-1))
    assert len([*tmp_path.iterdir()]) == 2


def test_several_dynamic_sizes_and_a_number_that_changes():
    model = compiled(lambda x, factor: x.mean(0) * factor)
    with ttl.collect_diagnostics() as messages:
        for shape, factor in ((3, 4), 0.5), ((5, 6), 0.3), ((7, 2), 0.1):
            torch.testing.assert_close(model(x := torch.randn(shape), factor), x.mean(0) * factor)
    assert ["compiled for the sizes of this call" in each.message for each in messages] == [True, True]


def test_strides_aliases_and_updates_are_as_in_eager():
    def model(x, y):
        y.add_(x.t())
        return x * 2, x[0], (x * 3).t().view(-1)

    x, y = torch.randn(4, 3).t(), torch.zeros(4, 3)
    doubled, row, flat = compiled(model)(x, y)
    assert torch.equal(y, x.t()) and torch.equal(doubled, x * 2) and torch.equal(flat, x.t().flatten() * 3)
    assert doubled.stride() == x.stride() and row.data_ptr() == x.data_ptr()


def ranked(x):
    return F.dropout((x * 2).sort().values + 1).tanh()


def test_an_op_that_we_lack_is_an_error_at_its_line():
    with pytest.raises(ttl.CompileError, match=r"aten\.sort is not supported(.|\n)*fallback") as raised:
        compiled(ranked)(torch.randn(3, 4))
    assert raised.value.diagnostics[0].position.line == inspect.getsourcelines(ranked)[1] + 1


def test_the_fallback_runs_forward_and_backward():
    x, found = torch.randn(3, 4, requires_grad=True), []
    with ttl.collect_diagnostics() as messages:
        for model in (ranked, compiled(ranked, fallback=True)):
            torch.manual_seed(0)
            found.append([y := model(x), *torch.autograd.grad(y.sum(), x)])
    torch.testing.assert_close(*found)
    assert messages[0].message == "PyTorch runs 2 ops of this graph: aten.native_dropout and aten.sort"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"chips": 1}, "there is no option 'chips'"),
        ({"target": "cuda"}, "there is no target 'cuda'"),
        ({"target": "ttmetal", "chip": "z80"}, "z80"),
    ],
)
def test_wrong_options(options, message):
    with pytest.raises(Exception, match=f"InputError: error: .*{message}"):
        compiled(torch.neg, **options)(torch.ones(2))
