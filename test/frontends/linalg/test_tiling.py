"""The tiling rule: the vendor's examples, exact cover, and the emitted C++ against the Python."""

import doctest
import os
import subprocess

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import ttl_compiler
from support.commands import GATED
from ttl_compiler.analysis import tiling as rule
from ttl_compiler.analysis.tiling import MAX_LENGTH, CoreGroup, compute_tiling
from ttl_compiler.diagnostics import InputError
from ttl_compiler.host.toolchain import Compiler
from ttl_compiler.targets.ascendc.emitter import tiling as emitted

LENGTHS = st.one_of(
    st.integers(0, 30_000),
    st.integers(2**32 - 2000, 2**32 + 2000),
    st.integers(0, 2**40),
    st.integers(MAX_LENGTH - 2000, MAX_LENGTH),
)
SETTINGS = [(48, 16, 15_616), (40, 8, 160), (8, 16, 320), (1, 8, 8), (64, 1024, 4096)]


@pytest.mark.parametrize(
    ("length", "ub_blocks", "former", "tail"),
    [
        (2048, 100, None, (8, 256, 0, 0, 256)),
        (1999, 100, (5, 256, 0, 0, 256), (3, 240, 0, 0, 240)),
        (256_000, 200, None, (8, 32_000, 10, 3200, 0)),
        (260_096, 200, None, (8, 32_512, 10, 3200, 512)),
        (256_064, 200, (4, 32_016, 10, 3200, 16), (4, 32_000, 10, 3200, 0)),
        (258_112, 200, (4, 32_272, 10, 3200, 272), (4, 32_256, 10, 3200, 256)),
        # The guide prints 8 x 238 here, which is not aligned; its own formulas give this.
        (1904, 100, (7, 240, 0, 0, 240), (1, 224, 0, 0, 224)),
    ],
)
def test_worked_examples_of_the_ascend_c_guide(length, ub_blocks, former, tail):
    tiling = compute_tiling(length, cores=8, align=16, tile_length=16 * ub_blocks)
    assert tiling.tail == CoreGroup(*tail)
    assert tiling.former == CoreGroup(*former) if former else tiling.former.cores == 0


@settings(derandomize=True, max_examples=400, deadline=None)
@given(LENGTHS, st.integers(1, 64), st.sampled_from([1, 8, 16, 1024]), st.integers(1, 2000))
@example(784, 48, 16, 20)  # The guide's formulas lose the last 16 elements,
@example(1296, 40, 8, 20)
@example(2433, 8, 16, 20)  # leave the former cores' last tile unset,
@example(17, 8, 16, 20)  # launch empty cores,
@example(4_294_967_281, 48, 16, 20)  # and wrap at 32 bits.
def test_every_element_is_covered_once(length, cores, align, units):
    tiling = compute_tiling(length, cores=cores, align=align, tile_length=units * align)
    assert tiling.cores == min(cores, -(-length // align))
    covered = 0
    for core in range(tiling.cores):
        start, count = tiling.span(core)
        group = tiling.former if core < tiling.former.cores else tiling.tail
        assert start == covered and start % align == 0 and count > 0
        assert count == group.length or (core == tiling.cores - 1 and group.length - count < align)
        assert group.tiles * group.tile_length + group.last_tile_length == group.length
        assert group.last_tile_length < units * align
        covered += count
    assert covered == length
    assert tiling.span(tiling.cores) == tiling.span(cores + 3) == (length, 0)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"length": -1}, "the length is -1"),
        ({"length": MAX_LENGTH + 1}, "from 0 to 2\\^60"),
        ({"cores": 0}, "cores is 0"),
        ({"align": 0}, "align is 0"),
        ({"tile_length": 24}, "a multiple of 16"),
    ],
)
def test_bad_arguments_are_refused(change, message):
    with pytest.raises(InputError, match=message):
        compute_tiling(**{"length": 5, "cores": 8, "align": 16, "tile_length": 32} | change)


def test_the_example_in_the_docstring():
    assert doctest.testmod(rule) == (0, 3)


