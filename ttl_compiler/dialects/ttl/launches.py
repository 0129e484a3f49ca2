"""The ops of a tiled tensor program. They stand beside its kernels, which are modules of their own."""

from xdsl.dialects.builtin import I64, DenseArrayBase, IndexType, IntegerAttr, StringAttr, TensorType
from xdsl.irdl import (
    IRDLOperation,
    ParsePropInAttrDict,
    irdl_op_definition,
    opt_prop_def,
    prop_def,
    result_def,
    var_operand_def,
)


@irdl_op_definition
class OpenSizeOp(IRDLOperation):
    """The program's open size, from 0 to `most`. The `reason` says what a launch needs of it.

    %n = ttl.open_size {most = 2147483647 : i64}
    """

    name = "ttl.open_size"
    most = prop_def(IntegerAttr)
    reason = opt_prop_def(StringAttr)
    result = result_def(IndexType)
    irdl_options = (ParsePropInAttrDict(),)
    assembly_format = "attr-dict"


@irdl_op_definition
class TensorOp(IRDLOperation):
    """An `argument`, a `result`, a part of the `workspace`, or a `constant` with its `data` in hex.

    Each `?` is a factor times the open size plus an offset, which `open` lists.

    %x = ttl.tensor "argument" {dtype = "bf16", open = array<i64: 1, 0>} : tensor<?x100xbf16>
    """

    name = "ttl.tensor"
    role = prop_def(StringAttr)
    dtype = prop_def(StringAttr)
    open = opt_prop_def(DenseArrayBase[I64])
    data = opt_prop_def(StringAttr)
    result = result_def(TensorType)
    irdl_options = (ParsePropInAttrDict(),)
    assembly_format = "$role attr-dict `:` type($result)"


@irdl_op_definition
class LaunchOp(IRDLOperation):
    """Runs the module of that name, once the launches before it have ended. The `plan` is for people.

    ttl.launch "kernel0"(%x, %out, %n) {plan = "..."} : tensor<?x100xbf16>, tensor<?x100xbf16>, index
    """

    name = "ttl.launch"
    kernel = prop_def(StringAttr)
    plan = opt_prop_def(StringAttr)
    arguments = var_operand_def()
    irdl_options = (ParsePropInAttrDict(),)
    assembly_format = "$kernel `(` $arguments `)` attr-dict `:` type($arguments)"


LAUNCH_OPS = OpenSizeOp, TensorOp, LaunchOp
