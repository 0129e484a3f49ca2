"""Random programs give the interpreter's values, optimised or not."""

from hypothesis import assume, given, settings
from hypothesis import strategies as st

import ttl_compiler as ttl
from support.expressions import expressions
from support.protocols import protocols
from support.running import assert_close, check, module_of

FEWER = settings(max_examples=max(1, settings().max_examples * 3 // 10))


@FEWER
@given(expressions(), st.booleans())
def test_expression_graphs(case, optimize):
    check(case.text, "ascendc", case.inputs, case.tolerance, optimize=optimize)


@FEWER
@given(protocols(), st.booleans())
def test_orders_of_waits_and_reserves(kernel, optimize):
    module = module_of(kernel)
    with ttl.collect_diagnostics():
        try:
            ttl.run_passes(module, "ttl-insert-copy-wait,ttl-verify-protocol")
        except ttl.CompileError:
            assume(False)
        result = ttl.run(ttl.compile(module, "ascendc", optimize=optimize))
        assert_close(result.outputs, ttl.run(module, result.inputs).outputs, 6e-2)
