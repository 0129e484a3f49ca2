"""Prints a lowered module as a class: its members, a constructor that lays out UB, and its functions."""

from __future__ import annotations

import math
from pathlib import Path

from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation

from ttl_compiler.analysis.ranges import Range
from ttl_compiler.diagnostics import error
from ttl_compiler.formats import FORMATS
from ttl_compiler.ir.scalars import width
from ttl_compiler.ir.threads import flat_of
from ttl_compiler.targets.ascendc import dialect as ascendc
from ttl_compiler.targets.ascendc.emitter import cube
from ttl_compiler.targets.ascendc.emitter.statements import (
    LOCAL_NAMES,
    Members,
    Statements,
    element_of,
    part_of,
    tensor_class,
)
from ttl_compiler.targets.cpp import cold
from ttl_compiler.targets.cpp.expressions import integer_type
from ttl_compiler.targets.cpp.lines import Listing
from ttl_compiler.targets.cpp.scalars import HELPERS
from ttl_compiler.targets.cpp.text import Names, identifier
from ttl_compiler.tensors import scalar_type

_QUEUES = {
    "in": "TQue<TPosition::VECIN, {}>",
    "out": "TQue<TPosition::VECOUT, {}>",
    "through": "TQueBind<TPosition::VECIN, TPosition::VECOUT, {}>",
}
_INLINE = "__aicore__ inline"
_NO_SIGNPOSTS = """\
// Regions for ttl-run's profiler, whose kernel_operator.h defines these. On a device they are nothing.
#ifndef TTL_SIGNPOST_BEGIN
#define TTL_SIGNPOST_BEGIN(name)
#define TTL_SIGNPOST_END(name)
#endif

"""
NAMESPACE = "ttl_aicore"


def own_name(module: ModuleOp) -> str:
    """Of a kernel of a tensor program, whose launcher includes them all."""
    return identifier(module.sym_name.data) if module.parent and module.sym_name else ""


