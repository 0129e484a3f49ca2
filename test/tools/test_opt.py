"""ttl-opt has the habits of mlir-opt."""

import os
import re
import subprocess
import sysconfig
from pathlib import Path

import pytest

import ttl_compiler
from support.commands import GATED, SWAP, call, failure, output
from support.running import CASES, command


def opt(*arguments, stdin=""):
    return output("ttl-opt", *arguments, stdin=stdin)


def passes_run(*arguments):
    done = call("ttl-opt", SWAP, "--mlir-print-ir-before-all", *arguments)
    assert done.status == 0, done.err
    return re.findall(r"IR Dump Before (\S+)", done.err)


@pytest.mark.parametrize(
    "arguments",
    [
        ["--ttl-insert-cb-sync", "--cse", "--ttl-verify-protocol"],
        ["-ttl-insert-cb-sync", "-cse", "-ttl-verify-protocol=chip=blackhole"],
        ["-p", "ttl-insert-cb-sync,cse,ttl-verify-protocol{chip=blackhole checks=true}"],
        ["--ttl-insert-cb-sync", "-p", "cse", "--ttl-verify-protocol={checks}"],
        ["--pass-pipeline=builtin.module(ttl-insert-cb-sync, cse,\n ttl-verify-protocol{ checks=1 })"],
        ["-pass-pipeline", "builtin.module(any(ttl-insert-cb-sync),func.func(cse),ttl-verify-protocol)"],
    ],
)
def test_passes_run_in_the_order_given(arguments):
    assert passes_run(*arguments) == ["ttl-insert-cb-sync", "cse", "ttl-verify-protocol"]


def test_options_reach_their_pass():
    text = opt(GATED, "--ttl-tile-elementwise=cores=3 ub-blocks=4 chip=910B3")
    assert "ttl.launch_grid = [3" in text
    assert "tile_length = 32" in text


def test_auto_sync_is_its_two_passes():
    text = opt(SWAP, "--ttl-auto-sync")
    assert text == opt(SWAP, "--ttl-insert-cb-sync", "--ttl-coalesce-dfb-acquires")
    assert "ttl.cb_pop %x_buf {num_tiles = 2 : i64}" in text


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        ("--ttl-auto-snyc", "unknown pass or option '--ttl-auto-snyc'; did you mean '--ttl-auto-sync'?"),
        ("--split-input", "did you mean '--split-input-file'?"),
        ("--pass-pipeline=ttl-auto-snyc", "unknown pass 'ttl-auto-snyc'; did you mean 'ttl-auto-sync'?"),
        ("--pass-pipeline=builtin.module(cse", "the brackets of the pipeline"),
        ("--pass-pipeline=cse{", "cannot read the pipeline 'cse{'"),
        ("--cse=depth=1", "cse has no option 'depth': it has none"),
        ("--ttl-fit-rings=gro=true", "has no option 'gro': its options are chip, grow"),
        ("--ttl-fit-rings=grow=2", "the option 'grow' of ttl-fit-rings takes true or false"),
        ("--ttl-tile-elementwise=cores=many", "the option 'cores' of ttl-tile-elementwise takes an integer"),
        ("--ttl-fit-rings=chip=a,b", "takes one word"),
        ("--target=cuda", "invalid choice"),
        ("second.mlir", "unrecognized arguments"),
    ],
)
def test_a_wrong_call_has_status_2(argument, message):
    assert message in failure("ttl-opt", SWAP, argument, status=2)


@pytest.mark.parametrize("arguments", [[], ["-"]])
def test_standard_input(arguments):
    assert opt(*arguments, stdin=SWAP.read_text()) == opt(SWAP)


@pytest.mark.parametrize("text", ["", "// Only a comment."])
def test_no_ops_are_an_empty_module(text):
    assert opt(stdin=text) == "builtin.module {\n}\n"


def test_an_error_quotes_its_line_and_suggests_an_op():
    assert failure("ttl-opt", stdin="module {\n\t%0 = ttl.core_z : index\n}").splitlines() == [
        "<stdin>:2:2: error: unknown op 'ttl.core_z'; did you mean 'ttl.core_y'?",
        " %0 = ttl.core_z : index",
        " ^",
    ]


def test_a_long_line_is_quoted_around_the_caret():
    _, line, caret = failure("ttl-opt", stdin=" " * 500 + "ttl.nothing // " + "x" * 500).splitlines()
    assert len(line) < 170
    assert line[caret.index("^") :].startswith("ttl.nothing")


