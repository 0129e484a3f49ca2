"""Imports point one way."""

import re

import pytest

from support.running import ROOT

LAYERS = ["dialects", "analysis", "passes", "emit", "interp", "host", "profile", "tools"]


@pytest.mark.parametrize("layer", LAYERS[:-1])
def test_a_layer_imports_nothing_above_it(layer):
    above = "|".join(LAYERS[LAYERS.index(layer) + 1 :])
    pattern = re.compile(rf"(?m)^\s*(?:from|import) ttl_compiler(?:\.| import .*\b)(?:{above})\b")
    files = list((ROOT / "ttl_compiler" / layer).rglob("*.py"))
    assert files
    assert not [path for path in files if pattern.search(path.read_text())]
