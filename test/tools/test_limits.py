"""Input past a limit is refused by name, quickly and within 2 GiB."""

import resource

import pytest

from support.commands import GATED, SWAP, failure, output
from support.running import command

KERNEL, FUNCTION = SWAP.read_text(), GATED.read_text()


def thread(body):
    head = "func.func @f() attributes {ttl.kernel_thread = #ttkernel.thread<compute>} {"
    return f"{head}\n%true = arith.constant true\n{body}\nreturn\n}}"


def bounded(name, *arguments, text=""):
    """Runs a command that is killed after 20 seconds of work, and has 2 GiB."""

    def limit():
        resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
        resource.setrlimit(resource.RLIMIT_DATA, (2 << 30, 2 << 30))

    return command(name, *arguments, input=text, preexec_fn=limit)


HUGE_CONSTANT = FUNCTION.replace("?", str(10**11)).replace("math.tanh %gate", "arith.constant dense<1.0>")
REFUSED = {
    "regions nest more than 100 deep": thread("scf.if %true {\n" * 5000 + "}\n" * 5000),
    "the text nests too deeply": "func.func private @f(" + "tuple<" * 100_000,
    "closing string literal": 'ttl.signpost "' + "x" * 1000,
    "written out, #a21 is over the limit of 32 MiB": "#a0 = [1]\n"
    + "".join(f"#a{i + 1} = [#a{i}, #a{i}]\n" for i in range(60))
    + "module attributes {ttl.launch_grid = #a60} {}",
    "this number has more than 1000 digits": thread(f"%0 = arith.constant {'9' * 10**6} : index"),
    "integers of more than 128 bits are not supported": thread("%0 = arith.constant 1 : i100000000000"),
    "which take 1144409 MiB": HUGE_CONSTANT.replace("1.0", '"0x0000803F"'),
    "the limit is 4096": KERNEL.replace("launch_grid = [1, 1]", "launch_grid = [100000, 100000]"),
    "the limit for a run on this computer is 4 GiB": HUGE_CONSTANT,
    "the interpreter's limit is 100000000": KERNEL.replace("constant 8 :", f"constant {10**12} :"),
    "the interpreter's limit is 16777216": thread(
        "%0 = ttl.fill 1.0 : tensor<9999x9999x!ttcore.tile<32x32, f32>>"
    ),
}


@pytest.mark.parametrize("message", REFUSED)
def test_past_a_limit(message):
    done = bounded("ttl-run", "-", text=REFUSED[message])
    assert done.returncode == 1
    assert done.stderr.startswith("<stdin>:")
    assert message in done.stderr
    assert len(done.stderr) < 1000


def test_a_file_with_no_end():
    done = bounded("ttl-opt", "/dev/zero")
    assert (done.returncode, done.stderr) == (
        1,
        "/dev/zero:1:1: error: the file is over the limit of 32 MiB\n",
    )


def test_millions_of_comments_are_within_the_limits():
    done = bounded("ttl-opt", text="// a\n" * 3_000_000 + KERNEL)
    assert (done.returncode, done.stdout) == (0, output("ttl-opt", SWAP))


def test_compiling_has_no_limit_on_the_size_of_tensors(tmp_path):
    done = bounded("ttl-compile", "-", "--target", "ascendc", "-o", tmp_path, text=HUGE_CONSTANT)
    assert done.stdout.startswith(f"Length {10**11}:")


@pytest.mark.parametrize("target", ["ttmetal", "ascendc"])
def test_nesting_up_to_the_limit_works(target):
    def nested(depth):
        loops = "".join(f"scf.for %k{i} = %c0 to %c1 step %c1 {{\n" for i in range(depth))
        last = "%second : !block, !block\n"
        return KERNEL.replace("%a = ", loops + "%a = ").replace(last, last + "}\n" * depth)

    assert "matches" in output("ttl-run", "-", "--target", target, "--check", stdin=nested(97))
    assert "more than 100 deep" in failure("ttl-run", "-", "--target", target, stdin=nested(98))