@pytest.mark.parametrize("form", ['loc("{}":2:5)', "loc(#place)", 'loc(callsite("f"("{}":2:5) at unknown))'])
def test_an_error_shows_the_python_line_too(tmp_path, form):
    kernel = tmp_path / "kernel.py"
    kernel.write_text("import ttl\n    block = buffer.wait()\n")
    text = SWAP.read_text().replace("count = 2} : !ring", f"count = 3}} : !ring {form.format(kernel)}", 1)
    lines = failure("ttl-opt", stdin=f'{text}#place = loc("{kernel}":2:5)\n').splitlines()
    assert lines[0].startswith("<stdin>:13:5: error: ")
    assert lines[3:] == [f"{kernel}:2:5: note: written here", "    block = buffer.wait()", "    ^"]


def test_a_location_in_a_missing_file_is_named_but_not_quoted():
    messages = failure("ttl-opt", stdin='%0 = ttl.fill 1.0 : tensor<1x1xi8> loc("gone.py":7:1)')
    assert messages.endswith("gone.py:7:1: note: written here\n")


def test_split_input_goes_on_after_an_error_and_keeps_line_numbers():
    text = (
        "%0 = ttl.core_x : index\n// -----\nttl.nothing\n// ----------\n// -----\n%0 = ttl.core_y : index\n"
    )
    done = call("ttl-opt", "--split-input-file", stdin=text)
    assert done.status == 1
    assert done.err.startswith("<stdin>:3:1: error: unknown op")
    assert [re.findall(r"core_\w", part) for part in done.out.split("// -----\n")] == [
        ["core_x"],
        [],
        ["core_y"],
    ]


@pytest.mark.parametrize(
    "text",
    [
        "ttl.nothing // expected-error {{unknown op}}",
        "// expected-error @+2 {{'ttl.nothing'}}\n\nttl.nothing",
        "ttl.nothing\n// expected-error@-1{{unknown op}}",
        "// expected-error @below {{unknown op}}\nttl.nothing",
        "ttl.nothing\n// expected-error @above {{unknown op}}",
        "ttl.nothing // expected-error-re {{unknown op '{{[a-z.]+}}'}}",
        "%0 = ttl.core_x : index",
    ],
)
def test_expected_errors_pass(text):
    done = call("ttl-opt", "--verify-diagnostics", stdin=text)
    assert (done.status, done.err) == (0, "")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("ttl.nothing", "1:1: error: unexpected error: unknown op"),
        ("// expected-error {{unknown op}}", '1:4: error: expected error "unknown op" was not produced'),
        ("ttl.nothing // expected-error {{other words}}", "was not produced"),
        ("ttl.nothing // expected-warning {{unknown op}}", "unexpected error"),
        ("ttl.nothing\n// expected-error {{unknown op}}", "was not produced"),
        ("ttl.nothing // expected-error {{unknown .*}}", "was not produced"),
        ("ttl.nothing // expected-error-re {{{{(}}}}", "the expectation has a wrong regular expression"),
    ],
)
def test_missing_and_unexpected_errors_fail(text, message):
    assert message in failure("ttl-opt", "--verify-diagnostics", stdin=text)


def test_warnings_remarks_and_notes_must_be_expected_too(tmp_path):
    plugin = tmp_path / "talk.py"
    plugin.write_text(
        "from xdsl.passes import ModulePass\n"
        "from ttl_compiler import note, remark, warn\n"
        "class Talk(ModulePass):\n"
        "    name = 'talk'\n"
        "    def apply(self, ctx, op):\n"
        "        warn(op, 'w', note(op, 'n'))\n"
        "        remark(op, 'r')\n"
    )
    arguments = ["--verify-diagnostics", "--load-pass-plugin", plugin, "--talk"]
    lines = {kind: f"// expected-{kind} @below {{{{{kind[0]}}}}}\n" for kind in ("warning", "note", "remark")}
    opt(*arguments, stdin="".join(lines.values()) + "module {}")
    for kind in lines:
        others = "".join(line for other, line in lines.items() if other != kind)
        assert f"unexpected {kind}" in failure("ttl-opt", *arguments, stdin=others + "module {}")