class KernelClass:
    """Defines `ttl_aicore::Kernel`, which takes a `TPipe` and `parameters`. Its `Process()` runs it."""

    def __init__(self, module: ModuleOp) -> None:
        functions = [op for op in module.ops if isinstance(op, func.FuncOp)]
        if ascendc.CHIP not in module.attributes or len(functions) != 1:
            raise error(
                module, "this is not a lowered kernel: run convert-ttl-to-ascendc and ascendc-split-tasks"
            )
        self._module, self._main = module, functions[0]
        self.namespace = f"{NAMESPACE}_{name}" if (name := own_name(module)) else NAMESPACE
        self._is_flat, self.cube = flat_of(module) is not None, ascendc.cube_of(module)
        self.has_class = not self.cube or self.cube.mixed is not None
        self.type = (
            "vector" if not self.cube else f"mix_1_{self.cube.vector_cores}" if self.has_class else "cube"
        )
        self.context = {"place": "const uint32_t"} if self.cube else {}
        """With a cube, a core takes several places of the grid in turn, and gets these before its tensors."""
        self.context |= {"rings": "Rings&"} if self.cube and cube.ring_bytes(self.cube) else {}
        self._ops = [op for op in module.ops if isinstance(op, ascendc.MemberOp)]
        self._tasks = [op for op in self._ops if isinstance(op, ascendc.TaskOp)]
        self.arguments = [op for op in self._ops if isinstance(op, ascendc.ArgumentOp)]
        names = Names([*LOCAL_NAMES, *HELPERS])
        self._names = {op: names.fresh(op.symbol + _suffix(op)) for op in self._ops}
        self.parameters = [
            names.fresh(op.symbol if op.spec.shape else f"{op.symbol}_value") for op in self.arguments
        ]
        self.workspace = next((op for op in self._ops if isinstance(op, ascendc.WorkspaceOp)), None)
        self.parameters += [names.fresh(self.workspace.symbol)] if self.workspace else []
        ops = {op.symbol: op for op in self._ops if not isinstance(op, ascendc.ArgumentOp | ascendc.TaskOp)}
        self._members = Members(
            ops,
            {symbol: self._names[op] for symbol, op in ops.items()},
            {op.symbol: self._names[op] for op in self.arguments},
            "place" if self.cube else Members.core,
        )
        self._out = Statements(Block(), self._members)

    def signature(self) -> list[str]:
        kinds = ["GM_ADDR" if op.spec.shape else scalar_type(op.spec) for op in self.arguments]
        kinds += ["GM_ADDR"] if self.workspace else []
        return [f"{kind} {name}" for kind, name in zip(kinds, self.parameters, strict=True)]

    def listing(self) -> Listing:
        if self.cube:
            self._cube_function(self.cube)
        if self.has_class:
            self._class()
        return self._framed()

    def _cube_function(self, op: ascendc.CubeOp) -> None:
        tensors = self.parameters[: len(self.arguments)]
        parameters = ["Cube& cube", *map(self._declared, self.context), *self.signature()[: len(tensors)]]
        with self._out.scope(f"{_INLINE} void RunCube({', '.join(parameters)})"):
            printer = cube.CubeStatements(op, self._members, tensors)
            printer.print_ops(op.body.ops)
            self._out.include(printer)
        self._out.blank()

    def _declared(self, name: str) -> str:
        return f"{self.context[name]} {name}"

    def _class(self) -> None:
        out = self._out
        with out.scope("class Kernel"):
            out.line("public:", outdent=True)
            self._constructor()
            out.blank()
            with out.scope(f"{_INLINE} void Process()"):
                self._statements(self._main.body.block)
            out.blank()
            out.line("private:", outdent=True)
            if self._uses(ascendc.SyncOp):
                self._order()
            if self._uses(ascendc.MoveDataOp):
                self._move_data()
            for task in self._tasks:
                self._task(task)
            self._declarations()

    def _framed(self) -> Listing:
        out = self._out
        is_counted = any(isinstance(op, ascendc.QueueOp) and op.counted is not None for op in self._ops)
        support = (["counted_queue.inc"] if is_counted else []) + (
            ["pool.inc"] if self._uses(ascendc.PoolOp) else []
        )
        support += ["workspace.inc"] if self.workspace else []
        support += ["workspace_pool.inc"] if any(map(_is_workspace_pool, self._ops)) else []
        calls = {op.function.data for op in self._module.walk() if isinstance(op, ascendc.VectorOp)}
        support += ["reduce_angle.inc"] if "ReduceAngle" in calls else []
        classes = "".join(Path(__file__).with_name(name).read_text() + "\n" for name in support)
        classes += cube.support(self.cube) if self.cube else ""
        head = (
            _NO_SIGNPOSTS if self._uses(ascendc.SignpostOp) else ""
        ) + f"namespace {self.namespace} {{\n\nusing namespace AscendC;\n\n"
        stops = cold.helpers(self._module, f"__attribute__((noinline)) {_INLINE}", out.trap)
        text, origins = out.listing()
        definition = Listing(text.rstrip() + ";" * self.has_class + "\n", origins)
        return definition.between(
            f"{head}{out.helpers()}{stops}{classes}", f"\n}}  // namespace {self.namespace}\n"
        )

    def _uses(self, kind: type[Operation]) -> bool:
        return any(isinstance(op, kind) for op in self._module.walk())

    def _statements(self, body: Block, step: str = "") -> None:
        printer = Statements(body, self._members, step)
        printer.print_ops(body.ops)
        self._out.include(printer)

    def _constructor(self) -> None:
        out, names = self._out, self._names
        parameters = [
            "TPipe& pipe",
            *map(self._declared, self.context),
            *self.signature(),
            *(["const TilingData& given"] if self._is_flat else []),
        ]
        given = ["tiling(given)"] if self._is_flat else [f"{name}({name})" for name in self.context]
        with out.scope(f"{_INLINE} Kernel({', '.join(parameters)}){' : ' * bool(given)}{', '.join(given)}"):
            for op, parameter in zip(self.arguments, self.parameters, strict=False):
                if not op.spec.shape:
                    out.line(f"{names[op]} = {parameter};")
                    continue
                count = (
                    "tiling.totalLength" if self._is_flat else math.prod(size or 0 for size in op.spec.shape)
                )
                pointer = f"reinterpret_cast<__gm__ {FORMATS[op.spec.dtype].ascend}*>({parameter})"
                out.line(f"{names[op]}.SetGlobalBuffer({pointer}{f', {count}' if count else ''});")
                if op.uncached is not None:
                    out.line(f"{names[op]}.SetL2CacheHint(CacheMode::CACHE_MODE_DISABLE);")
            if own := self.workspace:
                out.line(
                    f"{names[own]}.start = {self.parameters[-1]} + GetBlockIdx() * {own.bytes.value.data};"
                )
            for op in self._ops:
                if isinstance(op, ascendc.QueueOp):
                    size = f"{op.length.value.data} * sizeof({element_of(op.tensor)})"
                    queue = f"{names[op]}.queue" if op.counted else names[op]
                    out.line(f"pipe.InitBuffer({queue}, {op.slots.value.data}, {size});", op)
                elif isinstance(op, ascendc.BufferOp):
                    out.line(f"pipe.InitBuffer({names[op]}, {op.bytes.value.data});")
                elif isinstance(op, ascendc.PoolOp):
                    buffer = self._members.names[op.buffer.data]
                    out.line(f"{names[op]}.Init({part_of(buffer, op.tensor, op.offset.value.data)});")

    def _order(self) -> None:
        out = self._out
        out.line("// Makes the second pipe of the event wait for all that the first has been given.")
        out.line("template <HardEvent Event>")
        with out.scope(f"{_INLINE} void Order()"):
            out.line("const int32_t id = GetTPipePtr()->FetchEventID(Event);")
            out.line("SetFlag<Event>(id);")
            out.line("WaitFlag<Event>(id);")
        out.blank()

    def _move_data(self) -> None:
        out = self._out
        out.line("// Starts every copy that the queues have room or data for.")
        with out.scope(f"__attribute__((noinline)) {_INLINE} void MoveData()"):
            if self._tasks:
                out.line(
                    f"while ({' || '.join(f'{_runner(self._names[task])}()' for task in self._tasks)}) {{}}"
                )
        out.blank()

    def _task(self, task: ascendc.TaskOp) -> None:
        out, step = self._out, self._names[task]
        out.line("// Goes on from where it paused until it would block. Returns whether it got anywhere.")
        with (
            out.scope(f"{_INLINE} bool {_runner(step)}()"),
            out.scope("for (bool moved = false;; moved = true)"),
            out.scope(f"switch ({step})"),
        ):
            for number, region in enumerate(task.steps):
                with out.scope(f"case {number}:"):
                    self._statements(region.block, step)
            out.line("default: return moved;")
        out.blank()

    def _declarations(self) -> None:
        for name in self.context:
            self._out.line(f"{self._declared(name)};")
        if self._is_flat:
            self._out.line("const TilingData tiling;")
        for op in self._ops:
            initial = " = 0" if isinstance(op, ascendc.TaskOp) else ""
            self._out.line(f"{_member_type(op)} {self._names[op]}{initial};")


