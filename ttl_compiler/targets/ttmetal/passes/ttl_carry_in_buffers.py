from dataclasses import dataclass

from xdsl.dialects import scf
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import Rewriter

from ttl_compiler.analysis.lifetimes import Lifetimes
from ttl_compiler.dialects import ttl
from ttl_compiler.formats import INTEGERS
from ttl_compiler.ir.builder import Builder
from ttl_compiler.ir.scf import always_runs, drop_results, terminator
from ttl_compiler.ir.threads import compute_thread
from ttl_compiler.passes.base import Pass
from ttl_compiler.passes.needs import ONE_NAME, THREADS
from ttl_compiler.targets.ttmetal.limits import chip_for
from ttl_compiler.targets.ttmetal.planning.ops import is_block
from ttl_compiler.targets.ttmetal.planning.precision import Precision
from ttl_compiler.targets.ttmetal.rewrites.scratch import Scratch, pop_after_last_use, store, write


@dataclass(frozen=True)
class CarryInBuffers(Pass):
    """Gives a buffer to each computed block that a loop carries or a branch yields.

    It leaves only scalars and acquired blocks in loop and branch results.

    %r = scf.for iter_args(%x = %a) {          store %a in %cb
      %y = ttl.exp %x                          scf.for {
      scf.yield %y                     =>        %x = ttl.cb_wait %cb
    }                                            store (ttl.exp %x) in %cb; ttl.cb_pop %cb
                                               }
                                               %r = ttl.cb_wait %cb

    The buffer's type is chosen as in `ttl-place-values`, so what a loop computes is carried in f32. A sum
    that the loop only adds to stays in one reserved block, and each iteration accumulates into it. With
    `optimize`, one that starts from zero needs no first store.
    """

    name = "ttl-carry-in-buffers"
    needs = THREADS.or_skip, ONE_NAME.or_run
    optimize: bool = True
    chip: str | None = None
    fast_math: bool = False

    def run(self, module: ModuleOp) -> None:
        if (thread := compute_thread(module)) is None:
            return
        owners = [
            o for o in thread.walk() if isinstance(o, scf.ForOp | scf.IfOp) and any(map(is_block, o.results))
        ]
        if not owners:
            return
        life = Lifetimes.of(thread)
        plan = [(o, [r.index for r in o.results if is_block(r) and not life.block_of(r)]) for o in owners]
        scratch = Scratch(module, thread)
        results = [owner.results[index] for owner, indices in plan for index in indices]
        scratch.choose_types(
            results, Precision(thread, fast_math=self.fast_math), chip_for(module, self.chip)
        )
        waits: list[ttl.WaitOp] = []
        for owner, indices in plan:
            after = Builder.after(owner)
            pops: list[ttl.PopOp] = []
            for index in indices:
                if isinstance(owner, scf.IfOp):
                    buffer = _join(owner, index, scratch)
                elif addition := _sum(owner, index):
                    buffer = _accumulate(owner, index, addition, scratch, self.optimize)
                    after.add(ttl.PushOp(buffer))
                else:
                    buffer = _carry(owner, index, scratch)
                    pops.append(ttl.PopOp(buffer))
                waits.append(after.add(ttl.WaitOp(buffer)))
                owner.results[index].replace_all_uses_with(waits[-1].block)
            # Each new value may read any old one, so the old ones go last.
            for pop in pops:
                Builder.before(terminator(owner.regions[0].block)).add(pop)
            drop_results([owner.results[index] for index in indices])
        scratch.restore_types()
        pop_after_last_use(thread, waits)


def _join(branch: scf.IfOp, index: int, scratch: Scratch) -> SSAValue:
    buffer = scratch.bind(branch.results[index], branch, "chosen")
    for region in branch.regions:
        end = terminator(region.block)
        write(Builder.before(end), buffer, end.operands[index])
    return buffer


def _carry(loop: scf.ForOp, index: int, scratch: Scratch) -> SSAValue:
    body = loop.body.block
    buffer = scratch.bind(loop.results[index], loop, "carried", block_count=2)
    write(Builder.before(loop), buffer, loop.iter_args[index])
    body.args[index + 1].replace_all_uses_with(Builder.at_start(body, loop).value(ttl.WaitOp(buffer)))
    write(Builder.before(terminator(body)), buffer, terminator(body).operands[index])
    return buffer


def _sum(loop: scf.ForOp, index: int) -> Operation | None:
    """The addition, where all that the loop does with this value is to add to it, as the packer can."""
    old, new = loop.body.block.args[index + 1], terminator(loop.body.block).operands[index]
    addition = old.get_user_of_unique_use()
    if addition is new.owner and isinstance(addition, ttl.BINARY["add"]) and new.has_one_use():
        return None if ttl.dtype_of(new) in INTEGERS else addition
    return None


def _accumulate(
    loop: scf.ForOp, index: int, addition: Operation, scratch: Scratch, optimize: bool
) -> SSAValue:
    buffer = scratch.bind(loop.results[index], loop, "sum")
    before, first = Builder.before(loop), loop.iter_args[index]
    total = before.value(ttl.ReserveOp(buffer))
    is_zero = isinstance(first.owner, ttl.FillOp) and first.owner.value.value.data == 0
    if not (optimize and is_zero and always_runs(loop)):
        store(before, first, total)
    old = loop.body.block.args[index + 1]
    term = next(term for term in addition.operands if term is not old)
    store(Builder.before(addition), term, total, accumulate=True)
    addition.results[0].replace_all_uses_with(term)
    Rewriter.erase_op(addition)
    return buffer
