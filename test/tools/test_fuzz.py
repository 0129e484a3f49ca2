"""Mutates our own examples and cases. Each mutant must compile, or get a located error, in good time.

The run is short and seeded. TTL_FUZZ_SECONDS=900 makes a long one from a random seed, or from TTL_FUZZ_SEED,
which goes on after a fault and keeps one mutant for each kind. Add -s to watch it.
"""

import itertools
import os
import random
import re
import signal
import time
import traceback
from collections import Counter
from contextlib import contextmanager

import pytest

import ttl_compiler as ttl
from support.running import CASES, ROOT
from ttl_compiler.driver.compile import pipeline
from ttl_compiler.passes.manager import known_passes
from ttl_compiler.registry import TARGETS
from ttl_compiler.target import Options

QUICK_MUTANTS = 150
CPU_SECONDS_EACH = 20
NUMBERS = [0, 1, 1, 2, 2, 3, 4, 5, 7, 8, 32, 33, -1, 65536, 2**31, 2**32 + 1, 2**63 - 1, -(2**63), 10**30]
SCRAPS = [*'(){}<>[]%@#!^"\\,:=?*-x\n\0é', "->", "//", "loc(", "0x", "1e999", "tensor<", "module {", "^bb1:"]
FAMILIES = [
    ["ttl.cb_wait", "ttl.cb_reserve"],
    ["ttl.cb_pop", "ttl.cb_push"],
    ["ttl.add", "ttl.sub", "ttl.mul", "ttl.div", "ttl.max", "ttl.gt", "ttl.matmul"],
    ["ttl.exp", "ttl.neg", "ttl.sqrt", "ttl.gelu", "ttl.transpose", "ttl.snapshot"],
    ["arith.addi", "arith.subi", "arith.muli", "arith.divsi", "arith.remsi", "arith.shli", "arith.xori"],
    ["arith.addf", "arith.mulf", "arith.divf", "arith.remf", "math.powf", "arith.maximumf"],
    ["ttl.core_x", "ttl.core_y"],
    ["thread<noc>", "thread<compute>"],
    ["handle<read>", "handle<write>"],
    ["bf16", "f16", "f32", "f64", "i32"],
    ["index", "i64", "i1"],
]


def seeds():
    """The text of each sample, as written and as we print it after the synchronisation passes."""
    paths = sorted([*(ROOT / "examples").glob("*.mlir"), *CASES.rglob("*.mlir")])
    texts = [path.read_text() for path in paths if path.parent.name != "bench"]
    passes = "ttl-tile-elementwise,ttl-insert-copy-wait,ttl-auto-sync"
    for path in sorted((ROOT / "examples").glob("*.mlir")):
        module = ttl.run_passes(ttl.load(path), passes)
        texts += [path.read_text(), ttl.to_text(module), ttl.to_text(module, generic=True)] * 3
    return texts


def replace_one(text, pattern, rng, make):
    if not (matches := list(re.finditer(pattern, text))):
        return text
    match = rng.choice(matches)
    return text[: match.start()] + str(make(match)) + text[match.end() :]


def change_lines(text, rng):
    """Drops, repeats or moves a line. Those with no result are preferred, as the text then still parses."""
    lines = text.split("\n")
    plain = [i for i, line in enumerate(lines) if re.match(r"\s*ttl\.", line)]
    at = rng.choice(plain) if plain and rng.random() < 0.7 else rng.randrange(len(lines))
    line = lines.pop(at)
    for _ in range(rng.choice([0, 1, 1, 2])):
        lines.insert(max(0, at + rng.randint(-4, 4)), line)
    return "\n".join(lines)


def change_operand(text, rng):
    def earlier(match):
        return rng.choice(re.findall(r"%\w+", text[: match.start()])[-16:] or [match[0]])

    return replace_one(text, r"%\w+\b(?! =)", rng, earlier)


def change_number(text, rng):
    places = [r"(?<=constant )\d+", r"(?<== )\d+", r"(?<![\w%.])\d+"]
    return replace_one(text, rng.choice(places), rng, lambda _: rng.choice(NUMBERS))


def change_word(text, rng):
    family = rng.choice([family for family in FAMILIES if any(word in text for word in family)] or FAMILIES)
    pattern = rf"\b(?:{'|'.join(map(re.escape, family))})(?!\w)"
    if rng.random() < 0.3:
        return re.sub(pattern, rng.choice(family), text)
    return replace_one(text, pattern, rng, lambda _: rng.choice(family))


