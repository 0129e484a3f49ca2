from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import count

from xdsl.dialects import scf
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.rewriter import Rewriter

from ttl_compiler.analysis.program import Program, unproven
from ttl_compiler.analysis.protocol import is_deadlock_free
from ttl_compiler.analysis.protocol.events import UnprovenError
from ttl_compiler.diagnostics import plural, remark
from ttl_compiler.dialects import ttl
from ttl_compiler.dialects.ttl.pipes import Pipe
from ttl_compiler.ir.cores import is_among, whole_grid
from ttl_compiler.ir.folding import FoldingBuilder
from ttl_compiler.ir.names import tensor_name
from ttl_compiler.passes.base import Pass
from ttl_compiler.passes.needs import THREADS
from ttl_compiler.targets.ttmetal.limits import chip_for
from ttl_compiler.targets.ttmetal.shared_reads import (
    SharedRead,
    first_wait,
    plan_shared_reads,
    wait_of,
)


@dataclass(frozen=True)
class ShareReads(Pass):
    """Lets one core read, and multicast, the blocks that its neighbours read in the same order.

    %t = ttl.copy a[%y, %k], %b         %r = scf.if destination { ttl.copy %pipe, %b }
    ttl.wait %t                   =>    scf.if not destination { ttl.copy a[%y, %k], %b; ttl.wait }
                                        scf.if source { ttl.copy %b, %pipe; ttl.wait }
                                        ttl.wait %r

    Only for tensors in DRAM that nothing writes, where the cycle model's constants promise a gain of a tenth,
    and where the result is proved to finish. Cores that do other work go on reading for themselves.
    """

    name = "ttl-share-reads"
    needs = (THREADS.or_skip,)

    chip: str | None = None

    def run(self, module: ModuleOp) -> None:
        program = Program.of(module)
        if program.flat or unproven(module):
            return
        with suppress(UnprovenError):
            if not (reads := plan_shared_reads(program, chip_for(module, self.chip))):
                return
            trial = module.clone()
            _rewrite(program, reads, dict(zip(module.walk(), trial.walk(), strict=True)))
            if is_deadlock_free(Program.of(trial)):
                for read in reads:
                    others = sum(len(group.others.cores) for group in read.groups)
                    remark(
                        read.copies[0],
                        f"cores read the same blocks of {tensor_name(module, read.tensor)}: "
                        f"these are now read by {plural(len(read.groups), 'core')}, "
                        f"and multicast to {others} more",
                    )
                _rewrite(program, reads, {op: op for op in module.walk()})


def _rewrite(program: Program, reads: Sequence[SharedRead], image: Mapping[Operation, Operation]) -> None:
    """`image` gives each op's counterpart in the module to change."""
    nets = count(1 + max((pipe.net for pipe in program.pipes), default=-1))
    steps: list[tuple[Operation, Operation, Operation, list[Pipe], str]] = []
    for read, net in zip(reads, nets, strict=False):
        pipes = [Pipe(*group, net) for group in read.groups]
        name = f"shared_{tensor_name(program.module, read.tensor).removeprefix('tensor ')}"
        for copy in read.copies:
            wait = wait_of(copy)
            assert wait is not None
            steps.append((image[copy], image[wait], image[first_wait(wait)], pipes, name))
    # Sends on one pipe must keep the order of its posts, and come before any wait for a block.
    order = {op: number for number, op in enumerate(image.values())}
    for copy, wait, barrier, pipes, name in sorted(steps, key=lambda step: order[step[0]]):
        wait.operands[0] = _post(FoldingBuilder.before(copy), copy.operands[1], pipes, name, program.grid)
        _send(FoldingBuilder.before(barrier, copy), copy, pipes, name, program.grid)
        Rewriter.erase_op(copy)


def _post(
    build: FoldingBuilder, block: SSAValue, pipes: Sequence[Pipe], name: str, grid: tuple[int, int]
) -> SSAValue:
    receipt = build.value(ttl.NoReceiveOp())
    for pipe in pipes:
        condition, posted = is_among(build, pipe.to.cores, grid), Block()
        with build.within(posted):
            post = build.value(ttl.CopyOp(build.value(ttl.CreatePipeOp(pipe, name)), block))
            build.add(scf.YieldOp(post))
        otherwise = Region(Block([scf.YieldOp(receipt)]))
        receipt = build.value(scf.IfOp(condition, [post.type], Region(posted), otherwise), "receipt")
    return receipt


def _send(
    build: FoldingBuilder, copy: Operation, pipes: Sequence[Pipe], name: str, grid: tuple[int, int]
) -> None:
    part, block = copy.operands
    readers = set(whole_grid(grid).cores).difference(*(pipe.to.cores for pipe in pipes))
    with build.branch(is_among(build, readers, grid)):
        build.add(ttl.TransferWaitOp(build.value(ttl.CopyOp(part, block))))
        for pipe in pipes:
            with build.branch(is_among(build, [pipe.source], grid)):
                sent = ttl.CopyOp(block, build.value(ttl.CreatePipeOp(pipe, name)))
                build.add(ttl.TransferWaitOp(build.value(sent)))
