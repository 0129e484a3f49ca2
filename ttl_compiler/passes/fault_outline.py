from dataclasses import dataclass

from xdsl.dialects import scf
from xdsl.dialects.builtin import ModuleOp, UnitAttr
from xdsl.ir import Block, Region
from xdsl.rewriter import Rewriter

from ttl_compiler.dialects import fault
from ttl_compiler.ir.builder import Builder
from ttl_compiler.passes.base import Pass


@dataclass(frozen=True)
class OutlineFailures(Pass):
    """Move each failure path into a cold helper, behind a branch that is predicted false.

    Failures with one reason share a helper. A trap that is not in the first arm of a branch stays.

        scf.if %outside {                   fault.helper "slice_1" { fault.trap "slice: line 9" }
          fault.trap "slice: line 9"    =>  scf.if %outside {
        }                                     fault.call "slice_1"
                                            } {fault.unlikely}
    """

    name = "fault-outline"

    def run(self, module: ModuleOp) -> None:
        earlier = sum(isinstance(child, fault.HelperOp) for child in module.ops)
        helpers: dict[str, str] = {}
        for trap in [inner for inner in module.walk() if isinstance(inner, fault.TrapOp)]:
            branch = trap.parent_op()
            if not isinstance(branch, scf.IfOp) or trap.parent_region() is not branch.true_region:
                continue
            reason = trap.reason.data
            if reason not in helpers:
                kind = trap.kind.data if trap.kind else "failure"
                helpers[reason] = f"{kind}_{earlier + len(helpers) + 1}"
                helper = fault.HelperOp(helpers[reason], Region(Block([trap.clone()])))
                Builder.at_end(module.body.block, trap).add(helper)
            Builder.before(trap).add(fault.CallOp(helpers[reason]))
            Rewriter.erase_op(trap)
            branch.attributes[fault.UNLIKELY] = UnitAttr()
