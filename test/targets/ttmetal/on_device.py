"""`make test-device`: the kernels of test/cases through `ttl-run --device`, against NumPy.

The name of this file keeps it out of `make test`.
"""

import numpy as np
import pytest

from support.cases import VALID
from support.commands import output
from ttl_compiler import RunError
from ttl_compiler.targets.ttmetal.device import open_device


@pytest.fixture(scope="module", autouse=True)
def device_is_there():
    try:
        with open_device():
            pass
    except RunError as problem:
        pytest.exit(str(problem), returncode=1)


@pytest.mark.parametrize("case", [c for c in VALID if c.is_for("ttmetal")], ids=lambda case: case.name)
def test_the_device_agrees_with_numpy(case, tmp_path):
    def run(inputs):
        np.savez(tmp_path / "in.npz", **inputs)
        output(
            "ttl-run",
            *case.arguments,
            "--device",
            "--inputs",
            tmp_path / "in.npz",
            "-o",
            tmp_path / "out.npz",
        )
        with np.load(tmp_path / "out.npz") as saved:
            return dict(saved)

    case.check(run)
