from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp

from ttl_compiler.passes.base import Pass
from ttl_compiler.passes.rewrites.naming import drop_attach


@dataclass(frozen=True)
class DropAttach(Pass):
    """Remove `ttl.attach_cb`, which only gives a block a second name.

    `ttl-resolve-blocks` does so too. Done first, it lets that pass keep the verifier's analysis.

        %a = ttl.cb_wait %cb                 %a = ttl.cb_wait %cb
        %v = ttl.attach_cb %a, %cb     =>
        %y = ttl.exp %v                      %y = ttl.exp %a
    """

    name = "ttl-drop-attach"

    def run(self, module: ModuleOp) -> None:
        drop_attach(module)
