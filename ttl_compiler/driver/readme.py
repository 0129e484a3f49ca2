"""The README.md of a compiled folder."""

from xdsl.dialects.builtin import ModuleOp

from ttl_compiler.dialects import ttl
from ttl_compiler.target import Package

_ROLES = {"read": "input", "write": "result", "readwrite": "updated in place", "none": "not read"}
_PLUMBING = ("constant", "yield", "generic", "fill", "index", "index_cast", "extf", "truncf")

_TEST = """\
## Test

`python test.py` runs the kernels on the device with seeded inputs. It compares a sample of each result, and
its root mean square, with what ttl-compiler's interpreter gave, which is in `expected.json`. A long
computation has no values there until you run `python test.py --record`. That needs ttl-compiler, and so
does `python test.py --model`, which tests on its model of the device.
"""


def arithmetic(module: ModuleOp, is_function: bool) -> list[str]:
    """The names of the ops that compute, in their order."""
    ops = (
        op
        for op in module.walk()
        if isinstance(op, ttl.ArithmeticOp)
        or (is_function and op.dialect_name() in ("arith", "math", "linalg"))
    )
    return [name for name in dict.fromkeys(op.name.rpartition(".")[2] for op in ops) if name not in _PLUMBING]


def readme(package: Package, ops: list[str], usage: str) -> str:
    """`usage` has the target's sections."""
    program, rows = package.program, list[str]()
    for number, spec in enumerate(program.signature):
        shape = "x".join("?" if size is None else str(size) for size in spec.shape) or "scalar"
        for factor, offset in spec.open:
            size = f"{factor if factor > 1 else ''}N"
            shape = shape.replace("?", f"({size}+{offset})" if offset else size, 1)
        held = f", held as {stored}" if (stored := package.stored(number)) != spec.dtype else ""
        role = _ROLES[spec.access or "none"]
        rows.append(f"| `{package.names[number]}` | `arg{number}` | {shape} {spec.dtype}{held} | {role} |")
    made = "made of " + ", ".join(f"`{name}`" for name in ops) if ops else "a move of data"
    paragraphs = [
        f"# {package.name}",
        f"ttl-compile wrote this folder for {package.chip}, and replaces it at the next compile.\n"
        f"`source.mlir` defines what it computes, which is {made}.",
        "\n".join(["| Tensor | Key | Type | Role |", "|---|---|---|---|", *rows]),
    ]
    if any(spec.open for spec in program.signature):
        paragraphs.append(f"N is taken from the tensors at each call, and may be up to {program.most}.")
    elif any(None in spec.shape for spec in program.signature):
        paragraphs.append("The tensors have one shape, in which `?` may be any size.")
    return "\n\n".join([*paragraphs, usage.strip(), _TEST])
