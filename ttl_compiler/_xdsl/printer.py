"""xDSL's printer, made exact."""

import math
from typing import TypeGuard

from xdsl.dialects.builtin import AnyFloat, DenseIntOrFPElementsAttr, FusedLoc, TensorType
from xdsl.ir import Attribute
from xdsl.printer import Printer
from xdsl.utils.hints import isa

from ttl_compiler import floats
from ttl_compiler.locations import as_written


class ExactPrinter(Printer):
    """Prints constants and locations as they were given, and works out a tensor type's text once."""

    types: dict[int, tuple[Attribute, str]]

    def print_attribute(self, attribute: Attribute) -> None:
        if isinstance(attribute, FusedLoc):
            super().print_attribute(as_written(attribute))
        elif type(attribute) is TensorType:
            if id(attribute) not in self.types:
                self.types[id(attribute)] = attribute, str(attribute)
            self.print_string(self.types[id(attribute)][1])
        elif _is_dense_floats(attribute) and not _is_plain(attribute):
            self.print_string(f'dense<"0x{attribute.data.data.hex().upper()}"> : {attribute.type}')
        else:
            super().print_attribute(attribute)

    def print_float(self, value: float, type: AnyFloat) -> None:
        if math.isnan(value):
            self.print_string(f"0x{floats.to_bits(value, type):x}")
        else:
            super().print_float(value, type)

    def print_resource_handle(self, dialect: str, handle: str) -> None:
        self.print_identifier_or_string_literal(handle)


def _is_dense_floats(attribute: Attribute) -> TypeGuard[DenseIntOrFPElementsAttr[AnyFloat]]:
    """`isa` with parameters would take a millisecond for every attribute."""
    return isa(attribute, DenseIntOrFPElementsAttr) and isinstance(attribute.get_element_type(), AnyFloat)


def _is_plain(dense: DenseIntOrFPElementsAttr[AnyFloat]) -> bool:
    """Whether xDSL prints it exactly. It may change a NaN, and it takes 0 and -0 for one repeated value."""
    values, data = dense.get_values(), dense.data.data
    return dense.get_element_type().pack(values) == data and (len(values) < 2 or any(values))
