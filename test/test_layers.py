"""Imports point one way."""

import re
import subprocess
import sys

import pytest

from support.running import ROOT

LAYERS = ["dialects", "analysis", "passes", "emit", "interp", "host", "device", "profile", "tools"]


@pytest.mark.parametrize("layer", LAYERS[:-1])
def test_a_layer_imports_nothing_above_it(layer):
    above = "|".join(LAYERS[LAYERS.index(layer) + 1 :])
    pattern = re.compile(rf"(?m)^\s*(?:from|import) ttl_compiler(?:\.| import .*\b)(?:{above})\b")
    files = list((ROOT / "ttl_compiler" / layer).rglob("*.py"))
    assert files
    assert not [path for path in files if pattern.search(path.read_text())]


def test_the_interpreter_shares_no_pass_and_no_analysis_of_blocks():
    listing = "import sys, ttl_compiler.interp.cores, ttl_compiler.interp.function; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", listing], capture_output=True, text=True, check=True
    ).stdout
    shared = set(re.findall(r"ttl_compiler\.((?:analysis|passes|emit)\S*)", loaded))
    declarations = {
        "analysis.program",
        "analysis.scalars",
        "analysis.sizes",
        "analysis.tiling",
        "analysis.elementwise",
    }
    assert shared <= {"analysis", *declarations}
