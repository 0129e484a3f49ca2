"""Rewrites the generated parts of dialect.md and passes.md from the ops and passes themselves.

Run it as `python docs/generate.py`. A part stands between `<!-- generated: NAME -->` and `<!-- end -->`.
"""

import inspect
import re
import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import fields
from pathlib import Path

from ttl_compiler import registry
from ttl_compiler.dialects import ttl
from ttl_compiler.driver.compile import pipeline
from ttl_compiler.ir.scalars import SCALAR_OPS
from ttl_compiler.registry import TARGETS
from ttl_compiler.target import Options
from ttl_compiler.targets.ascendc.planning.formulas import SUPPORT as AICORE
from ttl_compiler.targets.ttmetal.planning.ops import SUPPORT as TENSIX

PAGES = [Path(__file__).parent / "reference" / name for name in ("dialect.md", "passes.md")]
FAMILIES = [*ttl.UNARY.values(), *ttl.BINARY.values()]
WITHOUT = {"refuse": "", "skip": " (or does nothing)", "run": " (or runs it)"}
OTHER_OPS = [op for op in ttl.DIALECT.operations if op not in FAMILIES]


def table(head: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = ["| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in (head, *rows)]
    return "\n".join([lines[0], "|---" * len(head) + "|", *lines[1:]])


def paragraphs(documented: type) -> list[str]:
    return (inspect.getdoc(documented) or "").split("\n\n")


def ops() -> str:
    """An op's docstring ends in an example."""
    rows = [(f"`{paragraphs(op)[-1]}`", " ".join(" ".join(paragraphs(op)[:-1]).split())) for op in OTHER_OPS]
    return table(("As printed", "Meaning"), rows)


def families() -> str:
    rows = [(f"`{op.name}`", paragraphs(op)[0], TENSIX[op.name], AICORE[op.name]) for op in FAMILIES]
    return table(("Op", "Each element", "ttmetal", "ascendc"), rows)


def support() -> str:
    names = [op.name for op in OTHER_OPS if issubclass(op, ttl.ArithmeticOp | ttl.StoreOp)]
    return table(("Op", "ttmetal", "ascendc"), [(f"`{name}`", TENSIX[name], AICORE[name]) for name in names])


def scalars() -> str:
    names = sorted(name.split(".") for name in SCALAR_OPS)
    dialects = dict.fromkeys(dialect for dialect, _ in names)
    rows = [
        (f"`{dialect}`", ", ".join(f"`{op}`" for of, op in names if of == dialect)) for dialect in dialects
    ]
    return table(("Dialect", "Ops"), rows)


def pipelines() -> str:
    def names(target: str, optimize: bool) -> list[str]:
        return [step.name for step in pipeline(Options(target, optimize=optimize), elementwise=True)]

    def cell(target: str) -> str:
        always = names(target, optimize=False)
        return ", ".join(f"[{name}](#{name})" + r"\*" * (name not in always) for name in names(target, True))

    return table(("Target", "Passes, in order"), [(target, cell(target)) for target in TARGETS])


def passes() -> str:
    parts: list[str] = []
    for name in registry.passes():
        step = registry.passes()[name]()
        parts.append(f"### {name}")
        for text in paragraphs(step):
            parts.append(
                f"```text\n{textwrap.dedent(text)}\n```" if "=>" in text else text.replace("* ", r"\* ")
            )
        if needs := [f"[{need.provider}](#{need.provider}){WITHOUT[need.otherwise]}" for need in step.needs]:
            parts.append(f"Needs: {', '.join(dict.fromkeys(needs))}.")
        if options := [option(field.name, field.default) for field in fields(step)]:
            parts.append(f"Options: {', '.join(options)}.")
    return "\n\n".join(parts)


def option(name: str, default: object) -> str:
    return f"`{name.replace('_', '-')}" + ("`" if default is None else f"={str(default).lower()}`")


PARTS = {part.__name__: part for part in (ops, families, support, scalars, pipelines, passes)}


def regenerated(text: str) -> str:
    marked = re.compile(r"(<!-- generated: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)
    return marked.sub(lambda part: f"{part[1]}{PARTS[part[2]]()}\n{part[3]}", text)


if __name__ == "__main__":
    for page in PAGES:
        page.write_text(regenerated(page.read_text(encoding="utf-8")), encoding="utf-8")
