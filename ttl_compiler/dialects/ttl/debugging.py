"""Ops that change no value: profiling marks, prints and asserts."""

from __future__ import annotations

from collections.abc import Sequence
from string import Formatter

from xdsl.dialects.builtin import (
    IndexType,
    IntegerAttr,
    IntegerType,
    StringAttr,
    TensorType,
    UnitAttr,
    f32,
    i1,
)
from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import (
    IRDLOperation,
    ParsePropInAttrDict,
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    prop_def,
    var_operand_def,
)
from xdsl.utils.exceptions import VerifyException

from ttl_compiler.dialects.ttl.types import BufferType, TileType, dtype_of, tensor_type


@irdl_op_definition
class SignpostOp(IRDLOperation):
    """Opens or closes a profiling region. It has no effect on values.

    ttl.signpost "ttl_load" {is_end}
    """

    name = "ttl.signpost"
    label = prop_def(StringAttr, prop_name="name")
    is_end = opt_prop_def(UnitAttr)
    irdl_options = (ParsePropInAttrDict(),)
    assembly_format = "$name attr-dict"

    def __init__(self, label: str, *, is_end: bool = False) -> None:
        super().__init__(properties={"name": StringAttr(label), "is_end": UnitAttr() if is_end else None})


@irdl_op_definition
class PrintOp(IRDLOperation):
    """tt-lang's `print`, of scalars, a buffer, a block, a tensor or DST. It holds no block.

    ttl.dprint "core {}"(%0) {mode = "scalar"} : (index)
    """

    name = "ttl.dprint"
    fmt = prop_def(StringAttr)
    arguments = var_operand_def()
    mode = prop_def(StringAttr)
    thread = opt_prop_def(StringAttr)
    num_pages = opt_prop_def(IntegerAttr)
    irdl_options = (ParsePropInAttrDict(),)
    assembly_format = "$fmt `(` $arguments `)` attr-dict `:` `(` type($arguments) `)`"

    def line(self) -> PrintfOp | None:
        """A new op for the line of text that this prints, if it has one."""
        texts = self.fmt.data.replace("\0", "").split("{}")
        if self.mode.data == "scalar":
            is_plain = len(texts) == len(self.arguments) + 1 and all(map(_is_printable, self.arguments.types))
            return PrintfOp("{}".join(map(escaped, texts)) + "\n", self.arguments) if is_plain else None
        shown = [described(kind) for kind in self.arguments.types if isinstance(kind, BufferType)]
        text = " ".join(filter(None, ("".join(texts).strip(), *shown)))
        return PrintfOp(escaped(text) + "\n") if text else None


def described(buffer: BufferType) -> str:
    return f"<buffer shape={buffer.shape} block_count={buffer.block_count} dtype={dtype_of(buffer)}>"


def _is_printable(kind: Attribute) -> bool:
    return kind == f32 or isinstance(kind, IndexType | IntegerType)


def escaped(text: str) -> str:
    """The format that prints `text`."""
    return text.replace("{", "{{").replace("}", "}}")


class FormattedOp(IRDLOperation):
    """Each `{}` of the format stands for an integer or an `f32`, and `{{` and `}}` for a brace."""

    fmt = prop_def(StringAttr)
    arguments = var_operand_def()
    assembly_format = "$fmt `(` $arguments `)` attr-dict `:` `(` type($arguments) `)`"

    def __init__(self, fmt: str, arguments: Sequence[SSAValue] = ()) -> None:
        super().__init__(operands=[arguments], properties={"fmt": StringAttr(fmt)})

    @property
    def texts(self) -> list[str]:
        """What stands before, between and after the arguments."""
        texts = [""]
        for text, *field in Formatter().parse(self.fmt.data):
            if any(field) or "\0" in text:
                raise VerifyException("a format may hold no NUL, and no field but {}")
            texts[-1] += text
            texts += [""] * (field[0] is not None)
        return texts

    def verify_(self) -> None:
        if (fields := len(self.texts) - 1) != len(self.arguments):
            raise VerifyException(f"the format has {fields} fields for {len(self.arguments)} arguments")
        for kind in self.arguments.types:
            if not _is_printable(kind):
                raise VerifyException(f"it prints integers and f32, not {kind}")


@irdl_op_definition
class PrintfOp(FormattedOp):
    """Prints text, with an integer or an `f32` for each `{}`. It adds no newline.

    ttl.printf "core {}\\n"(%0) : (index)
    """

    name = "ttl.printf"


@irdl_op_definition
class PrintTileOp(IRDLOperation):
    """Prints the 32 rows of the first tile of a block or a slice. This is a use of the block.

    ttl.print_tile %1 : B
    """

    name = "ttl.print_tile"
    block = operand_def(TensorType)
    assembly_format = "$block attr-dict `:` type($block)"

    def __init__(self, block: SSAValue) -> None:
        super().__init__(operands=[block])

    def verify_(self) -> None:
        if not isinstance(tensor_type(self.block).element_type, TileType):
            raise VerifyException("it needs a block of tiles")


@irdl_op_definition
class AssertOp(IRDLOperation):
    """It is an error for any core to get here with the condition false. The verifier proves that none does.

    ttl.assert %0, "list index out of range"
    """

    name = "ttl.assert"
    condition = operand_def(i1)
    message = prop_def(StringAttr)
    assembly_format = "$condition `,` $message attr-dict"

    def __init__(self, condition: SSAValue, message: str) -> None:
        super().__init__(operands=[condition], properties={"message": StringAttr(message)})
