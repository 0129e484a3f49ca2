"""What every target's launch.py shares."""

import json
from importlib import resources
from string import Template

from ttl_compiler.formats import FORMATS, STORED_AS
from ttl_compiler.limits import MAX_I64


def launcher_text(package: str, **fields: str) -> str:
    """The launch.py.inc of `package`, with the shared part at `$shared`."""
    shared = Template(resources.files("ttl_compiler.targets").joinpath("launching.py.inc").read_text())
    tables = {"arrays": {name: row.array for name, row in FORMATS.items()}, "stored_as": STORED_AS}
    filled = shared.substitute({name: json.dumps(table) for name, table in tables.items()}, most=MAX_I64)
    own = Template(resources.files(package).joinpath("launch.py.inc").read_text())
    return own.substitute(fields, shared=filled.rstrip())
