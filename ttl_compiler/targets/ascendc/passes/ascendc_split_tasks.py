from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.dialects import arith, func, scf
from xdsl.dialects.builtin import DenseArrayBase, ModuleOp, StringAttr, i64
from xdsl.ir import Attribute, Block, Operation, OpResult, Region, SSAValue
from xdsl.rewriter import Rewriter
from xdsl.traits import Pure

from ttl_compiler.analysis.naming import own_name
from ttl_compiler.analysis.ranges import Range, Ranges
from ttl_compiler.ir.builder import Builder
from ttl_compiler.ir.folding import FoldingBuilder, Int, erase_unused
from ttl_compiler.ir.scalars import SCALAR_OPS, width
from ttl_compiler.ir.scf import yielded
from ttl_compiler.passes.base import Pass
from ttl_compiler.passes.needs import THREADS
from ttl_compiler.targets.ascendc import dialect as ascendc
from ttl_compiler.targets.ascendc.planning.bounds import known_range
from ttl_compiler.targets.ascendc.planning.needs import LOWERED, TASKS_LOWERED


@dataclass(frozen=True)
class SplitTasks(Pass):
    """Cut each task where it may pause, and keep in variables what one step leaves for another.

    for %i {                    step 0: i = 0; next 1
      pause "x_queue"     =>    step 1: pause "x_queue"; ...; i += 1; next (i < n ? 1 : 2)
      ...
    }

    A step that pauses starts over, so all that precedes a pause in its step is free of effects.
    """

    name = "ascendc-split-tasks"
    needs = THREADS.or_skip, TASKS_LOWERED, LOWERED.or_skip

    def run(self, module: ModuleOp) -> None:
        for function in list(module.ops):
            if isinstance(function, func.FuncOp) and ascendc.TASK in function.attributes:
                steps = _Splitter(function).split()
                if steps:
                    task = ascendc.TaskOp.create(
                        properties={"member": function.sym_name}, regions=[Region(step) for step in steps]
                    )
                    erase_unused(Builder.before(function).add(task))
                Rewriter.erase_op(function, safe_erase=False)


class _Splitter:
    def __init__(self, function: func.FuncOp) -> None:
        self.function = function
        self.ranges = Ranges(function.body.block, known_range)
        self.pausing = {
            op
            for op in function.body.walk()
            if op.regions and any(isinstance(o, ascendc.PauseOp) for o in op.walk())
        }
        self.variables: dict[SSAValue, StringAttr] = {}
        self.names: set[str] = set()
        self.steps: list[Block] = []
        self.build = FoldingBuilder.at_end(Block(), function)
        self.has_effects = False
        self.jumps: list[tuple[FoldingBuilder, SSAValue | None, list[int], list[int]]] = []
        self._begin()

    def split(self) -> list[Block]:
        """The steps, or none for a task that does nothing."""
        self._walk(self.function.body.block)
        if self.has_effects:
            self._jump([len(self.steps)])
        else:
            self.steps.pop()
        for build, condition, chosen, other in self.jumps:
            build.make(
                ascendc.NextOp,
                chosen[0] if condition is None else build.choose(condition, chosen[0], other[0]),
            )
        for step in self.steps:
            self._localise(step)
        return self.steps

    def _begin(self, *labels: list[int]) -> None:
        """Starts a step. A label is a list that comes to hold a step's number."""
        for label in labels:
            label.append(len(self.steps))
        self.steps.append(Block())
        self.build, self.has_effects = (
            FoldingBuilder.at_end(self.steps[-1], self.build.source),
            False,
        )

    def _jump(
        self, chosen: list[int], condition: SSAValue | None = None, other: list[int] | None = None
    ) -> None:
        self.jumps.append((self.build, condition, chosen, chosen if other is None else other))

    def _walk(self, body: Block) -> None:
        for op in list(body.ops)[:-1]:
            self.build.source = op
            if op in self.pausing:
                if isinstance(op, scf.ForOp):
                    self._loop(op)
                else:
                    self._branch(op)
                continue
            if isinstance(op, ascendc.PauseOp) and self.has_effects:
                self._jump([len(self.steps)])
                self._begin()
            op.detach()
            self.build.add(op)
            self.has_effects |= not (
                op.name in SCALAR_OPS or op.has_trait(Pure) or isinstance(op, ascendc.PauseOp)
            )

    def _loop(self, loop: scf.ForOp) -> None:
        counter, *carried = loop.body.block.args
        reach = self.ranges.reach(loop)
        self._declare(counter, own_name(counter) or "i", reach)
        for argument, result in zip(carried, loop.results, strict=True):
            self.variables[result] = self._declare(argument, "carried")
        body: list[int] = []
        after: list[int] = []

        def go_on(position: SSAValue, values: Sequence[SSAValue]) -> None:
            self._store([counter, *carried], [position, *values])
            self._jump(body, self.build.less(position, loop.ub), after)

        go_on(loop.lb, loop.iter_args)
        self._begin(body)
        self._walk(loop.body.block)
        go_on(self.build.value(arith.AddiOp(counter, loop.step), "next"), yielded(loop.body.block))
        self._begin(after)

    def _branch(self, branch: Operation) -> None:
        for result in branch.results:
            self._declare(result, "chosen")
        labels: list[list[int]] = [[], []]
        after: list[int] = []
        self._jump(labels[0], branch.operands[0], labels[1])
        for label, region in zip(labels, branch.regions, strict=True):
            arm = region.first_block
            if arm is None or (arm.first_op is arm.last_op and not branch.results):
                continue
            self._begin(label)
            self._walk(arm)
            self._store(branch.results, yielded(arm))
            self._jump(after)
        self._begin(after, *(label for label in labels if not label))

    def _declare(self, value: SSAValue, role: str, bounds: Range | None = None) -> StringAttr:
        name = stem = f"{self.function.sym_name.data}.{own_name(value) or role}"
        if name in self.names:
            name = f"{stem}.{len(self.names)}"
        self.names.add(name)
        properties: dict[str, Attribute] = {"member": StringAttr(name), "type": value.type}
        if width(value.type):
            bounds = bounds if bounds and Range.signed(64).holds(bounds) else self.ranges[value]
            properties["bounds"] = DenseArrayBase.from_list(i64, bounds)
        Builder.before(self.function).add(ascendc.VariableOp.create(properties=properties))
        self.variables[value] = StringAttr(name)
        return self.variables[value]

    def _store(self, variables: Sequence[SSAValue], values: Sequence[Int]) -> None:
        for variable, value in zip(variables, values, strict=True):
            self.build.make(ascendc.StoreOp, value, member=self.variables[variable])

    def _localise(self, step: Block) -> None:
        """Gives the step its own copy of each value that another step made, as it was when the step began."""
        local: dict[SSAValue, SSAValue] = {}
        top = Builder.at_start(step, self.function)
        for op in list(step.walk()):
            for number, value in enumerate(op.operands):
                if step.is_ancestor(value.owner):
                    continue
                if value not in local:
                    local[value] = self._fetch(value, top)
                    local[value].name_hint = value.name_hint
                op.operands[number] = local[value]

    def _fetch(self, value: SSAValue, build: Builder) -> SSAValue:
        if value not in self.variables:
            assert isinstance(value, OpResult)
            if not value.op.operands and (value.op.name in SCALAR_OPS or value.op.has_trait(Pure)):
                return build.add(value.op.clone()).results[value.index]
            FoldingBuilder.after(value.op).make(ascendc.StoreOp, value, member=self._declare(value, "value"))
        member = self.variables[value]
        return build.value(ascendc.LoadOp.create(result_types=[value.type], properties={"member": member}))
