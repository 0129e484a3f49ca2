"""The calls of the vector unit, one row each, as arch 2201 has them."""

from typing import NamedTuple

from xdsl.dialects.builtin import AnyFloat, IndexType, StringAttr
from xdsl.irdl import (
    IRDLOperation,
    ParsePropInAttrDict,
    irdl_op_definition,
    opt_prop_def,
    prop_def,
    var_operand_def,
)
from xdsl.utils.exceptions import VerifyException

from ttl_compiler.targets.ascendc.dialect.types import LocalType, SlotType


class Function(NamedTuple):
    parameters: str
    """A letter each: `d` destination, `s` source, `t` temporary, `x` scalar, `v` source or scalar,
    `n` integer, and `m` for the place of the mode, which is no operand."""
    in_place: bool = False
    """Whether the destination may be exactly one of the sources."""
    temporaries: int = 0
    """How many times the size of its `float` operand a library function wants as its temporary."""


BINARY_CALLS = "Add", "Sub", "Mul", "Div", "Max", "Min"
FUNCTIONS = {
    **dict.fromkeys(BINARY_CALLS, Function("dssn", True)),
    # The form that takes a mask, repeats, the block stride of each source, and each tensor's repeat stride.
    **{f"{name}.repeats": Function("dssnnnnnnn") for name in BINARY_CALLS},
    **dict.fromkeys(("Adds", "Muls", "Maxs", "Mins"), Function("dsxn", True)),
    **dict.fromkeys(("Exp", "Ln", "Sqrt", "Abs", "Relu"), Function("dsn", True)),
    "Duplicate": Function("dxn"),
    "DataCopy": Function("dsn"),
    "Cast": Function("dsmn", True),
    "Compare": Function("dssmn"),
    "CompareScalar": Function("dsxmn"),
    "Select": Function("dssvmn", True),
    "Gather": Function("dssnn"),
    "WholeReduceSum": Function("dsnnnnn"),
    "WholeReduceMax": Function("dsnnnnnm"),
    # The integers are the rows and columns of the destination, then of the source.
    "Broadcast": Function("dsnnnnt"),
    # Not the vendor's: a kernel that calls it defines it. It gives the rest, and the quarter turns.
    "ReduceAngle": Function("ddstn", temporaries=6),
    "Silu": Function("dsn"),
    **{
        name: Function("dstn", temporaries=factor)
        for name, factor in {
            "Tanh": 1,
            "Sigmoid": 1,
            "Erf": 3,
            "Sign": 3,
            "Sin": 3,
            "Cos": 3,
            "Tan": 4,
            "Asin": 2,
            "Acos": 2,
            "Atan": 5,
        }.items()
    },
}

_TENSOR = (LocalType, SlotType)
_KINDS = {
    **dict.fromkeys("dst", _TENSOR),
    "x": AnyFloat | IndexType,
    "v": (*_TENSOR, AnyFloat),
    "n": IndexType,
}


@irdl_op_definition
class VectorOp(IRDLOperation):
    """One of `FUNCTIONS`. A scalar is converted to the destination's type.

    ascendc.vector "Cast"(%dst, %src, %count) {mode = "RoundMode::CAST_RINT"} : ...
    """

    name = "ascendc.vector"
    function = prop_def(StringAttr)
    mode = opt_prop_def(StringAttr)
    arguments = var_operand_def()
    irdl_options = (ParsePropInAttrDict(),)
    assembly_format = "$function `(` $arguments `)` attr-dict `:` type($arguments)"

    @property
    def roles(self) -> str:
        """The letter of each operand."""
        return FUNCTIONS[self.function.data].parameters.replace("m", "")

    def verify_(self) -> None:
        name = self.function.data
        if name not in FUNCTIONS:
            raise VerifyException(f"the vector unit has no function {name}")
        if len(self.arguments) != len(self.roles):
            raise VerifyException(f"{name} takes {len(self.roles)} operands, not {len(self.arguments)}")
        if ("m" in FUNCTIONS[name].parameters) != (self.mode is not None):
            raise VerifyException(f"{name} takes {'no' if self.mode else 'a'} mode")
        for number, (role, argument) in enumerate(zip(self.roles, self.arguments, strict=True)):
            if not isinstance(argument.type, _KINDS[role]):
                raise VerifyException(f"operand {number} of {name} cannot be {argument.type}")
