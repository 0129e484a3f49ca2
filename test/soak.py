"""Runs many random programs against NumPy: in the interpreter, and on both targets at both levels."""

import argparse
import itertools
import os
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

from support.programs import FAMILIES, failures, sample
from ttl_compiler.tools.command import prepare_process


def try_one(args, job):
    """A line for each failure. The program and its inputs are kept for `ttl-run`."""
    name, program = "{}-{}".format(*job), sample(*job)
    found = failures(program, args.target or ("interp", "ttmetal", "ascendc"))
    if found:
        args.keep.mkdir(parents=True, exist_ok=True)
        (args.keep / name).with_suffix(".py" if program.tensors else ".mlir").write_text(program.text)
        np.savez(args.keep / f"{name}.npz", **program.inputs)
    return [
        f"{name} on {where}: {repr(e) if not str(e) else str(e).splitlines()[0]}"
        for where, e in found.items()
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--programs", type=int, default=3000)
    parser.add_argument("--first", type=int, default=0, help="the first seed of each family")
    parser.add_argument("--family", action="append", choices=FAMILIES)
    parser.add_argument("--target", action="append", choices=("interp", "ttmetal", "ascendc"))
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--keep", type=Path, default=Path("build/soak"), help="gets the programs that fail")
    args = parser.parse_args()
    every = ((family, seed) for seed in itertools.count(args.first) for family in args.family or FAMILIES)
    jobs, failed = list(itertools.islice(every, args.programs)), Counter()
    with ProcessPoolExecutor(args.jobs, initializer=prepare_process) as pool:
        for (family, _), lines in zip(jobs, pool.map(partial(try_one, args), jobs), strict=True):
            failed[family] += bool(lines)
            for line in lines:
                print(line, flush=True)
    for family, count in Counter(family for family, _ in jobs).items():
        print(f"{family}: {count} programs, {failed[family]} failed")
    return int(failed.total() > 0)


if __name__ == "__main__":
    raise SystemExit(main())
