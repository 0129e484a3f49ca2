from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from xdsl.dialects import func, scf
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation, SSAValue

from ttl_compiler.diagnostics import error
from ttl_compiler.ir.builder import Builder
from ttl_compiler.ir.scalars import integer_constant
from ttl_compiler.ir.scf import always_runs, bodies
from ttl_compiler.ir.threads import compute_thread
from ttl_compiler.passes.base import Pass
from ttl_compiler.passes.needs import THREADS
from ttl_compiler.targets.ttmetal import dialect as ttkernel
from ttl_compiler.targets.ttmetal.dialect import BufferOp, CallOp, api, is_call
from ttl_compiler.targets.ttmetal.planning.needs import LOWERED

_Part: TypeAlias = Literal["srca", "srcb", "pack", "fpu", "sfpu"]
_State: TypeAlias = dict[_Part, Hashable]
"""What each part of the engine is set up for. A part that is absent, or None, is unknown."""
_FULL_INIT = "unary_bcast_init"


@dataclass(frozen=True)
class InsertInits(Pass):
    """Sets up the unpacker, the math unit and the packer for each call.

    One full init starts the kernel. After that come only format switches and short inits, which leave
    DST alone. The packer is switched before a reduction's init, which masks it. With `optimize` none is
    repeated, and one that a loop leaves as it was is made before it.

    scf.for {                              ttkernel.compute_kernel_hw_startup(%a, %b, %out)
      ttkernel.add_tiles(%a, %b, ..)  =>   ttkernel.add_tiles_init(%a, %b)
    }                                      scf.for { ttkernel.add_tiles(%a, %b, ..) }
    """

    name = "ttkernel-insert-inits"
    needs = THREADS.or_skip, LOWERED.or_skip
    optimize: bool = True

    def run(self, module: ModuleOp) -> None:
        thread = compute_thread(module)
        if thread and not any(is_call(call, "compute_kernel_hw_startup") for call in thread.walk()):
            _Inserter(thread, self.optimize).run()


def _sources(call: CallOp) -> list[SSAValue]:
    """The buffers that go to SrcA and SrcB. A matmul and a sum along rows swap their two."""
    if call.function.name == "binary_dest_reuse_tiles":
        return call.buffers * 2
    if call.function.name == "reduce_init":
        return call.buffers[:2]
    swaps = call.function.name == "matmul_block" or call.template == api.REDUCTIONS["sum", (1,)]
    return call.buffers[::-1] if swaps else call.buffers


def _init_name(call: CallOp) -> str:
    return call.function.init or api.BROADCAST_INITS[call.function.name, call.template]


def _dimensions(call: CallOp) -> list[SSAValue]:
    return list(call.operands[5:]) if call.function.name == "matmul_block" else []


def _needs(op: Operation) -> _State:
    """The state that `op` needs, and so leaves. An init depends on its buffers only by their formats."""
    if not isinstance(op, CallOp):
        return {}
    if is_call(op, "reduce_init", _FULL_INIT):
        # The lowering places these: the first where only its packer mask is wanted.
        source, *_, output = (BufferOp.of(buffer).format for buffer in op.buffers)
        state: _State = {"srca": source, "srcb": source, "pack": output[0], "fpu": None}
        return {**state, "sfpu": None} if is_call(op, _FULL_INIT) else state
    if op.function.unit is None:
        return {"fpu": None} if is_call(op, "reduce_uninit", "unary_bcast_uninit") else {}
    if op.function.unit == "pack":
        return {"pack": BufferOp.of(op.buffers[0]).format[0]}
    if op.function.unit == "sfpu":
        return {"sfpu": (op.function.init, op.template)}
    formats = [BufferOp.of(buffer).format for buffer in _sources(op)]
    init = _init_name(op), op.template, *formats, *map(integer_constant, _dimensions(op))
    return {**dict(zip(("srca", "srcb"), formats, strict=False)), "fpu": init}


@dataclass
class _Effect:
    """What running some ops does to the state."""

    first: dict[_Part, Operation] = field(default_factory=dict[_Part, Operation])
    """The first op that sets each part."""
    last: dict[_Part, set[Hashable]] = field(default_factory=dict[_Part, set[Hashable]])
    """What it may be left as, if it is set at all."""
    certain: set[_Part] = field(default_factory=set[_Part])
    """The parts that are set on every path."""


