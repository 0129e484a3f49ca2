"""Whatever the box arithmetic answers without asking for a smaller box is true at every point of it."""

import itertools

from hypothesis import given, settings
from hypothesis import strategies as st
from xdsl.dialects import arith
from xdsl.dialects.builtin import i64
from xdsl.ir import Block

from ttl_compiler.analysis import affine
from ttl_compiler.ir import scalars
from ttl_compiler.ir.linear import parts

A, B = Block(arg_types=[i64, i64]).args
OPS = [
    *(arith.CmpiOp(A, B, predicate) for predicate in arith.CMPI_COMPARISON_OPERATIONS),
    *(op for op in arith.Arith.operations if issubclass(op, arith.SignlessIntegerBinaryOperation)),
]
OPS = [op if isinstance(op, arith.CmpiOp) else op(A, B) for op in OPS if op.name in scalars.SCALAR_OPS]
small = st.integers(-6, 12)
# These make sums and products wrap around.
edges = st.sampled_from([-(2**63) + 99, -(2**62), 2**62, 2**63 - 199])
forms = st.tuples(small | edges, small, small) | st.tuples(small | edges, st.just(0), st.just(0))


def at(value, point):
    constant, terms = parts(value)
    return constant + sum(factor * point[counter] for counter, factor in terms.items())


@settings(max_examples=500)
# By number: Hypothesis would take for ever to print an op of a failing example.
@given(st.sampled_from(range(len(OPS))), forms, forms, st.integers(1, 9), st.integers(1, 4))
def test_answers_are_exact(number, lhs, rhs, outer, inner):
    op = OPS[number]
    counters = affine.Counter(outer, 0), affine.Counter(inner, 1)
    operands = [c + affine.over(counters[0]) * i + affine.over(counters[1]) * j for c, i, j in (lhs, rhs)]
    try:
        result = affine.evaluate(op, operands)
    except affine.Refine as refine:
        assert (refine.size or 0) < refine.counter.size and (refine.size or refine.period > 1)
        return
    except scalars.UndefinedError:
        return
    for values in itertools.product(range(outer), range(inner)):
        point = dict(zip(counters, values, strict=True))
        assert at(result, point) == scalars.evaluate(op, [at(operand, point) for operand in operands])
