from collections import Counter
from dataclasses import dataclass
from itertools import count

from xdsl.dialects import arith
from xdsl.dialects.builtin import IntegerAttr, ModuleOp, i64
from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import Rewriter

from ttl_compiler.diagnostics import CompileError, NoRoomError, note, plural
from ttl_compiler.ir.builder import Builder
from ttl_compiler.ir.threads import compute_thread
from ttl_compiler.passes.base import Pass
from ttl_compiler.passes.needs import THREADS
from ttl_compiler.targets.ttmetal import dialect as ttkernel
from ttl_compiler.targets.ttmetal.chips import TensixChip, tensix_chip
from ttl_compiler.targets.ttmetal.dialect import BufferOp, CallOp, is_call
from ttl_compiler.targets.ttmetal.placement import beside_tensors
from ttl_compiler.targets.ttmetal.planning.needs import LOWERED
from ttl_compiler.targets.ttmetal.planning.sharing import Group, SharedBuffer, intermediates, plans


@dataclass(frozen=True)
class ShareBuffers(Pass):
    """Finds room for the compiler's intermediates, within the chip's buffer count and memory.

    Values whose lives do not overlap share a buffer, if they have one size. If that is not enough, smaller
    ones move into larger buffers, and push and pop the whole of it. If that is not enough either, values
    that are live together lie one after another in one buffer, and are popped together. A buffer keeps a
    room of its own, whatever its `scratch` says, unless only the compute thread has it and it is empty
    outside the stretch of its calls. One whose index the chip lacks gets a free index.

    %a = ttkernel.buffer "exp_buf" {index = 7, scratch = 4}
    %b = ttkernel.buffer "sum_buf" {index = 8, scratch = 4}   =>   ttkernel.buffer "scratch_buf" {index = 2}
    """

    name = "ttkernel-share-buffers"
    needs = THREADS, LOWERED

    def run(self, module: ModuleOp) -> None:
        launch = ttkernel.launch_of(module)
        chip = beside_tensors(tensix_chip(launch.chip), launch.tensors, launch.grid)
        buffers = [o for thread in module.ops for o in thread.walk() if isinstance(o, BufferOp)]
        thread = compute_thread(module)
        uses = Counter(buffer.index for buffer in buffers)
        movable = [t for t in (intermediates(thread) if thread else ()) if uses[t.buffer.index] == 1]
        fixed = set(buffers).difference(member.buffer for member in movable)
        declared = {buffer.index.value.data: buffer for buffer in buffers if buffer in fixed}
        taken = sum(buffer.bytes for buffer in declared.values())
        tried: list[list[SharedBuffer]] = []
        for homes in plans(movable):
            size = taken + sum(home.bytes for home in homes)
            if len(declared) + len(homes) <= chip.buffer_count and size <= chip.buffer_bytes:
                free = (index for index in count() if index not in declared)
                numbers = {index: next(free) for index in sorted(declared) if index >= chip.buffer_count}
                for buffer in fixed:
                    index = buffer.index.value.data
                    buffer.index, buffer.scratch = IntegerAttr(numbers.get(index, index), i64), None
                for home in homes:
                    _move_in(home, next(free))
                return
            tried.append(homes)
        raise _refusal(chip, list(declared.values()), tried)


def _move_in(home: SharedBuffer, index: int) -> None:
    buffers = [member.buffer for group in home.groups for member in group.members]
    labels = {old.label.data for old in buffers}
    name = labels.pop() if len(labels) == 1 else "scratch_buf"
    dtype, direct = buffers[0].format
    shared = BufferOp(name, index, home.block * home.depth, dtype, direct=direct)
    buffer = Builder.before(buffers[0]).value(shared, name)
    for group in home.groups:
        if len(group.members) > 1 or group.block < home.block:
            _recount(group, home.block)
    for old in buffers:
        old.cb.replace_all_uses_with(buffer)
        Rewriter.erase_op(old)


def _recount(group: Group, whole: int) -> None:
    """The values of `group` fill one block of `whole` tiles, and the last one takes the padding."""
    offset = 0
    for member in group.members:
        end = whole if member is group.members[-1] else offset + member.block
        for call in member.calls:
            if is_call(call, "cb_reserve_back", "cb_push_back"):
                _set_count(call, end - offset)
            elif is_call(call, "cb_wait_front"):
                _set_count(call, end)
            elif not is_call(call, "cb_pop_front"):
                _shift_reads(call, member.buffer.cb, offset)
            elif member.end == group.end:
                _set_count(call, whole)
            else:
                Rewriter.erase_op(call)
        offset = end


def _set_count(call: Operation, tiles: int) -> None:
    call.operands[1] = Builder.before(call).integer(tiles)


def _shift_reads(call: CallOp, buffer: SSAValue, offset: int) -> None:
    if offset and (call.function.unit == "fpu" or is_call(call, "unary_bcast")):
        builder, buffers = Builder.before(call), call.buffers
        for index in (len(buffers) + i for i, read in enumerate(buffers) if read is buffer):
            call.operands[index] = builder.value(arith.AddiOp(call.operands[index], builder.integer(offset)))


def _refusal(chip: TensixChip, declared: list[BufferOp], tried: list[list[SharedBuffer]]) -> CompileError:
    room = chip.buffer_count - len(declared)
    homes = min(tried, key=lambda homes: (max(len(homes) - room, 0), sum(home.bytes for home in homes)))
    taken, added = sum(buffer.bytes for buffer in declared), sum(home.bytes for home in homes)
    largest = [
        (home.groups[0].members[0].buffer, home.bytes) for home in sorted(homes, key=lambda h: -h.bytes)
    ]
    notes = [note(buffer, f"this intermediate takes {size} bytes") for buffer, size in largest[:4]]
    if len(homes) > room:
        need = plural(len(declared), "buffer")
        need += f" and {len(homes)} more for intermediates ({added} bytes)" if homes else " at once"
        limit = str(chip.buffer_count)
    else:
        need = f"{taken} bytes for its buffers and {added} more for intermediates"
        limit = f"{chip.buffer_bytes} bytes: use smaller blocks"
    return NoRoomError.at(
        largest[0][0] if largest else declared[-1],
        f"the kernel needs {need}, but {chip.name} has {limit}",
        *notes,
    )
