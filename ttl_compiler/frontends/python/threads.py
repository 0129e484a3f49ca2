"""Compiles one thread: from a Python function to a `func.func`."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from functools import partial
from types import FunctionType
from typing import Any

from xdsl.dialects import arith, func, scf
from xdsl.dialects.builtin import FunctionType as Signature
from xdsl.dialects.builtin import i1
from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import Rewriter

from ttl_compiler.analysis.lifetimes import Lifetimes
from ttl_compiler.analysis.protocol.pending_releases import used_after
from ttl_compiler.diagnostics import CompileError, error, report
from ttl_compiler.dialects import ttl
from ttl_compiler.frontends.python.building import CURRENT, Grid, Raised, Site, ThreadBuilder
from ttl_compiler.frontends.python.loops import Restart
from ttl_compiler.frontends.python.merging import NoBlockOp
from ttl_compiler.frontends.python.scalars import NOT_STATIC, NotStatic
from ttl_compiler.frontends.python.statements import Statements
from ttl_compiler.ir.builder import Builder
from ttl_compiler.ir.dead_code import erase_dead_code
from ttl_compiler.ir.scalars import SCALAR_OPS, constant, is_scalar
from ttl_compiler.ir.scf import bodies, yielded

_PARTIAL = ("arith.divsi", "arith.remsi", "arith.floordivsi")
"""They have no result for some operands, and so must stay behind their guards."""


def compile_thread(
    function: FunctionType,
    name: str,
    site: Site,
    is_compute: bool,
    grid: Grid,
    vocabulary: Mapping[str, Any],
    outer_names: Sequence[str],
) -> ThreadBuilder:
    kept: set[Hashable] = set()
    while True:
        build = ThreadBuilder(func.FuncOp(name, ((), ())), site, is_compute, grid)
        statements, token = Statements(build, kept), CURRENT.set(build)
        statements.vocabulary, statements.outer_names = vocabulary, outer_names
        build.when = partial(statements.branch, otherwise=lambda: None)
        try:
            statements.call(function, (), {})
            break
        except Restart:
            pass
        except Raised as raised:
            raise CompileError(raised.site.message("error", raised.text)) from None
        except NotStatic as problem:
            raise CompileError(problem.site.message("error", NOT_STATIC)) from None
        except RecursionError:
            raise build.error("this recursion is too deep to compile") from None
        finally:
            CURRENT.reset(token)
    thread = build.function
    thread.location = site.location
    Builder.at_end(thread.body.block, thread).add(func.ReturnOp())
    _tidy(thread)
    for remark in build.remarks:
        report(remark)
    return build


def update_signature(thread: func.FuncOp) -> None:
    thread.function_type = Signature.from_lists([argument.type for argument in thread.args], [])


def _tidy(thread: func.FuncOp) -> None:
    erase_dead_code(thread)
    for op in reversed(list(thread.walk())):
        if isinstance(op, NoBlockOp):
            raise error(
                op,
                "a block that only some paths acquire is used after this: a thread can hand on a reserved "
                "block, or any block if it moves data, only if every path has one",
            )
        if isinstance(op, scf.IfOp):
            _flatten(op)
    erase_dead_code(thread)


def _flatten(op: scf.IfOp) -> None:
    """A branch that only picks numbers becomes selects, and an empty `else` goes."""
    then, otherwise = bodies(op)
    inner = [each for body in (then, otherwise) for each in list(body.ops)[:-1]]
    if not all(map(is_scalar, op.result_types)) or not all(map(_is_total, inner)):
        if not op.results and otherwise.first_op is otherwise.last_op:
            op.false_region.erase_block(otherwise)
        return
    build = Builder.before(op)
    for each in inner:
        each.detach()
        build.add(each)
    pairs = zip(yielded(then), yielded(otherwise), strict=True)
    Rewriter.replace_op(op, [], [_chosen(build, op.cond, *pair) for pair in pairs], safe_erase=False)


def _is_total(op: Operation) -> bool:
    return op.name in SCALAR_OPS and (op.name not in _PARTIAL or bool(constant(op.operands[1])))


def _chosen(build: Builder, holds: SSAValue, first: SSAValue, second: SSAValue) -> SSAValue:
    known = (constant(first), constant(second)) if first.type == i1 else (None, None)
    if known == (1, 0):
        return holds
    if known[1] == 0 or known[0] == 1:
        return build.value(arith.AndIOp(holds, first) if known[1] == 0 else arith.OrIOp(holds, second))
    return build.value(arith.SelectOp(holds, first, second))


def pin_releases(build: ThreadBuilder) -> None:
    """`block.pop()` names its block, and a release in TTL ends the newest that has no later use.

    That is as good, unless the named block is used again, or is the one that the consumer waits for.
    """
    ends = [op.end for op in build.function.walk() if isinstance(op, ttl.AcquireOp)]
    if len(ends) == len(set(ends)):
        return
    life, meant = Lifetimes.with_aliases(build.function), build.released
    mistaken = [
        op
        for op, ended in life.explicit.items()
        if op in meant and ended not in ((), (life.block_of(meant[op]),))
    ]
    for release in mistaken:
        block = life.block_of(meant[release])
        if block and block.scope and life.uses.has_later_use(block, release):
            raise used_after(release, life.uses.last_use(block, block.scope) or release)
    for end in {release.end for release in mistaken if release.side == "producer"}:
        pushes = [op for op in life.explicit if op.end == end]
        if [*map(meant.get, pushes)] == [block.value for block in life.uses.blocks if block.end == end]:
            for push in pushes:
                push.set_counts(push.buffer_type.block_size)
