"""The tables of functions and of element types say what is true, and every target has each function."""

import numpy as np
import pytest

from ttl_compiler import floats
from ttl_compiler.arrays import decode, encode, round_to
from ttl_compiler.dialects.ttl.functions import ELEMENTWISE, UNARY_FUNCTIONS, Fact
from ttl_compiler.formats import FLOATS, FORMATS
from ttl_compiler.targets.ascendc.planning.formulas import FORMULAS
from ttl_compiler.targets.ttmetal.planning.ops import SFPU_BINARY, SFPU_UNARY

X, Y = round_to(np.random.default_rng(0).normal(0, 4, (2, 2000)), "bf16")


def apply(kind, x, y):
    meaning, operands = ELEMENTWISE[kind].meaning, (x,) if kind in UNARY_FUNCTIONS else (x, y)
    with np.errstate(all="ignore"):
        result = getattr(np, meaning)(*operands) if isinstance(meaning, str) else meaning(np, *operands)
    return result.astype(np.float32)


@pytest.mark.parametrize("kind", ELEMENTWISE)
def test_the_facts_of_a_function_follow_from_its_meaning(kind):
    row, result, zero = ELEMENTWISE[kind], apply(kind, X, Y), np.zeros(1, np.float32)
    np.testing.assert_allclose(apply(kind, zero, zero), row.at_zero, rtol=1e-6)
    holds = {
        Fact.NEVER_NEGATIVE: not (result < 0).any(),
        Fact.KEEPS_SIGN: not (apply(kind, abs(X), abs(Y)) < 0).any(),
        Fact.EXACT: np.array_equal(result, round_to(result, "bf16")),
        Fact.SMALL_INTEGER: np.isin(result, (-1, 0, 1)).all(),
    }
    assert all(holds[fact] for fact in holds if fact in row.facts)
    assert kind in FORMULAS and kind in SFPU_UNARY | SFPU_BINARY


@pytest.mark.parametrize("dtype", FLOATS)
def test_arrays_round_as_constants_do_and_survive_being_stored(dtype):
    values = np.random.default_rng(0).normal(0, 100, 500)
    rounded = round_to(values, dtype)
    assert rounded.tolist() == [floats.nearest(value, dtype) for value in values.tolist()]
    assert encode(rounded, dtype).itemsize == FORMATS[dtype].bytes
    assert np.array_equal(decode(encode(rounded, dtype), dtype), rounded)


def test_an_unknown_type_is_not_taken_for_another():
    with pytest.raises(KeyError):
        round_to([1.0], "f64")
