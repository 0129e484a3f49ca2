from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp
from xdsl.rewriter import Rewriter

from ttl_compiler.diagnostics import remark
from ttl_compiler.dialects import ttl
from ttl_compiler.passes.base import Pass


@dataclass(frozen=True)
class DropPrints(Pass):
    """Remove each `ttl.dprint`, with a remark at the first. A print must not keep a block held.

    ttl.dprint ""(%block) {mode = "tile"} : (B)    =>
    """

    name = "ttl-drop-prints"

    def run(self, module: ModuleOp) -> None:
        prints = [inner for inner in module.walk() if isinstance(inner, ttl.PrintOp)]
        if prints:
            remark(
                prints[0],
                "prints are left out of the kernel where they show a tensor, DST or a block that is not held",
            )
        for found in prints:
            Rewriter.erase_op(found)
