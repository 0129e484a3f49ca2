from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from ttl_compiler.passes.ttl_coalesce_dfb_acquires import CoalesceAcquires
from ttl_compiler.passes.ttl_insert_cb_sync import InsertSync


@dataclass(frozen=True)
class AutoSync(ModulePass):
    """Run `ttl-insert-cb-sync` and then `ttl-coalesce-dfb-acquires`, under tt-lang's name for the pair."""

    name = "ttl-auto-sync"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        InsertSync().apply(ctx, op)
        CoalesceAcquires().apply(ctx, op)
