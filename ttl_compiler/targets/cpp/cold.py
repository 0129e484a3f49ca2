"""Prints failure paths: the macros for cold code, and the helpers that `fault-outline` made."""

from collections.abc import Callable, Iterable

from xdsl.ir import Operation

from ttl_compiler.diagnostics import error
from ttl_compiler.dialects import fault
from ttl_compiler.host import MODELS

NAMESPACE = "stop"


def macros() -> str:
    """The definitions of the host runtime's header, for a file that must stand alone."""
    header = (MODELS / "common/include/ttl/cold.h").read_text()
    return header.partition("#pragma once\n\n")[2]


def call(op: fault.CallOp) -> str:
    if not (op.label.data.isascii() and op.label.data.isidentifier()):
        raise error(op, "the name of a helper must be an identifier")
    return f"{NAMESPACE}::{op.label.data}();"


def helpers(caller: Operation, qualifiers: str, trap: Callable[[str], Iterable[str]]) -> str:
    """Defines the helpers that ops inside `caller` name. `trap` gives the statements for a reason."""
    calls = {op.label.data: op for op in caller.walk() if isinstance(op, fault.CallOp)}
    if not calls:
        return ""
    module = caller.get_toplevel_object()
    bodies = {op.label.data: op.body for op in module.walk() if isinstance(op, fault.HelperOp)}
    definitions: list[str] = []
    for name, op in calls.items():
        body = list(bodies[name].ops) if name in bodies else []
        if len(body) != 1 or not isinstance(body[0], fault.TrapOp):
            raise error(op, f'the module has no helper "{name}" that is one fault.trap')
        statements = "".join(f"    {line}\n" for line in trap(body[0].reason.data))
        definitions.append(f"{qualifiers} void {name}() {{\n{statements}}}\n\n")
    return f"namespace {NAMESPACE} {{\n\n{''.join(definitions)}}}  // namespace {NAMESPACE}\n\n"
