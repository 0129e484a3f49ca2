"""What the profiler takes when it is off. Its time is for the benchmark to measure."""

import importlib
import platform

import pytest

import ttl_compiler as ttl
from support.running import CASES, ROOT
from ttl_compiler.host.recording import Profiling


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="the counter wraps glibc's allocator")
@pytest.mark.parametrize("target", ["ttmetal", "ascendc"])
def test_it_allocates_nothing_when_off_and_more_with_each_level(tmp_path, monkeypatch, target):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    cost = importlib.import_module("profiler_cost")
    ttl.compile(ttl.load(CASES / "math/signposts.mlir"), target).save(folder := tmp_path / "kernel")
    ttl.run(folder)
    counter = cost.build_counter(tmp_path)
    settings = [None, *(Profiling(level) for level in (1, 2, 3, 4))]
    counts = [cost.allocations(counter, folder, profiling) for profiling in settings]
    assert counts[0] == 0
    assert counts == sorted(set(counts))
