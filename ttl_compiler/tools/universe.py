"""What stock `xdsl-opt` finds through the `xdsl.universe` entry point. Every xDSL tool imports this."""

from functools import partial

from xdsl.dialects import get_all_dialects
from xdsl.ir import Dialect
from xdsl.universe import Universe

from ttl_compiler import registry


def _dialect(name: str) -> Dialect:
    from ttl_compiler.dialects.ttl import ThreadAttr

    whole = registry.dialects()[name]()
    # Our own context registers this attribute apart from its dialect.
    added = [ThreadAttr] if ThreadAttr.name.startswith(f"{name}.") else []
    return Dialect(name, list(whole.operations), [*whole.attributes, *added])


# Not those that extend a dialect of xDSL's: a second dialect of one name would stop every xDSL tool.
_OURS = sorted(registry.dialects().keys() - get_all_dialects().keys())
UNIVERSE = Universe(all_dialects={n: partial(_dialect, n) for n in _OURS}, all_passes=dict(registry.passes()))
