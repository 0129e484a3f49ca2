"""The prices of the cycle model, read from the model's own tables."""

import re

from ttl_compiler.host import MODELS

_MODEL = MODELS / "ttmetal"
COSTS = {name: int(n) for name, n in re.findall(r"\bk(\w+) = (\d+)", (_MODEL / "src/costs.h").read_text())}
"""Each `kName` of costs.h, by `Name`."""
SIMPLE_SFPU_CALLS = {
    f"{name}_tile"
    for name in re.findall(
        r"\((\w+), (?:SIMPLE|CYCLES\(kSimple)", (_MODEL / "include/tensix/unary_ops.inc").read_text()
    )
}