def change_shape(text, rng):
    """Changes a block's shape, or a block_count, everywhere at once, so that the types still agree."""
    if not (found := re.findall(r"<\[(\d+), (\d+)\], ", text)):
        return text.replace("?", str(rng.choice(NUMBERS)))
    (rows, columns), new = rng.choice(found), rng.choice(NUMBERS)
    if rng.random() < 0.5:
        text = re.sub(r"block_count = 2\b", f"block_count = {new}", text)
        return re.sub(r"(>|!tile), 2>", rf"\1, {new}>", text)
    text = text.replace(f"[{rows}, {columns}], !", f"[{rows}, {new}], !")
    return text.replace(f"<{rows}x{columns}x", f"<{rows}x{new}x")


def add_attribute(text, rng):
    count, offset = rng.choice(NUMBERS), rng.choice(NUMBERS)
    added = ["accumulate", "wraps", "ttl.flush", f"num_tiles = {count}, tile_offset = {offset}"]
    attribute = rng.choice([*added, f"num_tiles = {count}"])
    return replace_one(text, r"ttl\.\w+ [%\w, ]+(?= :)", rng, lambda match: f"{match[0]} {{{attribute}}}")


def change_characters(text, rng):
    at = rng.randrange(len(text) + 1)
    return text[:at] + rng.choice(["", *SCRAPS]) + text[at + rng.choice([0, 1, 1, 5, 60, len(text)]) :]


MUTATIONS = [
    *(change_lines, change_operand, change_number, change_word) * 2,
    *(change_shape, add_attribute, change_characters),
]


class HangError(BaseException):
    """Not an Exception, which the parser would report as a fault of the input."""


@contextmanager
def deadline():
    def expire(*_):
        raise HangError

    before = signal.signal(signal.SIGVTALRM, expire)
    signal.setitimer(signal.ITIMER_VIRTUAL, CPU_SECONDS_EACH)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)


def attempt(text, rng):
    """How far the text gets. Anything but a located ttl.Error escapes."""
    reached = "refused by the parser"
    try:
        module = ttl.parse(text)
        reached = "refused later"
        engine = rng.choice(["ttmetal", "ttmetal", "ascendc", "ascendc", "interp", "passes"])
        if engine == "interp":
            ttl.run(module)
        elif engine == "passes":
            start = pipeline(Options(rng.choice(list(TARGETS))), elementwise=True)
            ttl.run_passes(
                module, *start[: rng.randrange(len(start))], *rng.choices(list(known_passes()), k=2)
            )
        else:
            ttl.compile(module, engine, optimize=rng.random() < 0.8, checks=rng.random() < 0.2)
    except ttl.Error as refusal:
        for message in refusal.diagnostics:
            assert message.position or "MiB" in message.message, f"not located: {message}"
            assert "after the pass" not in str(message), f"a pass made wrong IR: {message}"
        return reached
    return "accepted"


@pytest.mark.long
def test_mutants_compile_or_get_a_located_error(tmp_path):
    seconds = float(os.environ.get("TTL_FUZZ_SECONDS", 0))
    first = int(os.environ.get("TTL_FUZZ_SEED", random.randrange(10**9) if seconds else 0))
    texts, outcomes, faults = seeds(), Counter(), {}
    end = time.monotonic() + seconds
    for seed in itertools.count(first) if seconds else range(first, first + QUICK_MUTANTS):
        if seconds and time.monotonic() > end:
            break
        rng = random.Random(seed)
        text = rng.choice(texts)
        for mutate in rng.choices(MUTATIONS, k=rng.choice([1, 1, 1, 2, 3])):
            text = mutate(text, rng)
        try:
            with deadline(), ttl.collect_diagnostics():
                outcomes[attempt(text, rng)] += 1
        except (Exception, HangError) as fault:
            frames = [f for f in traceback.extract_tb(fault.__traceback__) if "ttl_compiler" in f.filename]
            kind = f"{type(fault).__name__} at {frames[-1][:2] if frames else str(fault)[-60:]}"
            if kind not in faults:
                (mutant := tmp_path / f"{seed}.mlir").write_text(text)
                faults[kind] = f"{mutant}: {kind}: {str(fault)[:300]}"
                print(faults[kind], flush=True)
    print(f"from seed {first}: {dict(outcomes)}")
    assert not faults, "\n".join(faults.values())
    assert len(outcomes) == 3, "the mutants no longer reach every stage"
