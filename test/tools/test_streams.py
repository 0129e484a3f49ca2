"""What the commands do when stdout fails, and when they are left to their default targets."""

import subprocess
import sysconfig
from pathlib import Path

import pytest

from support.running import ROOT, command

GATED = ROOT / "examples" / "gated.mlir"


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
@pytest.mark.parametrize("line", ["ttl-opt", "ttl-compile --target ttmetal -o out", "ttl-run --length 8"])
def test_a_full_disk_is_not_called_a_bug(line, tmp_path):
    name, *options = line.split()
    with open("/dev/full", "w") as full:
        program = Path(sysconfig.get_path("scripts"), name)
        done = subprocess.run(
            [program, GATED, *options], stdout=full, stderr=subprocess.PIPE, cwd=tmp_path, text=True
        )
    assert (done.returncode, done.stderr) == (
        1,
        f"{name}: error: cannot write the output: No space left on device\n",
    )


def test_tiling_and_the_verifier_agree_on_the_default_target():
    assert command("ttl-opt", GATED, "--ttl-tile-elementwise", "--ttl-verify-protocol").returncode == 0
