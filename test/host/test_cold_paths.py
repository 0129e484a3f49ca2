"""Where the optimised host models keep their error code."""

import re
import shutil
import subprocess
import sys
from functools import cache

import pytest

from ttl_compiler.host import build
from ttl_compiler.host.cache import Lease

pytestmark = [
    pytest.mark.skipif(
        sys.platform == "darwin" or not shutil.which("objdump"), reason="needs ELF and binutils"
    ),
    pytest.mark.parametrize("model", ["ttmetal", "ascendc"]),
]

ON_EVERY_RUN = {
    "main",
    "run_model",
    "run_cores",
    "work",
    "end_task",
    "flush",
    "finish",
    "collect",
    "~Collector",
}
PER_TILE = {
    "ttmetal": {"wait_front", "push_back", "start_read", "read_barrier", "load", "binary", "sfpu", "pack"},
    "ascendc": {
        "alloc_tensor",
        "enqueue",
        "dequeue",
        "copy",
        "copy_padded",
        "unary",
        "binary",
        "cast",
        "~TPipe",
    },
}


def name_of(symbol):
    """`ttl::(anonymous namespace)::Call::refuse<int>(int) const` is `refuse`."""
    symbol = re.sub(r"\(anonymous namespace\)|\[abi:\w+\]", "", symbol)
    while (simpler := re.sub(r"<[^<>]*>", "", symbol)) != symbol:
        symbol = simpler
    return re.split("[: ]", symbol.partition("(")[0])[-1]


@cache
def functions(model):
    """The name of each of our functions, whether it starts in .text.unlikely, and whether it is exported."""
    with Lease() as lease:
        listing = subprocess.run(
            ["objdump", "-tC", *build.objects(model, lease)], capture_output=True, text=True, check=True
        )
    rows = re.findall(r"^\w+ (.).{5}F (\S+)\s+\w+ (?:\.hidden )?(.*)$", listing.stdout, re.MULTILINE)
    return [
        (name_of(symbol), section.startswith(".text.unlikely"), binding == "g")
        for binding, section, symbol in rows
        # What the compiler splits off a function is not where that function starts.
        if not re.search(r"\.cold|\.part\.", symbol) and re.search(r"ttl::|AscendC::|^main$", symbol)
    ]


def marked(model):
    text = "".join(file.read_text() for file in build.model_files(model) if file.name != "cold.h")
    return set(re.findall(r"TTL_COLD_CODE (?:\[\[.*?\]\] )?[\w:* ]*?(\w+)\(", text))


def test_every_marked_helper_is_out_of_line_and_cold(model):
    assert {"fault", "on_crash", "log_failed_rotation"} < marked(model)
    for helper in marked(model):
        assert {is_cold for name, is_cold, _ in functions(model) if name == helper} == {True}, helper


def test_no_export_teardown_or_per_tile_function_starts_cold(model):
    exports = {name for name, _, is_exported in functions(model) if is_exported} - marked(model)
    destructors = {name for name, _, _ in functions(model) if name.startswith("~")}
    assert PER_TILE[model] <= exports and destructors
    cold = {name for name, is_cold, _ in functions(model) if is_cold}
    assert not cold & (exports | destructors | ON_EVERY_RUN)
