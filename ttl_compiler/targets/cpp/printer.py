"""The C++ printer that every target extends: scalars, loops and branches."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Generator, Iterable, Sequence
from contextlib import contextmanager
from pathlib import PurePath

from xdsl.dialects import func, scf
from xdsl.ir import Block, Operation, SSAValue

from ttl_compiler.analysis.ranges import Range, Ranges
from ttl_compiler.diagnostics import error, position, source_line
from ttl_compiler.dialects import fault
from ttl_compiler.ir.scf import yielded
from ttl_compiler.targets.cpp import cold
from ttl_compiler.targets.cpp.expressions import Expr, binary, cast, integer_type, promote
from ttl_compiler.targets.cpp.lines import Listing
from ttl_compiler.targets.cpp.scalars import (
    HELPER_CALLS,
    HELPERS,
    helpers_of,
    is_scalar_op,
    repeats_operands,
    scalar_expression,
    scalar_type,
)
from ttl_compiler.targets.cpp.text import Names, comment

_INDENT = "    "
_COLUMNS = 120
_LARGEST_REPEATED = 2
_LARGEST_INLINED = 8
_MEANINGLESS = re.compile(r"(arg|c|cst|v)?[-_\d]*")
_ROLES = {"bool": "condition", "float": "scalar", "double": "scalar"}
_NOUNS = {"addi": "offset", "subi": "rest", "muli": "start", "divsi": "quotient", "remsi": "remainder"}


class Printer:
    """Prints the body of one function. A target overrides `target_op`, and the other hooks as it needs.

    A scalar op is inlined into its users, unless it has a name of its own or its text would grow long.
    """

    qualifiers = "inline"
    """What precedes the helper functions."""

    unlikely = "TTL_PREDICT_FALSE"
    """The macro around a condition that is true only on a failure."""

    def __init__(self, body: Block, reserved: Iterable[str] = ()) -> None:
        self.names = Names([*reserved, *HELPERS])
        self.ranges = Ranges(body, self.target_range)
        self._values: dict[SSAValue, Expr] = {}
        self.called: set[str] = set()
        """The `HELPERS` that the text calls."""
        self._lines: list[str] = []
        self._origins: dict[int, Operation] = {}
        self._depth = 0
        self._quoted: tuple[str, int] | None = None
        self._uses: Counter[SSAValue] = Counter()
        self._count_uses(body)

    def target_op(self, op: Operation) -> None:
        """Print an op of the target, and `bind` or `declare` its results."""
        raise error(op, f"'{op.name}' cannot be printed as C++: it has not been lowered")

    @staticmethod
    def trap(reason: str) -> list[str]:
        """The statements that stop the core."""
        raise NotImplementedError

    def target_range(self, value: SSAValue) -> Range | None:
        """The range of an integer that the target makes. Called before `__init__` returns."""
        return None

    def target_type(self, value: SSAValue) -> str:
        """The C++ type of a value that is no scalar."""
        return "auto"

    def listing(self) -> Listing:
        """All that has been printed, with the ops of the target that made its lines."""
        lines = self._lines[:-1] if self._lines[-1:] == [""] else self._lines
        return Listing("".join(f"{line}\n" for line in lines), [*map(self._origins.get, range(len(lines)))])

    def helpers(self) -> str:
        """The definitions of the helper functions that are called, each followed by a blank line."""
        called = self.called.union(*(HELPER_CALLS.get(name, ()) for name in self.called))
        return "".join(
            f"{text.format(self.qualifiers)}\n\n" for name, text in HELPERS.items() if name in called
        )

    def line(self, text: str, origin: Operation | None = None, *, outdent: bool = False) -> None:
        if origin is not None:
            self._origins[len(self._lines)] = origin
        self._lines.append(_INDENT * (self._depth - outdent) + text)

    def call(self, function: str, arguments: Sequence[str]) -> None:
        """On one line, or on several if that would be long."""
        line = f"{function}({''.join(arguments[:1])}"
        for argument in arguments[1:]:
            if len(_INDENT * self._depth + line + argument) + 4 > _COLUMNS:
                self.line(f"{line},")
                line = " " * (len(function) + 1) + argument
            else:
                line += f", {argument}"
        self.line(f"{line});")

    def include(self, other: Printer) -> None:
        """Adds all that `other` has printed."""
        text, origins = other.listing()
        for line, origin in zip(text.splitlines(), origins, strict=True):
            if line:
                self.line(line, origin)
            else:
                self.blank()
        self.called |= other.called

    def blank(self) -> None:
        """Part two paragraphs. Does nothing at the start of a scope or after another blank line."""
        if self._lines and self._lines[-1] and not self._lines[-1].endswith("{"):
            self._lines.append("")

    @contextmanager
    def scope(self, header: str = "", *, continues: bool = False) -> Generator[None]:
        """Print `header {`, the indented lines of the `with` block, and `}`. It `continues` for an else."""
        if continues:
            self._lines[-1] += f" {header} {{"
        else:
            self.line(f"{header} {{".lstrip())
        self._depth += 1
        with self.names.scope():
            yield
        self._depth -= 1
        if not self._lines[-1]:
            self._lines.pop()
        self.line("}")

    def __getitem__(self, value: SSAValue) -> Expr:
        return self._values[value]

    def typed(self, value: SSAValue, type: str) -> Expr:
        """`value` as exactly `type`, for a braced list or an overload. Integer literals stay bare."""
        return self[value] if self[value].number is not None else cast(self[value], type)

    def printed(self, value: SSAValue) -> str:
        """`value` as an argument of a print: a `float` or an `int64_t`."""
        return self[value].text if self.type_of(value) == "float" else f"static_cast<int64_t>({self[value]})"

    def is_used(self, value: SSAValue) -> bool:
        return self._uses[value] > 0

    def type_of(self, value: SSAValue) -> str:
        return scalar_type(value, self.ranges) or self.target_type(value)

    def bind(self, value: SSAValue, text: str, type: str | None = None) -> None:
        """Spell `value` as `text`, a name or a call without effects, wherever it is used."""
        self._values[value] = Expr(text, type or self.type_of(value))

    def name(self, value: SSAValue, role: str) -> str:
        """A fresh identifier: the value's own name if that says anything, or else `role`."""
        return self.names.fresh(_own_name(value) or role)

    def declare(self, value: SSAValue, initial: Expr | str, role: str, prefix: str = "const ") -> str:
        """Print a variable that holds `value`, and return its name."""
        name = self.name(value, role)
        self.line(f"{prefix}{self.type_of(value)} {name} = {initial};")
        self.bind(value, name)
        return name

    def print_ops(self, ops: Iterable[Operation]) -> None:
        for op in ops:
            if isinstance(op, scf.ForOp | scf.IfOp) or (op.operands and not op.results and op.next_op):
                self._quote(op)
            if is_scalar_op(op):
                self._scalar(op)
            elif isinstance(op, scf.ForOp):
                self._loop(op)
            elif isinstance(op, scf.IfOp):
                self._branch(op)
            elif isinstance(op, fault.TrapOp | fault.CallOp):
                for statement in (
                    self.trap(op.reason.data) if isinstance(op, fault.TrapOp) else [cold.call(op)]
                ):
                    self.line(statement)
            elif not isinstance(op, scf.YieldOp | func.ReturnOp):
                first = len(self._lines)
                self.target_op(op)
                self._origins |= {n: op for n in range(first, len(self._lines)) if self._lines[n]}

    def _quote(self, op: Operation) -> None:
        """A comment with the line of Python that the next statements come from."""
        if (at := position(op)) and at.file.endswith(".py") and (at.file, at.line) != self._quoted:
            self._quoted = at.file, at.line
            text = f"{PurePath(at.file).name}:{at.line}: {source_line(at).strip()}"
            self.line(comment(text[: max(_COLUMNS - len(_INDENT) * self._depth - 3, 40)]).rstrip())

    def _count_uses(self, body: Block) -> None:
        for op in reversed(list(body.walk())):
            if not is_scalar_op(op) or self.is_used(op.results[0]):
                self._uses.update(op.operands)

    def _scalar(self, op: Operation) -> None:
        value = op.results[0]
        if not self.is_used(value):
            return
        expression = scalar_expression(op, [self[operand] for operand in op.operands], self.ranges)
        self.called.update(helpers_of(op))
        largest = _LARGEST_INLINED if self._uses[value] == 1 else _LARGEST_REPEATED
        if _own_name(value) or any(repeats_operands(use.operation) for use in value.uses):
            largest = 0
        if expression.size > largest:
            role = _ROLES.get(expression.type) or _NOUNS.get(op.name.partition(".")[2], "number")
            self.declare(value, expression, role)
        else:
            self._values[value] = expression

    def _loop(self, loop: scf.ForOp) -> None:
        counter, *carried = loop.body.block.args
        for argument, first, result in zip(carried, loop.iter_args, loop.results, strict=True):
            self.declare(argument, self[first], _own_name(result) or "carried", prefix="")
            self._values[result] = self[argument]
        reach = self.ranges.reach(loop)
        type = integer_type(reach) if Range.signed(64).holds(reach) else "int64_t"
        with self.names.scope():
            name = self.name(counter, next((letter for letter in "ijklmn" if letter not in self.names), "i"))
            self.bind(counter, name, type)
            left, right = promote(
                [self[counter], self[loop.ub]], reach if type != "int64_t" else self.ranges[loop.ub]
            )
            advance = f"++{name}" if self[loop.step].number == 1 else f"{name} += {self[loop.step]}"
            header = f"for ({type} {name} = {self[loop.lb]}; {binary(left, '<', right, 'bool')}; {advance})"
            self._body(header, loop.body.block, carried)

    def _branch(self, branch: scf.IfOp) -> None:
        for result in branch.results:
            name = self.name(result, "chosen")
            self.line(f"{self.type_of(result)} {name};")
            self.bind(result, name)
        condition = self[branch.cond].text
        if fault.UNLIKELY in branch.attributes:
            condition = f"{self.unlikely}({condition})"
        self._body(f"if ({condition})", branch.true_region.block, branch.results)
        other = branch.false_region.first_block
        if other and (branch.results or other.first_op is not other.last_op):
            self._body("else", other, branch.results, continues=True)

    def _body(self, header: str, body: Block, variables: Sequence[SSAValue], continues: bool = False) -> None:
        """Print a region, and give `variables` what it yields, all at once."""
        with self.scope(header, continues=continues):
            self.print_ops(body.ops)
            pairs = zip(variables, yielded(body), strict=True)
            updates = {self[old].text: new for old, new in pairs if self[old].text != self[new].text}
            texts: dict[str, str] = {}
            for name, new in updates.items():
                text = self[new].text
                if not self._variables_in(new).isdisjoint(texts):
                    text = self.names.fresh(f"next_{name}")
                    self.line(f"const auto {text} = {self[new]};")
                texts[name] = text
            for name, text in texts.items():
                self.line(f"{name} = {text};")

    def _variables_in(self, value: SSAValue) -> set[str]:
        """Those that the spelling of `value` reads."""
        if self[value].text in self.names or not isinstance(value.owner, Operation):
            return {self[value].text}
        return set[str]().union(*map(self._variables_in, value.owner.operands))


def _own_name(value: SSAValue) -> str | None:
    return None if _MEANINGLESS.fullmatch(value.name_hint or "") else value.name_hint
