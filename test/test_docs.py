"""Runs the commands and the code of the manual, and checks its links and generated parts.

Each page runs from top to bottom in a folder of its own. Only a reference page has examples/ there.

    ```python   is executed. One that defines an operation is kernel.py, and one may start with `# NAME.py`.
    ```mlir     is parsed, and saved under the name of its first function.
    ```sh       has its lines that start with `ttl-` run. The others need a network or a device.
    ```console  likewise has its `$` lines run, and any output shown is compared; `...` stands for any text.
"""

import os
import re
import runpy
import shlex
import shutil
import subprocess
import sysconfig

import pytest

import ttl_compiler as ttl
from support.commands import EXAMPLES, call, output
from support.running import ROOT
from ttl_compiler import limits
from ttl_compiler.interp import budget

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
INSTALLED = re.compile(r"(?<![\w/])\.venv/bin/")
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def run(line):
    """The exit status, and what a terminal would show."""
    if line.startswith("ttl-") and not re.search(r"[|<>&;$*]", line):
        done = call(*shlex.split(line, comments=True))
        return done.status, done.err + done.out
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    done = subprocess.run(line, shell=True, env=os.environ | {"PATH": path}, capture_output=True, text=True)
    return done.returncode, done.stderr + done.stdout


def trimmed(text):
    return "\n".join(line.rstrip() for line in text.strip("\n").splitlines())


def run_session(text):
    for line, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", text, re.MULTILINE):
        if line.startswith(("make", "git", "pip", "python3 -m venv")):
            continue
        status, printed = run(line)
        assert status == ("error: " in shown), f"{line}\n{printed}"
        pattern = ".*".join(map(re.escape, re.split(r"\n?\s*\.\.\.\n?", trimmed(shown))))
        assert not pattern or re.fullmatch(pattern, trimmed(printed), re.DOTALL), f"{line}\n{printed}"


@each_page
def test_commands_and_code(page, tmp_path, monkeypatch):
    if page.parent.name in ("reference", "internals"):
        shutil.copytree(EXAMPLES, tmp_path / "examples")
        (tmp_path / "test").symlink_to(ROOT / "test")
    monkeypatch.chdir(tmp_path)
    names = {"__name__": __name__}
    for language, block in FENCE.findall(page.read_text()):
        text = INSTALLED.sub("", block.replace("\\\n", ""))
        if language == "python" and (named := re.match(r"# (\w+\.py)\n", text)):
            (tmp_path / named[1]).write_text(text)
        elif language == "python" and re.search(r"@ttl\.(operation|kernel)", text):
            (tmp_path / "kernel.py").write_text(text)
            output("ttl-run", "kernel.py")
        elif language == "python":
            exec(compile(text, page.name, "exec"), names)
        elif language == "mlir":
            ttl.parse(text, name=page.name)
            (tmp_path / f"{re.search(r'func @(.*?)[(]', text)[1]}.mlir").write_text(text)
        elif language == "console":
            run_session(text)
        elif language == "sh":
            for line in re.findall(r"(?m)^ttl-.*", text):
                status, printed = run(line)
                assert status == 0, f"{line}\n{printed}"


@each_page
def test_links(page):
    for path, anchor in re.findall(
        r"\]\((?!https?:)([^)#]*)#?([^)]*)\)",
        FENCE.sub("", re.sub(r"(?s)```.*?```|`[^`\n]*`", "", page.read_text())),
    ):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text())
            assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]


def test_generated_parts_are_current():
    script = runpy.run_path(str(ROOT / "docs" / "generate.py"))
    for page in script["PAGES"]:
        assert script["regenerated"](page.read_text()) == page.read_text(), "run python docs/generate.py"


@pytest.mark.parametrize("name", ["ttl-opt", "ttl-compile", "ttl-run"])
def test_every_option_is_documented(name):
    flags = re.findall(r"(?m)(?:^  |, )(--?\w[\w-]*)", output(name, "--help").partition("options:")[2])
    page = (ROOT / "docs/reference/commands.md").read_text()
    assert not [flag for flag in flags if f"`{flag}" not in page and flag != "-h"]


def test_the_limits_are_documented():
    section = (ROOT / "docs/reference/commands.md").read_text().partition("## Limits")[2]
    units = {"": 1, " MiB": 1 << 20, " GiB": 1 << 30}
    rows = re.findall(r"\| ([\d,]+)( [MG]iB)? \|", section.partition("| A chip has")[0])
    shown = [int(n.replace(",", "")) * units[unit] for n, unit in rows]
    names = ["FILE_BYTES", "NESTING", "CORES", "TENSORS", "RANK", "BLOCK_COUNT", "TENSOR_BYTES"]
    names += ["CALL_DEPTH", "THREAD_OPS", "THREAD_STEPS"]
    assert shown == [
        *(getattr(limits, f"MAX_{name}") for name in names),
        budget.MAX_STEPS,
        budget.MAX_BLOCK_ELEMENTS,
    ]


def test_every_public_name_is_documented_and_the_example_pass_is_quoted_whole():
    page = (ROOT / "docs/reference/python-api.md").read_text()
    assert not [name for name in ttl.__all__ if f"`{name}" not in page]
    assert (EXAMPLES / "reciprocals.py").read_text().split("\n", 2)[2] in page