@pytest.fixture(scope="module")
def host_tiling(tmp_path_factory):
    """Runs the emitted ComputeTiling of SETTINGS[index] on some lengths, or on a null pointer."""
    folder = tmp_path_factory.mktemp("tiling")
    source = ['#include <cstdio>\n#include <cstdlib>\n#include "tiling_data.h"']
    for index, (cores, align, tile_length) in enumerate(SETTINGS):
        files = emitted.files(cores=cores, align=align, tile_length=tile_length)
        (folder / "tiling_data.h").write_text(files["tiling_data.h"])
        source.append(f"namespace n{index} {{\n{files['tiling.h'].replace('#pragma once', '')}}}")
    functions = ", ".join(f"n{index}::ComputeTiling" for index in range(len(SETTINGS)))
    fields = compute_tiling(0, cores=1, align=1, tile_length=1).to_json()
    prints = "".join(f'std::printf("%llu ", (unsigned long long)t.{field});' for field in fields)
    source.append(f"""
        int main(int argc, char** argv) {{
          bool (*functions[])(uint64_t, TilingData*) = {{{functions}}};
          auto compute = functions[std::atoi(argv[1])];
          if (argc == 2) return !compute(1, nullptr);
          for (int i = 2; i < argc; ++i) {{
            TilingData t;
            if (!compute(std::strtoull(argv[i], nullptr, 10), &t)) return 1;
            {prints} std::puts("");
          }}
        }}""")
    (folder / "main.cpp").write_text("\n".join(source))
    flags = ["-std=c++11", "-O2", "-Wall", "-Wextra", "-Werror"]
    subprocess.run([os.environ.get("CXX", "g++"), *flags, "main.cpp", "-o", "main"], cwd=folder, check=True)
    return lambda *arguments: subprocess.run(
        [folder / "main", *map(str, arguments)], capture_output=True, text=True
    )


@settings(derandomize=True, max_examples=60, deadline=None)
@given(index=st.integers(0, len(SETTINGS) - 1), lengths=st.lists(LENGTHS, min_size=20, max_size=40))
@example(index=0, lengths=range(3000))
@example(index=1, lengths=range(3000))
@example(index=2, lengths=[2433, 2**32 - 15, 2**32, MAX_LENGTH])
def test_the_emitted_function_equals_the_python(host_tiling, index, lengths):
    cores, align, tile_length = SETTINGS[index]
    got = [list(map(int, line.split())) for line in host_tiling(index, *lengths).stdout.splitlines()]
    tilings = (compute_tiling(n, cores=cores, align=align, tile_length=tile_length) for n in lengths)
    assert got == [list(tiling.to_json().values()) for tiling in tilings]


@pytest.mark.parametrize(("lengths", "reason"), [([], "tiling is null"), ([2**64 - 1], "the limit is 2^60")])
def test_the_emitted_function_checks_its_arguments(host_tiling, lengths, reason):
    done = host_tiling(0, *lengths)
    assert done.returncode == 1 and reason in done.stderr


@pytest.mark.parametrize(
    ("length", "lines"),
    [
        (None, ["Length given at launch: up to 8 cores, in units of 16 elements"]),
        (0, ["Length 0: 0 of 8 cores, in units of 16 elements"]),
        (
            2433,
            [
                "Length 2433: 8 of 8 cores, in units of 16 elements",
                "          cores  elements  full tiles  last tile",
                "  former      1       320           1          0",
                "    tail      7       304           0        304",
                "  The last core is cut to 289 elements",
            ],
        ),
    ],
)
def test_table(length, lines):
    table = emitted.table(length, cores=8, align=16, tile_length=320, ub_used=3840, ub_size=188_160)
    assert table.splitlines() == [*lines, "UB: 3840 of 188160 bytes, for tiles of 320 elements"]


def test_the_tiling_header_leaves_macros_as_it_found_them(tmp_path):
    ttl_compiler.compile(ttl_compiler.load(GATED), "ascendc").save(tmp_path)
    text = '#define TTL_PREDICT_TRUE mine\n#include "tiling.h"\n'
    text += "TTL_COLD_CODE TTL_PREDICT_FALSE(x) TTL_PREDICT_TRUE"
    command = [*Compiler.find().command, "-E", "-P", "-x", "c++", "-I", tmp_path, "-"]
    expanded = subprocess.run(command, input=text, capture_output=True, text=True, check=True).stdout
    assert expanded.split()[-3:] == ["TTL_COLD_CODE", "TTL_PREDICT_FALSE(x)", "mine"]
