"""Private. The failure paths of run-time checks, alike on both targets."""

from xdsl.dialects.builtin import StringAttr
from xdsl.ir import Dialect, Region
from xdsl.irdl import IRDLOperation, irdl_op_definition, opt_attr_def, prop_def, region_def, traits_def
from xdsl.traits import IsolatedFromAbove, NoTerminator

UNLIKELY = "fault.unlikely"
"""A unit attribute of an `scf.if` whose condition is true only on a failure."""


@irdl_op_definition
class TrapOp(IRDLOperation):
    """Stops the core.

    fault.trap "slice out of bounds: line 12"
    """

    name = "fault.trap"
    reason = prop_def(StringAttr)
    kind = opt_attr_def(StringAttr)
    """What its helper is named after."""
    assembly_format = "$reason attr-dict"

    def __init__(self, kind: str, reason: str) -> None:
        super().__init__(properties={"reason": StringAttr(reason)}, attributes={"kind": StringAttr(kind)})


@irdl_op_definition
class HelperOp(IRDLOperation):
    """A function of the module that only a failure reaches.

    fault.helper "slice_out_of_bounds_1" { fault.trap "slice out of bounds: line 12" }
    """

    name = "fault.helper"
    label = prop_def(StringAttr)
    body = region_def("single_block")
    traits = traits_def(NoTerminator(), IsolatedFromAbove())
    assembly_format = "$label attr-dict-with-keyword $body"

    def __init__(self, label: str, body: Region) -> None:
        super().__init__(properties={"label": StringAttr(label)}, regions=[body])


@irdl_op_definition
class CallOp(IRDLOperation):
    """Calls a helper.

    fault.call "slice_out_of_bounds_1"
    """

    name = "fault.call"
    label = prop_def(StringAttr)
    assembly_format = "$label attr-dict"

    def __init__(self, label: str) -> None:
        super().__init__(properties={"label": StringAttr(label)})


DIALECT = Dialect("fault", [TrapOp, HelperOp, CallOp])