def _runner(step: str) -> str:
    return "Run" + step.title().replace("_", "").replace("Step", "")


def _suffix(op: ascendc.MemberOp) -> str:
    if isinstance(op, ascendc.ArgumentOp):
        return "_gm" if op.spec.shape else ""
    if isinstance(op, ascendc.WorkspaceOp):
        return "_gm"
    return "_step" if isinstance(op, ascendc.TaskOp) else ""


def _is_workspace_pool(op: ascendc.MemberOp) -> bool:
    return isinstance(op, ascendc.PoolOp) and isinstance(op.tensor, ascendc.GlobalType)


def _member_type(op: ascendc.MemberOp) -> str:
    if isinstance(op, ascendc.ArgumentOp):
        return f"GlobalTensor<{FORMATS[op.spec.dtype].ascend}>" if op.spec.shape else scalar_type(op.spec)
    if isinstance(op, ascendc.QueueOp):
        queue = _QUEUES[op.route.data].format(op.depth.value.data)
        return f"Counted<{queue}, {element_of(op.tensor)}, {op.slots.value.data}>" if op.counted else queue
    if isinstance(op, ascendc.BufferOp):
        return f"TBuf<TPosition::{op.position.data}>"
    if isinstance(op, ascendc.PoolOp):
        kind = "WorkspacePool" if _is_workspace_pool(op) else "Pool"
        return f"{kind}<{element_of(op.tensor)}, {op.slots.value.data}, {op.length.value.data}>"
    if isinstance(op, ascendc.WorkspaceOp):
        return "Workspace"
    if not isinstance(op, ascendc.VariableOp):
        return "uint32_t"
    if isinstance(op.type, ascendc.TensorType):
        return tensor_class(op.type)
    if op.bounds is None:
        return "float"
    return "bool" if width(op.type) == 1 else integer_type(Range(*op.bounds.get_values()))
