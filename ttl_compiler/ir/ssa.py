"""Turns a variable into SSA values, adding loop arguments and branch results only where a read needs them."""

from collections.abc import Callable, Iterable

from xdsl.dialects import func, scf
from xdsl.ir import Attribute, Operation, OpResult, SSAValue, SSAValues

from ttl_compiler.ir.scf import body_or_new_else, terminator


class UnsetError(Exception):
    """Some path reaches the read with no assignment on it."""


class Variable:
    """A variable that each of `assignments` sets, to the value that `assigned` gives for that op."""

    def __init__(
        self,
        type: Attribute,
        assignments: Iterable[Operation],
        assigned: Callable[[Operation], SSAValue],
    ) -> None:
        self._type = type
        self._assignments = set(assignments)
        self._assigned = assigned
        self._after: dict[Operation, SSAValue] = {}
        self._arguments: dict[Operation, SSAValue] = {}
        self._holders: set[Operation] = set()
        for op in self._assignments:
            while (op := op.parent_op()) is not None and op not in self._holders:
                self._holders.add(op)

    def before(self, op: Operation) -> SSAValue:
        """The variable's value just before `op`. Raises UnsetError."""
        earlier = op.prev_op
        while earlier is not None and earlier not in self._assignments and earlier not in self._holders:
            earlier = earlier.prev_op
        if earlier is not None:
            return self.after(earlier)
        parent = op.parent_op()
        if parent is None or isinstance(parent, func.FuncOp):
            raise UnsetError
        if isinstance(parent, scf.ForOp) and parent in self._holders:
            self.after(parent)
            return self._arguments[parent]
        return self.before(parent)

    def after(self, op: Operation) -> SSAValue:
        """The variable's value just after an assignment, or a loop or branch that holds one."""
        if op in self._after:
            return self._after[op]
        if op in self._assignments:
            return self._after.setdefault(op, self._assigned(op))
        if isinstance(op, scf.ForOp):
            initial = self.before(op)
            if op in self._after:  # Finding the initial value went round an outer loop, and came back here.
                return self._after[op]
            op.operands = (*op.operands, initial)
            self._arguments[op] = op.body.block.insert_arg(self._type, len(op.body.block.args))
        self._after[op] = result = OpResult(self._type, op, len(op.results))
        op.results = SSAValues((*op.results, result))
        for region in op.regions:
            end = terminator(body_or_new_else(region))
            value = self.before(end)
            end.operands = (*end.operands, value)
        return self._after[op]
