import re
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects import scf
from xdsl.dialects.builtin import ModuleOp, UnitAttr
from xdsl.ir import Block, Region
from xdsl.passes import ModulePass
from xdsl.rewriter import Rewriter

from ttl_compiler.dialects import fault
from ttl_compiler.ir.builder import Builder


@dataclass(frozen=True)
class OutlineFailures(ModulePass):
    """Move each failure path into a cold helper, behind a branch that is predicted false.

    Failures with one reason share a helper. A trap that is not in the first arm of a branch stays.

        scf.if %outside {                   fault.helper "slice_1" { fault.trap "slice: line 9" }
          fault.trap "slice: line 9"    =>  scf.if %outside {
        }                                     fault.call "slice_1"
                                            } {fault.unlikely}
    """

    name = "fault-outline"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        earlier = sum(isinstance(child, fault.HelperOp) for child in op.ops)
        helpers: dict[str, str] = {}
        for trap in [inner for inner in op.walk() if isinstance(inner, fault.TrapOp)]:
            branch = trap.parent_op()
            if not isinstance(branch, scf.IfOp) or trap.parent_region() is not branch.true_region:
                continue
            reason = trap.reason.data
            if reason not in helpers:
                words = re.findall(r"[a-z]+", reason.partition(":")[0]) or ["failure"]
                helpers[reason] = "_".join([*words, str(earlier + len(helpers) + 1)])
                helper = fault.HelperOp(helpers[reason], Region(Block([trap.clone()])))
                Builder.at_end(op.body.block, trap).add(helper)
            Builder.before(trap).add(fault.CallOp(helpers[reason]))
            Rewriter.erase_op(trap)
            branch.attributes[fault.UNLIKELY] = UnitAttr()
