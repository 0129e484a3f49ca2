"""Names and strings from the input stay text in every file that we write."""

import ast
import json
import re
from xml.etree import ElementTree

import pytest

from support.commands import GATED, SWAP, contents, output

TRAP = "BREAKS_OUT"
HOSTILE = f'../x"; {TRAP} */ {TRAP} ${{{TRAP}}} \'\'\' """ <{TRAP}/>& %s ??/\n{TRAP}(\0 é \\'
NAMES = ["main", "class", "../x", "", "9", HOSTILE]


def quoted(text):
    return '"' + "".join(f"\\{byte:02X}" for byte in text.encode()) + '"'


def code_of(name, text):
    """A file without its strings and comments."""
    if name.endswith(".py"):
        return " ".join(node.id for node in ast.walk(ast.parse(text)) if isinstance(node, ast.Name))
    if name.endswith(".json"):
        return json.loads(text) and ""
    if name.endswith(".txt"):
        return re.sub("#.*", "", text)
    return re.sub(r'"(?:[^"\\\n]|\\.)*"|//.*', "", text)


def compile_and_check(tmp_path, text, target):
    folder = tmp_path / "deep" / "out"
    output("ttl-compile", "-", "--target", target, "-o", folder, stdin=text)
    files = contents(folder)
    assert len(contents(tmp_path)) == len(files)
    for name, data in files.items():
        assert re.fullmatch(r"(\w+/)*\w+\.\w+", name, re.ASCII)
        assert name == "source.mlir" or not re.search(rf"\b{TRAP}\b", code_of(name, data.decode())), name
    trace, timeline = tmp_path / "trace.json", tmp_path / "timeline.svg"
    assert "matches the interpreter" in output(
        "ttl-run", folder, "--check", "--trace", trace, "--timeline", timeline
    )
    assert json.loads(trace.read_text())["traceEvents"]
    assert not [node for node in ElementTree.parse(timeline).iter() if TRAP in node.tag]


@pytest.mark.parametrize("target", ["ttmetal", "ascendc"])
@pytest.mark.parametrize("name", NAMES, ids=range(len(NAMES)))
def test_the_name_of_a_function(tmp_path, name, target):
    compile_and_check(tmp_path, GATED.read_text().replace("@gated", "@" + quoted(name)), target)


@pytest.mark.parametrize("target", ["ttmetal", "ascendc"])
def test_threads_and_signposts(tmp_path, target):
    text = SWAP.read_text()
    for thread, name in {"reader": "main", "compute": HOSTILE, "writer": "../x"}.items():
        text = text.replace(f"@{thread}", "@" + quoted(name))
    mark = f"ttl.signpost {quoted(HOSTILE)}"
    text = re.sub(r"(ttl\.store|ttl\.wait) .*", lambda op: f"{mark}\n{op[0]}\n{mark} {{is_end}}", text)
    compile_and_check(tmp_path, text, target)


@pytest.mark.parametrize("target", ["ttmetal", "ascendc"])
@pytest.mark.parametrize(
    "names",
    [
        ["class", "for", "int", "tile_regs_acquire", "kernel_main", "a.b-c", "$", "this"],
        ["NULL", "errno", "linux", "DataCopy", "half", "uint32_t", "AscendC", "__LINE__"],
        ["pipe", "tile", "cb_wait_front", "copy_tile", "TensorAccessor", "MATH", "GM_ADDR", "assert"],
    ],
    ids=["keywords", "macros", "api"],
)
def test_the_names_of_values(tmp_path, names, target):
    new = dict(zip(["x_buf", "out_buf", "i", "pair", "x", "out", "a", "block"], names, strict=True))
    text = re.sub(r"%(\w+)", lambda value: "%" + new.get(value[1], value[1]), SWAP.read_text())
    compile_and_check(tmp_path, text, target)
