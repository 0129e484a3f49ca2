from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp

from ttl_compiler.passes.base import Pass
from ttl_compiler.passes.needs import THREADS
from ttl_compiler.passes.ttl_coalesce_dfb_acquires import CoalesceAcquires
from ttl_compiler.passes.ttl_insert_cb_sync import InsertSync


@dataclass(frozen=True)
class AutoSync(Pass):
    """Run `ttl-insert-cb-sync` and then `ttl-coalesce-dfb-acquires`, under tt-lang's name for the pair."""

    name = "ttl-auto-sync"
    needs = (THREADS,)

    def run(self, module: ModuleOp) -> None:
        InsertSync().run(module)
        CoalesceAcquires().run(module)
