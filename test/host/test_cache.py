"""The build cache: what it builds, keeps and evicts."""

import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from ttl_compiler.diagnostics import RunError
from ttl_compiler.host.cache import Lease

THIRD = 330_000
"""Three entries of this size fit in 1 MiB."""


@pytest.fixture(autouse=True)
def builds(tmp_path, monkeypatch):
    monkeypatch.setenv("TTL_CACHE_DIR", str(tmp_path))
    monkeypatch.setenv("TTL_CACHE_MIB", "1")
    return tmp_path / "builds"


def make(scratch):
    (scratch / "out").write_bytes(bytes(THIRD))
    return scratch / "out"


def use(*names, make=make):
    for name in names:
        time.sleep(0.012)  # The clock of a file system is coarse.
        with Lease() as lease:
            entry = lease.fetch(name, make)
    return entry


def kept(builds):
    names = sorted(os.listdir(builds))
    assert names[1::2] == [f"{name}.sum" for name in names[::2]]
    return "".join(names[::2])


def test_an_entry_is_built_once_and_again_when_damaged():
    made = []

    def slowly(scratch):
        made.append(scratch)
        time.sleep(0.05)
        return make(scratch)

    with ThreadPoolExecutor(4) as pool:
        (entry,) = set(pool.map(lambda name: use(name, make=slowly), "aaaa"))
    assert len(made) == 1
    assert entry.parent.stat().st_mode & 0o077 == 0
    entry.write_text("part")
    assert use("a").stat().st_size == THIRD
    entry.parent.chmod(0o777)
    with pytest.raises(RunError, match="other users can write"):
        use("a")


def test_what_was_used_least_recently_goes(builds):
    use(*"abcad")
    assert kept(builds) == "acd"
    use(*"cb")
    assert kept(builds) == "bcd"


def test_what_is_in_use_stays(builds, monkeypatch):
    with Lease() as lease:
        lease.fetch("a", make)
        use(*"bcd")
        assert kept(builds) == "acd"
        monkeypatch.setenv("TTL_CACHE_MIB", "0")
        use("e")
        assert kept(builds) == "ae"
    use("f")
    assert kept(builds) == "f"


def test_a_build_in_progress_stays_and_a_failed_one_goes(builds, monkeypatch):
    monkeypatch.setenv("TTL_CACHE_MIB", "0")
    with pytest.raises(ZeroDivisionError):
        use("a", make=lambda _: 1 / 0)
    assert kept(builds) == ""
    use("b", make=lambda scratch: use("c") and make(scratch))
    assert kept(builds) == "b"


def test_processes_that_evict_all_they_can_keep_their_own_entries(builds, monkeypatch):
    monkeypatch.setenv("TTL_CACHE_MIB", "0")
    script = """if True:
        import random, time
        from ttl_compiler.host.cache import Lease
        for name in random.choices("abc", k=300):
            with Lease() as lease:
                entry = lease.fetch(name, lambda at: (at / "out").write_text(name) and at / "out")
                inode = entry.stat().st_ino
                time.sleep(0.001)
                assert (entry.read_text(), entry.stat().st_ino) == (name, inode)
    """
    processes = [subprocess.Popen([sys.executable, "-c", script]) for _ in range(3)]
    assert [process.wait() for process in processes] == [0] * 3
    use("d")
    assert kept(builds) == "d"


@pytest.mark.parametrize("text", ["-1", "2G", "0.5"])
def test_a_cap_that_is_no_count_is_refused(monkeypatch, text):
    monkeypatch.setenv("TTL_CACHE_MIB", text)
    with pytest.raises(RunError, match=f"TTL_CACHE_MIB is '{text}', but must be a whole number of MiB"):
        use("a")
