"""Imports point one way. Those inside functions and under TYPE_CHECKING count too."""

import ast
import graphlib
import re
from collections import defaultdict

import pytest

from support.running import ROOT
from ttl_compiler.registry import TARGETS

FILES = {
    tuple(part for part in path.relative_to(ROOT).with_suffix("").parts[1:] if part != "__init__"): path
    for path in (ROOT / "ttl_compiler").rglob("*.py")
}
LAYERS = (
    "dialects _xdsl ir analysis interp host target passes frontends targets profile driver api lang tools"
)


def imports_of(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            assert not getattr(node, "level", 0), f"{path} has a relative import"
            for alias in node.names:
                package, *name = f"{getattr(node, 'module', '')}.{alias.name}".lstrip(".").split(".")
                if package == "ttl_compiler":
                    yield tuple(name) if tuple(name) in FILES else tuple(name[:-1])


IMPORTS = {module: set(imports_of(path)) for module, path in FILES.items()}


def reached_from(folder):
    found, work = set(), [module for module in FILES if module[: len(folder)] == folder]
    assert work
    while work:
        if (module := work.pop()) not in found:
            found.add(module)
            work += IMPORTS[module]
    return found


def check_no_cycle(imports):
    """Among the entries of each folder, with its `__init__` as one of them."""
    graph = defaultdict(set)
    for module, others in imports.items():
        for other in others - {module}:
            depth = next(n for n in range(99) if module[: n + 1] != other[: n + 1]) + 1
            graph[module[:depth]].add(other[:depth])
    # The commands read the package's version, which its `__init__` has without importing anything.
    graph.pop((), None)
    graphlib.TopologicalSorter(graph).prepare()


def test_there_is_no_cycle_at_any_depth():
    check_no_cycle(IMPORTS)


@pytest.mark.parametrize(
    "imports",
    [
        {("a", "b", "x"): {("a", "b", "y")}, ("a", "b", "y"): {("a", "b", "x")}},
        {("a", "b", "x"): {("a", "c", "y")}, ("a", "c", "z"): {("a", "b", "w")}},
    ],
)
def test_a_cycle_of_files_or_of_folders_is_found(imports):
    with pytest.raises(graphlib.CycleError):
        check_no_cycle(imports)


@pytest.mark.parametrize("layer", LAYERS.split()[:-1])
def test_a_layer_imports_nothing_above_it(layer):
    above = LAYERS.partition(f"{layer} ")[2].split()
    assert not [module for module in reached_from((layer,)) if module and module[0] in above]


@pytest.mark.parametrize("target", TARGETS)
def test_nothing_outside_a_target_imports_it_or_spells_its_name(target):
    outside = [module for module in FILES if module[:2] != ("targets", target)]
    assert not [(m, other) for m in outside for other in IMPORTS[m] if other[:2] == ("targets", target)]
    spelled = re.compile(f"[\"']{target}[\"']")
    assert [module for module in outside if spelled.search(FILES[module].read_text())] == [("registry",)]


def test_the_interpreter_shares_no_pass_no_target_and_no_analysis_of_blocks():
    reached = reached_from(("interp",))
    assert not [module for module in reached if module[:1] in (("passes",), ("targets",), ("target",))]
    shared = {module[1] for module in reached if module[:1] == ("analysis",)}
    assert shared == {"program", "integers", "sizes", "tiling", "functions"}


def test_only_one_folder_reaches_into_xdsl():
    patches = re.compile(r"class \w+\((Parser|MLIRLexer|arith\.\w+)\)|(?<!self)\._(operands|type|first_op)\b")
    assert {module[0] for module, path in FILES.items() if patches.search(path.read_text())} == {"_xdsl"}
