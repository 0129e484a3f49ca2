"""tt-lang's compiler options. They tune passes that we do not have, so each is ignored with a remark."""

import os
import re

from ttl_compiler.diagnostics import CompileError
from ttl_compiler.frontends.python.building import Site

_SWITCHES = """
    maximize-dst fpu-binary-ops block-matmul subblock-sync combine-pack-tiles reduce-full-fp32
    matmul-full-fp32 strict-f32-acc compiler-dfbs
"""
_KNOWN = re.compile(rf"--(no-)?ttl-({'|'.join(_SWITCHES.split())})|--ttl-l1-budget[ =]\d+")


def ignored_options(site: Site, *given: str | None) -> list[str]:
    """The remarks. Raises CompileError for an option that tt-lang does not have either."""
    text = " ".join(filter(None, (*given, os.environ.get("TTLANG_COMPILER_OPTIONS"))))
    options = dict.fromkeys(re.findall(r"\S+(?: \d+)?", " ".join(text.split())))
    for option in options:
        if not _KNOWN.fullmatch(option):
            raise CompileError(site.message("error", f"tt-lang has no option '{option}'"))
    return [
        f"{option} is ignored: the compiler makes that choice by its rules for accuracy and room"
        for option in options
    ]
