"""A pass that breaks the protocol is caught before any folder is written."""

import pytest
from xdsl.rewriter import Rewriter

from support.running import CASES
from ttl_compiler.dialects import ttl
from ttl_compiler.targets.ascendc.passes.ttl_merge_threads import MergeThreads
from ttl_compiler.targets.ttmetal.passes.ttl_batch_loops import BatchLoops
from ttl_compiler.tools.compile import main


@pytest.mark.parametrize(("target", "last"), [("ttmetal", BatchLoops), ("ascendc", MergeThreads)])
def test_a_lost_block_is_reported_as_our_bug(target, last, monkeypatch, tmp_path, capsys):
    def lose_a_block(self, ctx, module, apply=last.apply):
        apply(self, ctx, module)
        pop = next(op for op in module.walk() if isinstance(op, ttl.PopOp))
        Rewriter.replace_op(pop, [pop.clone(), ttl.WaitOp(pop.cb), ttl.PopOp(pop.cb)])

    monkeypatch.setattr(last, "apply", lose_a_block)
    monkeypatch.setattr("ttl_compiler.tools.command.prepare_process", lambda: None)
    assert (
        main([str(CASES / "sync/one_at_a_time.mlir"), "--target", target, "-o", str(tmp_path / "out")]) == 1
    )
    message = capsys.readouterr().err
    assert "error: internal error: after the compiler's rewrites, deadlock on core (0, 0)" in message
    assert "this is a bug in ttl-compiler" in message
    assert not list(tmp_path.iterdir())
