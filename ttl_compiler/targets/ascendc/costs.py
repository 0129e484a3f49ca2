"""The prices of the cycle model, read from the model's own table."""

import re

from ttl_compiler.host import MODELS

_TEXT = (MODELS / "ascendc/src/costs.h").read_text()
COSTS = {name: float(number) for name, number in re.findall(r"\bk(\w+) = ([\d.e]+)", _TEXT)}
"""Each `kName` of costs.h, by `Name`."""
