"""Ascend C's tensor types."""

from xdsl.dialects.builtin import IntegerType, Signedness
from xdsl.ir import Attribute, ParametrizedAttribute, TypeAttribute
from xdsl.irdl import irdl_attr_definition

from ttl_compiler.dialects import ttl
from ttl_compiler.formats import FORMATS, DType

ELEMENTS: dict[DType, Attribute] = {
    name: ttl.FLOAT_TYPES.get(name)
    or IntegerType(8 * row.bytes, Signedness.SIGNED if name == "i32" else Signedness.UNSIGNED)
    for name, row in FORMATS.items()
    if row.ascend
}
DATA_BLOCK_BYTES = 32
"""UB is addressed in data blocks of this size."""
REPEAT_BYTES = 256
"""What the vector unit takes at once."""


class TensorType(ParametrizedAttribute, TypeAttribute):
    element: Attribute

    @property
    def dtype(self) -> DType:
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
