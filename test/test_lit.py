"""Runs each lit file as a test of its own."""

import subprocess
import sysconfig
from pathlib import Path

import pytest

ROOT = Path(__file__).parent
FILES = sorted(
    path
    for path in ROOT.rglob("*.mlir")
    if not {"cases", "Inputs", "support"} & set(path.relative_to(ROOT).parts)
)


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.relative_to(ROOT).as_posix())
def test_lit(path, tmp_path):
    lit = Path(sysconfig.get_path("scripts"), "lit")
    done = subprocess.run([lit, "-v", "-j1", f"-Doutput={tmp_path}", path], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
