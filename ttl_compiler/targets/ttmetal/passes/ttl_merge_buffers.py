from contextlib import suppress
from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp
from xdsl.rewriter import Rewriter

from ttl_compiler.analysis.protocol.events import UnprovenError
from ttl_compiler.dialects import ttl
from ttl_compiler.passes.base import Pass
from ttl_compiler.passes.needs import THREADS
from ttl_compiler.passes.rewrites.releases import explicit_lifetimes
from ttl_compiler.passes.ttl_resolve_blocks import ResolveBlocks
from ttl_compiler.targets.ttmetal.limits import chip_for
from ttl_compiler.targets.ttmetal.planning.merging import plan_merges

_SPARE_BUFFERS = 4
"""Left for private copies and intermediates."""


@dataclass(frozen=True)
class MergeBuffers(Pass):
    """Lets declared buffers take turns in one ring, where a kernel has more than `chip` has room for.

    They must have one type, one producer and one consumer. Both threads must take their blocks one at a
    time and in the same order, and the program must still finish.

    %a = ttl.bind_cb {cb_index = 2}           %a = ttl.bind_cb {cb_index = 2}
    %b = ttl.bind_cb {cb_index = 40}    =>    %b = ttl.bind_cb {cb_index = 2}
    """

    name = "ttl-merge-buffers"
    needs = (THREADS.or_skip,)
    chip: str | None = None

    def run(self, module: ModuleOp) -> None:
        most = chip_for(module, self.chip).buffer_count - _SPARE_BUFFERS
        if len({bind.index for bind in module.walk() if isinstance(bind, ttl.BindOp)}) <= most:
            return
        ResolveBlocks().run(module)
        with suppress(UnprovenError):
            moves = plan_merges(explicit_lifetimes(module)[0], most)
            for bind in [o for o in module.walk() if isinstance(o, ttl.BindOp) and o.index in moves]:
                new = ttl.BindOp(moves[bind.index], bind.cb.type)
                new.location = bind.location
                Rewriter.replace_op(bind, new)
