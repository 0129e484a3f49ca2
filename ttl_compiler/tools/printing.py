"""IR to text."""

from io import StringIO

from xdsl.dialects.builtin import FusedLoc, TensorType
from xdsl.ir import Attribute, Operation
from xdsl.printer import Printer

from ttl_compiler.dialects.locations import as_written


class _Printer(Printer):
    """Prints locations as they were given, and works out the text of a tensor type once."""

    types: dict[int, tuple[Attribute, str]]

    def print_attribute(self, attribute: Attribute) -> None:
        if isinstance(attribute, FusedLoc):
            super().print_attribute(as_written(attribute))
        elif type(attribute) is TensorType:
            if id(attribute) not in self.types:
                self.types[id(attribute)] = attribute, str(attribute)
            self.print_string(self.types[id(attribute)][1])
        else:
            super().print_attribute(attribute)


def to_text(op: Operation, *, generic: bool = False, locations: bool = False) -> str:
    """The text of `op`, ending in a newline."""
    stream = StringIO()
    printer = _Printer(stream, print_generic_format=generic, print_debuginfo=locations)
    printer.types = {}
    printer.print_op(op)
    return stream.getvalue() + "\n"
