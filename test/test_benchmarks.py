"""The benchmark's own parts. Nothing here is timed."""

import subprocess
import sys

from support.running import ROOT, check


def script(name, *arguments):
    return subprocess.run(
        [sys.executable, ROOT / "benchmarks" / name, *arguments], capture_output=True, text=True
    )


def test_the_large_module_is_a_kernel_that_runs():
    text = script("large_module.py", "20").stdout
    assert text.count("ttl.store") == 40
    check(text, "ttmetal")


def test_a_peer_that_cannot_run_is_an_error():
    done = script("run.py", "emitted", "--peer", "/no/such/command")
    assert (done.returncode, done.stderr) == (
        1,
        "error: cannot run /no/such/command: No such file or directory\n",
    )


def test_an_unknown_section_is_a_wrong_call():
    done = script("run.py", "everything")
    assert done.returncode == 2
    assert "there is no section 'everything'" in done.stderr
