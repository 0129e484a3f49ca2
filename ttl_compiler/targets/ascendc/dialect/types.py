"""Ascend C's tensor types."""

from typing import Literal, TypeAlias

from xdsl.dialects.builtin import IntegerType, Signedness, bf16, f16, f32
from xdsl.ir import Attribute, ParametrizedAttribute, TypeAttribute
from xdsl.irdl import irdl_attr_definition

Element: TypeAlias = Literal["bf16", "f16", "f32", "ui8", "ui32"]

ELEMENTS: dict[Element, Attribute] = {
    "bf16": bf16,
    "f16": f16,
    "f32": f32,
    "ui8": IntegerType(8, Signedness.UNSIGNED),
    "ui32": IntegerType(32, Signedness.UNSIGNED),
}
BYTES: dict[Element, int] = {"bf16": 2, "f16": 2, "f32": 4, "ui8": 1, "ui32": 4}
BLOCK_BYTES = 32
"""UB is addressed in blocks of this size."""
REPEAT_BYTES = 256
"""What the vector unit takes at once."""


class TensorType(ParametrizedAttribute, TypeAttribute):
    element: Attribute

    @property
    def dtype(self) -> Element:
        return next(name for name, element in ELEMENTS.items() if element == self.element)


@irdl_attr_definition
class GlobalType(TensorType):
    """`!ascendc.global<f16>`: a `GlobalTensor`, in device memory."""

    name = "ascendc.global"
    element: Attribute


@irdl_attr_definition
class LocalType(TensorType):
    """`!ascendc.local<f16>`: a `LocalTensor`, in UB."""

    name = "ascendc.local"
    element: Attribute


@irdl_attr_definition
class SlotType(TensorType):
    """`!ascendc.slot<f16>`: a `LocalTensor` that knows which slot of its pool it is."""

    name = "ascendc.slot"
    element: Attribute
