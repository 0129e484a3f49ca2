"""Text to IR, and back."""

import re
from collections.abc import Callable
from functools import partial
from io import StringIO

from xdsl.context import Context
from xdsl.dialects import get_all_dialects
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Dialect, Operation

from ttl_compiler import registry
from ttl_compiler._xdsl.parser import LocatingParser
from ttl_compiler._xdsl.printer import ExactPrinter
from ttl_compiler.diagnostics import InputError, whole_file
from ttl_compiler.dialects import ttl
from ttl_compiler.ir.verify import verify

_COLOUR = re.compile(r"\x1b\[[\d;]*[mK]")
_PYTHON = re.compile(r"^(import \w|from [\w.]+ import |@ttl\.|def \w+\()", re.MULTILINE)


def make_context() -> Context:
    """A context that loads each dialect, ours or xDSL's, when it is first met."""

    def without_thread(load: Callable[[], Dialect]) -> Dialect:
        whole = load()
        return Dialect(
            whole.name, list(whole.operations), [a for a in whole.attributes if a is not ttl.ThreadAttr]
        )

    context = Context()
    # Every input has this attribute, and should not pay for the import of the whole of `ttkernel`.
    context.load_attr_or_type(ttl.ThreadAttr)
    own = {name: partial(without_thread, load) for name, load in registry.dialects().items()}
    for name, factory in (get_all_dialects() | own).items():
        context.register_dialect(name, factory)
    return context


def parse(text: str, name: str, context: Context) -> ModuleOp:
    """The verified module in `text`. Raises InputError or CompileError."""
    module = LocatingParser(context, clean(text, name), name).parse_file()
    verify(module)
    return module


def clean(text: str, name: str) -> str:
    """`text` with plain line ends, and no byte-order mark or terminal colours. Refuses a Python kernel."""
    text = _COLOUR.sub("", text).lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    if (name.endswith(".py") or "func.func" not in text) and _PYTHON.search(text):
        raise InputError.at(
            whole_file(name),
            "this is Python, not MLIR text: give it to a command as a file whose name ends in .py",
        )
    return text


def to_text(op: Operation, *, generic: bool = False, locations: bool = False) -> str:
    """The text of `op`, ending in a newline."""
    stream = StringIO()
    printer = ExactPrinter(stream, print_generic_format=generic, print_debuginfo=locations)
    printer.types = {}
    printer.print_op(op)
    return stream.getvalue() + "\n"
