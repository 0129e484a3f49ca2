"""Runs this folder on seeded inputs, and compares its results with those in expected.json.

python test.py           on the device, through launch.py, which gets any other options
python test.py --model   on ttl-compiler's model of the device
python test.py --record  fills expected.json in, from ttl-compiler's interpreter

Written by ttl-compile. The test on a device needs no ttl-compiler.
"""

import importlib
import json
import math
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Arrays = Mapping[str, NDArray[Any]]

SAMPLES = 256


def noise(count: int, seed: int) -> NDArray[np.uint32]:
    """A hash of each position. NumPy's generators may change from one release to the next."""
    words = np.arange(count, dtype=np.uint32)
    words += np.uint32((seed + 1) * 0x9E3779B9 % 2**32)
    for factor in (0x85EBCA6B, 0xC2B2AE35):
        words ^= words >> np.uint32(15)
        words *= np.uint32(factor)
    return words >> np.uint32(8)


def inputs_of(test: Mapping[str, Any]) -> Arrays:
    """No float is zero, and each is exact in its type, so that nothing has to be rounded on the way in."""
    arrays: dict[str, NDArray[Any]] = {}
    for seed, (key, spec) in enumerate(test["inputs"].items()):
        dtype, most = spec["dtype"], 7 if spec["dtype"] == "bfp4" else 127
        values = np.arange(1, most + 1, dtype=np.float32) * 2 / (most + 1)
        if "f" not in dtype:
            values = np.arange(2 if dtype == "bool" else 50, dtype=np.int32)
        if test["signed"] and dtype[0] != "u" and dtype != "bool":
            values = np.concatenate([values, -values])
        arrays[key] = values[noise(math.prod(spec["shape"]), seed) % len(values)].reshape(spec["shape"])
    return arrays


def places(count: int) -> NDArray[Any]:
    """Which elements are stored: the first, the last, and one from each equal part."""
    if count <= SAMPLES:
        return np.arange(count)
    starts = np.arange(SAMPLES - 2, dtype=np.int64) * count // (SAMPLES - 2)
    return np.array([0, *(starts + noise(SAMPLES - 2, 0) % (count // (SAMPLES - 2))), count - 1])


def root_mean_square(array: NDArray[Any]) -> float:
    finite = array[np.isfinite(array)]
    return math.sqrt(np.square(finite, dtype=np.float64).sum() / max(finite.size, 1))


def summary(array: NDArray[Any]) -> dict[str, Any]:
    """Infinities and NaN, which a chip need not keep, are left out."""
    values = [float(value) for value in array.flat[places(array.size)]]
    digits = 7 if array.dtype.kind == "f" else 20
    return {
        "shape": array.shape,
        "is_exact": array.dtype.kind != "f",
        "is_finite": bool(np.isfinite(array).all()),
        "root_mean_square": float(f"{root_mean_square(array):.7g}"),
        "values": [float(f"{value:.{digits}g}") if math.isfinite(value) else None for value in values],
    }


def recorded(test: Mapping[str, Any], interpret: Callable[[Arrays], Arrays]) -> dict[str, Any]:
    """With its `outputs`. The inputs are positive, if others give results that are not finite."""
    for is_signed in (True, False):
        test = {key: value for key, value in test.items() if key != "reason"} | {"signed": is_signed}
        test["outputs"] = {key: summary(array) for key, array in interpret(inputs_of(test)).items()}
        if all(output["is_finite"] for output in test["outputs"].values()):
            break
    return dict(test)


def problem(want: Mapping[str, Any], got: NDArray[Any], tolerance: float) -> str | None:
    if list(got.shape) != want["shape"]:
        return f"has the shape {list(got.shape)}, not {want['shape']}"
    scale, where, values = want["root_mean_square"], places(got.size), np.array(want["values"], np.float64)
    allowed, found = 0 if want["is_exact"] else tolerance, got.flat[where].astype(np.float64)
    wrong = np.flatnonzero(~np.isclose(found, values, allowed, allowed * scale) & ~np.isnan(values))
    if wrong.size:
        first = [int(n) for n in np.unravel_index(where[wrong[0]], got.shape)]
        return (
            f"differs in {wrong.size} of {values.size} stored elements (tolerance {allowed:g}); "
            f"at {first} it is {found[wrong[0]]:g}, not {values[wrong[0]]:g}"
        )
    if want["is_finite"] and not np.isfinite(got).all():
        return "has elements that are not finite"
    if want["is_finite"] and abs(root_mean_square(got) - scale) > tolerance * scale:
        return f"has the root mean square {root_mean_square(got):g}, not {scale:g}"
    return None


def text_of(test: Mapping[str, Any]) -> str:
    return "{\n" + ",\n".join(f'  "{key}": {json.dumps(value)}' for key, value in test.items()) + "\n}\n"


def on_device(folder: Path, inputs: Arrays, options: list[str]) -> Arrays:
    with tempfile.TemporaryDirectory() as scratch:
        given, written = Path(scratch, "in.npz"), Path(scratch, "out.npz")
        np.savez(given, **dict[str, Any](inputs))
        if subprocess.run([sys.executable, folder / "launch.py", given, written, *options]).returncode:
            sys.exit("FAILED: launch.py gave no results")
        with np.load(written) as saved:
            return dict(saved)


def main(folder: Path, options: list[str]) -> int:
    file = folder / "expected.json"
    test = json.loads(file.read_text())
    if {"-h", "--help"} & {*options}:
        print(__doc__)
        return 0
    if options == ["--record"]:
        ttl = importlib.import_module("ttl_compiler")
        module = ttl.load(folder / "source.mlir")
        file.write_text(text_of(recorded(test, lambda inputs: ttl.run(module, inputs).outputs)))
        return 0
    if "outputs" not in test:
        sys.exit(
            f"No values are stored, as {test['reason']}. With ttl-compiler, run: python test.py --record"
        )
    if options == ["--model"]:
        results = importlib.import_module("ttl_compiler").run(folder, inputs_of(test)).outputs
    else:
        results = on_device(folder, inputs_of(test), options)
    verdicts: list[bool] = []
    for key, want in test["outputs"].items():
        count = sum(value is not None for value in want["values"])
        text = problem(want, results[key], test["tolerance"])
        print(f"{test['names'][key]} {text or f'matches in {count} stored elements'}")
        verdicts += [text is None] * bool(text or count)
    is_right = bool(verdicts) and all(verdicts)
    print("PASSED" if is_right else "FAILED" if verdicts else "FAILED: there was nothing to compare")
    return int(not is_right)


if __name__ == "__main__":
    sys.exit(main(Path(__file__).resolve().parent, sys.argv[1:]))