def test_dumps_and_timing_go_to_stderr():
    flags = ["--mlir-print-ir-before-all", "--mlir-print-ir-after-all", "--mlir-timing"]
    done = call("ttl-opt", SWAP, "--ttl-auto-sync", *flags)
    assert done.out == opt(SWAP, "--ttl-auto-sync")
    assert f"// -----// IR Dump Before ttl-auto-sync //----- //\n{opt(SWAP)}" in done.err
    assert f"// -----// IR Dump After ttl-auto-sync //----- //\n{done.out}" in done.err
    assert re.findall(r"\d%\)  (\S+)", done.err) == ["Parser", "ttl-auto-sync", "Output", "Total"]


def test_generic_form_and_locations_read_back():
    generic, located = opt(SWAP, "--mlir-print-op-generic"), opt(SWAP, "--mlir-print-debuginfo")
    assert '"ttl.cb_wait"(%x_buf)' in generic
    assert f'loc("{SWAP}":13:5)' in located
    assert opt(stdin=generic) == opt(stdin=located) == opt(SWAP)


def test_a_python_location_is_printed_as_it_was_given():
    text = opt(CASES / "forms" / "with_locations.mlir", "--ttl-auto-sync", "--mlir-print-debuginfo")
    assert re.search(r'ttl\.cb_pop .* loc\("\S+\.py":\d+:\d+\)', text)
    assert "fused" not in text


@pytest.mark.parametrize(
    ("target", "call_name"), [("ttmetal", "cb_wait_front(x_buf, 2)"), ("ascendc", "DeQue")]
)
def test_a_target_prints_cpp(target, call_name):
    assert call_name in opt(SWAP, "-t", target)


def test_the_list_of_passes_gives_options_and_summaries():
    assert re.search(r"--ttl-fit-rings='chip= grow='\n    Fit every buffer", opt("--list-passes"))


@pytest.mark.parametrize("name", ["ttl-opt", "ttl-compile", "ttl-run"])
def test_version_and_help(name):
    assert output(name, "--version") == f"{name} {ttl_compiler.__version__}\n"
    assert output(name, "--help").startswith(f"usage: {name}")


def test_an_output_file_is_replaced_only_on_success_and_keeps_its_mode(tmp_path):
    out = tmp_path / "out.mlir"
    out.write_text("earlier")
    out.chmod(0o600)
    failure("ttl-opt", "-o", out, stdin="ttl.nothing")
    assert out.read_text() == "earlier"
    assert opt(SWAP, "-o", out) == ""
    assert (out.read_text(), out.stat().st_mode & 0o777) == (opt(SWAP), 0o600)
    assert list(tmp_path.iterdir()) == [out]


def test_an_output_that_is_a_descriptor_is_written_not_replaced(tmp_path):
    with open(tmp_path / "log", "a") as log:
        print("earlier", file=log, flush=True)
        opt(SWAP, "-o", f"/dev/fd/{log.fileno()}")
    assert (tmp_path / "log").read_text() == "earlier\n" + opt(SWAP)


def test_files_that_cannot_be_used(tmp_path):
    assert "none.mlir:1:1: error: cannot read it: No such file" in failure("ttl-opt", tmp_path / "none.mlir")
    assert "cannot read it: Is a directory" in failure("ttl-opt", tmp_path)
    assert "cannot write it: No such file" in failure("ttl-opt", SWAP, "-o", tmp_path / "none" / "out")


@pytest.mark.parametrize("target", ["ttmetal", "ascendc"])
def test_output_is_the_same_from_run_to_run(target):
    arguments = [CASES / "math" / "attention.mlir", "-t", target, "--mlir-print-ir-after-all"]
    here = call("ttl-opt", *arguments)
    there = command("ttl-opt", *arguments, env=os.environ | {"PYTHONHASHSEED": "7"})
    assert (there.returncode, there.stdout, there.stderr) == here


def test_a_closed_pipe_is_quiet():
    reader, writer = os.pipe()
    os.close(reader)
    program = Path(sysconfig.get_path("scripts"), "ttl-opt")
    done = subprocess.run([program, SWAP], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (1, b"")


@pytest.mark.parametrize(
    ("problem", "status", "message"),
    [
        (KeyboardInterrupt, 130, "ttl-opt: interrupted"),
        (MemoryError, 1, "ttl-opt: error: out of memory"),
        (KeyError("x"), 1, "internal error: KeyError: 'x'\nnote: this is a bug; set TTL_TRACEBACK=1"),
    ],
)
def test_nothing_ends_in_a_traceback(monkeypatch, problem, status, message):
    def fail(path):
        raise problem

    monkeypatch.setattr("ttl_compiler.driver.files.read_source", fail)
    done = call("ttl-opt", SWAP)
    assert done.status == status
    assert message in done.err
