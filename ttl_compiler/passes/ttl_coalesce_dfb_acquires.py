from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp

from ttl_compiler.analysis.window_choice import choose_plans
from ttl_compiler.analysis.windows import Group, Plan, find_groups
from ttl_compiler.diagnostics import remark
from ttl_compiler.ir.names import buffer_name
from ttl_compiler.passes.base import Pass
from ttl_compiler.passes.needs import THREADS
from ttl_compiler.passes.rewrites.releases import explicit_lifetimes
from ttl_compiler.passes.rewrites.windows import apply_plan


@dataclass(frozen=True)
class CoalesceAcquires(Pass):
    """Make acquires whose blocks overlap into one window, so that the blocks can be used in any order.

    Where waiting for the whole window would deadlock, the waits grow instead. A plan that moves a wait or
    a release is kept only if the program is proved to finish with it. Blocks that no plan suits are left
    as they are, for `ttl-fit-rings`; so are those whose `num_tiles` make a window already.

        %a = ttl.cb_wait %cb         %a = ttl.cb_wait %cb {num_tiles = 2}
        %b = ttl.cb_wait %cb         %b = ttl.cb_wait %cb {num_tiles = 0, tile_offset = 1}
        ttl.store %b, %o         =>  ttl.store %b, %o
        ttl.cb_pop %cb
        ttl.store %a, %p             ttl.store %a, %p
        ttl.cb_pop %cb               ttl.cb_pop %cb {num_tiles = 2}
    """

    name = "ttl-coalesce-dfb-acquires"
    needs = (THREADS,)

    def run(self, module: ModuleOp) -> None:
        program, lives = explicit_lifetimes(module)
        groups = [group for life in lives for group in find_groups(life) if not group.is_fifo]
        for group, plan in choose_plans(program, lives, groups).items():
            if plan.kind != "window":
                remark(group.ops[0], _explain(group, plan, program.buffers[group.end[0]].type.block_count))
            apply_plan(plan)


def _explain(group: Group, plan: Plan, block_count: int) -> str:
    acquires, releases = ("waits", "pops") if group.end[1] == "consumer" else ("reserves", "pushes")
    window = group.plans[0]
    if window.kind != "window":
        reason = "the blocks overlap across a loop or a branch"
    elif window.depth > block_count:
        reason = f"one window would need {window.depth} blocks, and block_count is {block_count}"
    else:
        reason = f"one window of {window.depth} blocks could deadlock"
    done = f"growing {acquires}" + (f" and early {releases}" if plan.kind == "queue" else "")
    return f"{buffer_name(group.ops[0], group.end[0])} gets {done}, because {reason}"
