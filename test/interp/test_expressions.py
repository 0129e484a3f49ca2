"""Random expression graphs mean the same before and after the passes that both targets share."""

import pytest
from hypothesis import given, settings

import ttl_compiler as ttl
from support.expressions import expressions
from support.running import assert_close

SHARED = "ttl-resolve-blocks,ttl-insert-copy-wait,ttl-insert-cb-sync,ttl-coalesce-dfb-acquires"


@pytest.mark.long
@settings(max_examples=max(30, settings().max_examples // 4))
@given(expressions())
def test_the_shared_passes_keep_every_bit(case):
    module = ttl.parse(case.text)
    before = ttl.run(module, case.inputs).outputs
    with ttl.collect_diagnostics():
        synchronised = ttl.run_passes(module, SHARED)
    assert_close(ttl.run(synchronised, case.inputs).outputs, before, tolerance=0)
