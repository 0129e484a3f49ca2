"""A user's pass in Python and in ttl-opt, and our passes in stock xdsl-opt."""

import runpy

import pytest
from xdsl.dialects import get_all_dialects
from xdsl.transforms import get_all_passes

import ttl_compiler as ttl
from support.commands import EXAMPLES, SWAP, call, failure, output
from support.running import CASES, ROOT, assert_same, command
from ttl_compiler import registry
from ttl_compiler.tools.universe import UNIVERSE

PLUGIN = EXAMPLES / "reciprocals.py"
SOFTMAX = ROOT / "test/tools/Inputs/softmax.mlir"
HEAD = """from dataclasses import dataclass
from xdsl.passes import ModulePass
@dataclass(frozen=True)
class Mine(ModulePass):
    name = "mine"
    scale: float = 0.5
    sizes: tuple[int, ...] = ()
    def apply(self, ctx, op):
        """


def test_the_example_pass_from_python():
    module = ttl.load(SOFTMAX)
    with ttl.collect_diagnostics() as messages:
        changed = ttl.run_passes(module, runpy.run_path(str(PLUGIN))["Reciprocals"]())
    (message,) = messages
    located = ttl.to_text(changed, locations=True)
    assert "ttl.div" not in located
    assert located.count(f'softmax.mlir":{message.position.line}:5)') == 2
    assert_same(ttl.run(changed), ttl.run(module), 1e-2)


@pytest.mark.parametrize("source", [PLUGIN, "reciprocals"])
def test_the_example_pass_from_ttl_opt(source, monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)
    done = call("ttl-opt", SOFTMAX, "--reciprocals", "--load-pass-plugin", source, "--ttl-auto-sync")
    assert "%inverse = ttl.recip %totals" in done.out
    assert "remark: this division is now a multiplication" in done.err
    assert "--reciprocals\n    Turn x / y" in output(
        "ttl-opt", f"--load-pass-plugin={source}", "--list-passes"
    )


def test_a_plugin_has_options(tmp_path):
    (plugin := tmp_path / "mine.py").write_text(HEAD + "print(self.scale, self.sizes)")
    arguments = ["ttl-opt", "--load-pass-plugin", plugin]
    assert output(*arguments, "--mine=scale=2 sizes=3,4").startswith("2.0 (3, 4)\n")
    assert "wrong options for mine" in failure(*arguments, "--mine=sizes=big", status=2)


@pytest.mark.parametrize(
    ("text", "status", "message"),
    [
        (None, 2, "cannot load the plugin"),
        ("def (", 2, "invalid syntax (mine.py, line 1)"),
        ("\nimport no_such_module", 2, "mine.py:2:1: error: the plugin raised ModuleNotFoundError"),
        ("x = 1", 2, "defines no subclass of ModulePass with a name"),
        (HEAD.replace('"mine"', '"cse"') + "pass", 2, "defines 'cse', and that name is taken"),
        (HEAD + "1 / 0", 1, "mine.py:9:9: error: the plugin raised ZeroDivisionError"),
        (HEAD + "op.ops.first.body.block.last_op.detach()", 1, "note: after the pass mine"),
    ],
)
def test_a_broken_plugin(tmp_path, text, status, message):
    plugin = tmp_path / "mine.py"
    if text:
        plugin.write_text(text)
    assert message in failure("ttl-opt", SWAP, "--load-pass-plugin", plugin, "--mine", status=status)


def test_the_universe_has_every_name_of_ours_and_none_of_xdsls():
    assert UNIVERSE.all_dialects.keys() == set(registry.dialects()) - get_all_dialects().keys()
    assert not UNIVERSE.all_passes.keys() & get_all_passes().keys()


def test_stock_xdsl_opt_runs_our_passes():
    case, passes = CASES / "sync" / "reordered_pair.mlir", "ttl-insert-copy-wait,ttl-auto-sync"
    done = command("xdsl-opt", case, "-p", passes)
    assert done.returncode == 0, done.stderr
    assert "num_tiles" in done.stdout
    assert done.stdout.strip() == output("ttl-opt", case, "-p", passes).strip()