class _Inserter:
    def __init__(self, thread: func.FuncOp, optimize: bool) -> None:
        self._body, self._optimize = thread.body.block, optimize
        self._needs = {op: needs for op in thread.walk() if (needs := _needs(op))}
        formats = {needs.get("srca") for needs in self._needs.values()}
        self._to_from_int8 = "true" if formats & {("i32", False), ("u8", False)} else ""
        """These two formats put the FPU in its integer mode, which a plain switch leaves as it is."""
        if ("u8", False) in formats:
            # A copy adds SrcB's zeros, and ttsim adds bytes only to bytes.
            for needs in self._needs.values():
                if "srca" in needs:
                    needs.setdefault("srcb", needs["srca"])
        self._effects: dict[Block, _Effect] = {}
        self._outputs: dict[Operation, SSAValue] = {}
        """For each op, the buffer that is packed next."""
        output = None
        for op, needs in reversed(self._needs.items()):
            output = op.operands[1] if is_call(op, "pack_tile") else output
            if output is not None:
                self._outputs[op] = output
                if is_call(op, "reduce_tile"):
                    needs["pack"] = BufferOp.of(output).format[0]
            elif "srca" in needs:
                raise error(op, "nothing is packed after this call")

    def run(self) -> None:
        calls = [op for op in self._needs if isinstance(op, CallOp) and op.function.unit]
        pack = next((op for op in calls if op.function.unit == "pack"), None)
        if pack is None:
            return
        sources = next((_sources(op) for op in calls if op.function.unit == "fpu"), pack.buffers)
        buffers = sources[0], sources[-1], pack.buffers[0]
        declarations = [op for op in self._body.ops if isinstance(op, BufferOp)]
        _call(Builder.after(declarations[-1], pack), "compute_kernel_hw_startup", *buffers)
        a, b, out = (BufferOp.of(buffer).format for buffer in buffers)
        self._walk(self._body, {"srca": a, "srcb": b, "pack": out[0]})

    def _effect(self, body: Block) -> _Effect:
        if body not in self._effects:
            effect = self._effects[body] = _Effect()
            for op in body.ops:
                for part, value in self._needs.get(op, {}).items():
                    effect.first.setdefault(part, op)
                    effect.last[part] = {value}
                    effect.certain.add(part)
                for inner in (self._effect(child) for child in bodies(op)):
                    for part, first in inner.first.items():
                        effect.first.setdefault(part, first)
                        if part in inner.certain and isinstance(op, scf.ForOp) and always_runs(op):
                            effect.last[part] = set()
                            effect.certain.add(part)
                        effect.last[part] = effect.last.get(part, set()) | inner.last[part]
        return self._effects[body]

    def _walk(self, body: Block, state: _State) -> None:
        for op in list(body.ops):
            if isinstance(op, scf.ForOp):
                self._loop(op, state)
            elif isinstance(op, scf.IfOp):
                other = dict(state)
                for region, arm in zip(op.regions, (state, other), strict=True):
                    for child in region.blocks:
                        self._walk(child, arm)
                _meet(state, other)
            elif op in self._needs:
                if not self._optimize:
                    state["fpu"] = state["sfpu"] = None
                self._prepare(op, op, state)

    def _loop(self, loop: scf.ForOp, state: _State) -> None:
        effect = self._effect(loop.body.block)
        for part in ("pack", "fpu", "sfpu") if self._optimize else ("pack",):
            first = effect.first.get(part)
            if first is None or is_call(first, _FULL_INIT) or (need := self._needs[first][part]) is None:
                continue
            if effect.last[part] == {need}:
                (self._switch_packer if part == "pack" else self._prepare)(first, loop, state)
        for part, last in effect.last.items():
            if last != {state.get(part)}:
                state[part] = None
        skipped = dict(state)
        self._walk(loop.body.block, state)
        if not always_runs(loop):
            _meet(state, skipped)

    def _switch_packer(self, op: Operation, before: Operation, state: _State) -> None:
        if (wanted := self._needs[op].get("pack")) and state.get("pack") != wanted:
            _call(Builder.before(before, op), "pack_reconfig_data_format", self._outputs[op])
            state["pack"] = wanted

    def _prepare(self, op: Operation, before: Operation, state: _State) -> None:
        """Inserts what `op` needs and `state` lacks."""
        needs, builder = self._needs[op], Builder.before(before, op)
        if is_call(op, _FULL_INIT):
            # It writes the packer's registers at once, ahead of the packs that are still queued.
            _call(builder, "tensix_sync")
            state.update(needs)
        self._switch_packer(op, before, state)
        lacking = [part for part, value in needs.items() if value is not None and state.get(part) != value]
        state.update(needs)
        assert isinstance(op, CallOp)
        needs_init = "fpu" in lacking or "sfpu" in lacking
        if needs_init or is_call(op, "reduce_init"):
            sources: dict[str, SSAValue] = dict(zip(("srca", "srcb"), _sources(op) * 2, strict=False))
            switched = [part for part in sources if part in lacking]
            if switched:
                suffix = f"_{switched[0]}" if len(switched) == 1 else ""
                buffers = (sources[part] for part in switched)
                _call(builder, f"reconfig_data_format{suffix}", *buffers, template=self._to_from_int8)
        if needs_init:
            init = _init_name(op)
            output = [self._outputs[op]] if init == "reduce_init" else []
            template = next((t for t in api.FUNCTIONS[init].templates if op.template.startswith(t)), "")
            _call(builder, init, *op.buffers, *output, *_dimensions(op), template=template)


def _call(builder: Builder, name: str, *operands: SSAValue, template: str = "") -> None:
    builder.add(ttkernel.CALLS[name].of(operands, template))


def _meet(state: _State, other: _State) -> None:
    for part in state:
        if state[part] != other.get(part):
            state[part] = None
