"""The swimlane protocol by itself, with its failures forced. protocol.cpp has the scenarios."""

import platform
import shutil
import subprocess
from collections import namedtuple
from pathlib import Path

import pytest

from ttl_compiler.host import MODELS
from ttl_compiler.host.toolchain import Compiler

HOST = MODELS / "common"
Account = namedtuple("Account", "total collected dropped silent_loss refusals distinct_ids unflushed")


def compile_to(program, *arguments):
    includes = [f"-I{HOST / 'include'}", f"-I{HOST}"]
    command = [*Compiler.find().command, "-std=c++17", "-pthread", *includes, *arguments, "-o", program]
    return subprocess.run(command, capture_output=True, text=True)


def build(program, *flags):
    sources = [Path(__file__).with_name("protocol.cpp"), HOST / "swimlane/collector.cpp"]
    done = compile_to(program, "-O1", "-Wall", "-Wextra", "-Werror", *flags, *sources)
    assert done.returncode == 0, done.stderr


def numbers(command, scenario):
    done = subprocess.run([*command, scenario], capture_output=True, text=True, timeout=300)
    assert (done.returncode, done.stderr) == (0, "")
    return tuple(map(int, done.stdout.split()))


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    build(program := tmp_path_factory.mktemp("protocol") / "plain")
    return [program]


@pytest.fixture(scope="module")
def sanitized(tmp_path_factory):
    folder = tmp_path_factory.mktemp("protocol")
    (folder / "empty.cpp").write_text("int main() {}")
    if compile_to(folder / "empty", "-fsanitize=thread", folder / "empty.cpp").returncode:
        pytest.skip("the compiler has no ThreadSanitizer")
    # Older runtimes cannot start under the address randomisation of newer kernels.
    prefixes = [["setarch", platform.machine(), "-R"]] * bool(shutil.which("setarch")) + [[]]
    for prefix in prefixes:
        if subprocess.run([*prefix, folder / "empty"], capture_output=True).returncode == 0:
            build(folder / "sanitized", "-g", "-fsanitize=thread")
            return [*prefix, folder / "sanitized"]
    pytest.skip("ThreadSanitizer does not start on this system")


@pytest.mark.parametrize(
    ("scenario", "total", "collected", "dropped", "silent_loss"),
    [
        ("no_failure", 8, 8, 0, 0),
        ("free_queue_stays_empty", 6, 4, 0, 2),
        ("ready_queue_full_at_rotation", 6, 4, 0, 2),
        ("ready_queue_full_at_both", 6, 0, 4, 2),
        ("first_rotation_fails", 26, 22, 0, 4),
        ("counters_wrap", 2**32 + 5, 8, 2**32 - 3, 0),
    ],
)
def test_a_core_s_pool_accounts_for_every_task(plain, scenario, total, collected, dropped, silent_loss):
    assert numbers(plain, scenario) == Account(
        total, collected, dropped, silent_loss, refusals=silent_loss, distinct_ids=collected, unflushed=0
    )


def test_a_core_that_starts_before_its_scheduler_finds_its_head_later(plain):
    assert numbers(plain, "head_comes_late") == Account(3, 3, 0, 0, refusals=1, distinct_ids=3, unflushed=0)


@pytest.mark.parametrize(
    ("scenario", "collected", "dropped"),
    [
        ("task_pool_without_buffers", 3, 8),
        ("phase_pool_without_buffers", 5, 6),
        ("phase_pool_with_a_full_queue", 7, 4),
    ],
)
def test_a_scheduler_s_own_pool_counts_what_it_drops(plain, scenario, collected, dropped):
    assert numbers(plain, scenario) == Account(11, collected, dropped, 0, 0, 0, 0)


def test_three_threads_and_a_slow_collector_have_no_race(sanitized):
    lossy = Account(*numbers(sanitized, "lossy_threads"))
    assert lossy.total == 20001
    assert lossy.silent_loss == lossy.refusals
    assert lossy.distinct_ids == lossy.collected >= 4 * 64
    assert numbers(sanitized, "blocking_threads") == Account(20001, 20001, 0, 0, 0, 20001, 0)


@pytest.mark.parametrize("build", ["plain", "sanitized"])
def test_the_head_alone_orders_a_new_buffer(request, build):
    assert numbers(request.getfixturevalue(build), "poll_head") == (256, 0)
