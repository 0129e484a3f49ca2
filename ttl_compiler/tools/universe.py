"""What stock `xdsl-opt` finds through the `xdsl.universe` entry point. Every xDSL tool imports this."""

import importlib
import pkgutil
from functools import partial

from xdsl.dialects import get_all_dialects
from xdsl.ir import Dialect
from xdsl.universe import Universe

from ttl_compiler import dialects
from ttl_compiler.passes import load_pass, pass_names

# Not those that extend a dialect of xDSL's: a second dialect of one name would stop every xDSL tool.
_DIALECTS = {module.name for module in pkgutil.iter_modules(dialects.__path__)} - {
    *get_all_dialects(),
    "locations",
}


def _dialect(name: str) -> Dialect:
    from ttl_compiler.dialects.ttl import ThreadAttr

    whole: Dialect = importlib.import_module(f"ttl_compiler.dialects.{name}").DIALECT
    # Our own context registers this attribute apart from its dialect.
    added = [ThreadAttr] if name == "ttkernel" else []
    return Dialect(name, list(whole.operations), [*whole.attributes, *added])


UNIVERSE = Universe(
    all_dialects={name: partial(_dialect, name) for name in sorted(_DIALECTS)},
    all_passes={name: partial(load_pass, name) for name in pass_names()},
)
