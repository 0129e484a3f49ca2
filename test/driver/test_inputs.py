"""Text and arrays as they really come."""

import codecs
import gzip
import io
import json
import re
import zipfile

import numpy as np
import pytest

import ttl_compiler as ttl
from support.commands import GATED, SWAP, failure, output
from ttl_compiler.arrays import round_to

TEXT = SWAP.read_text()
WINDOWS = TEXT.replace("\n", "\r\n")
SAVED = {
    "byte-order mark": codecs.BOM_UTF8 + TEXT.encode(),
    "PowerShell redirect": codecs.BOM_UTF16_LE + WINDOWS.encode("utf-16-le"),
    "UTF-16 big-endian": codecs.BOM_UTF16_BE + TEXT.encode("utf-16-be"),
    "UTF-16 with no mark": TEXT.encode("utf-16-le"),
    "UTF-32": TEXT.encode("utf-32"),
    "CRLF": WINDOWS.encode(),
    "CR": TEXT.replace("\n", "\r").encode(),
    "tabs": TEXT.replace("  ", "\t").encode(),
    "no last newline": TEXT.rstrip().encode(),
    "non-ASCII comment": ("// 交换 naïve \u2028 ✓\n" + TEXT).encode(),
    "Latin-1 comment": ("// naïve\n" + TEXT).encode("latin-1"),
    "terminal colours": TEXT.replace("func.func", "\x1b[1;32mfunc.func\x1b[0m").encode(),
}


@pytest.mark.parametrize("form", SAVED)
def test_any_way_of_saving_gives_the_same_result(tmp_path, form):
    (path := tmp_path / "my kernel ü.mlir").write_bytes(SAVED[form])
    clean = output("ttl-opt", SWAP)
    assert output("ttl-opt", path) == output("ttl-opt", stdin=SAVED[form]) == clean


@pytest.mark.parametrize("target", ["ttmetal", "ascendc"])
def test_a_folder_with_an_odd_name_runs(tmp_path, target):
    (path := tmp_path / "my kernel.mlir").write_bytes(SAVED["PowerShell redirect"])
    output("ttl-compile", path, "--target", target, "-o", folder := tmp_path / "my 'out' $ü")
    assert "arg1 matches the interpreter" in output("ttl-run", folder, "--check")


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"ML\xefR\x0dMLIR19\0", "this is MLIR bytecode: print it as text first"),
        (
            b"import ttl\n\n@ttl.operation(grid=(1, 1))\ndef f(x): ...",
            "this is Python, .* whose name ends in .py",
        ),
        (b"PK\x03\x04", "this is a zip or .npz archive, not MLIR text: arrays go after --inputs"),
        (b"\x93NUMPY", "this is a NumPy array"),
        (gzip.compress(TEXT.encode(), mtime=0), "this is a gzip archive"),
    ],
    ids=["bytecode", "python", "npz", "npy", "gzip"],
)
def test_another_kind_of_file_is_named(data, message):
    assert re.match(f"<stdin>:1:1: error: {message}", failure("ttl-opt", stdin=data))


def test_a_python_file_that_mentions_mlir_is_still_python(tmp_path):
    (path := tmp_path / "kernel.py").write_text("import ttl\n# Each thread becomes a func.func.\n")
    with pytest.raises(ttl.InputError, match="this is Python"):
        ttl.load(path)


X = np.zeros((32, 256), np.float32)
ROW = np.ones(8, np.float32)


@pytest.mark.parametrize(
    ("kernel", "arrays", "message"),
    [
        (SWAP, {"x": X}, "there is no tensor 'x': the kernel has arg0, arg1"),
        (SWAP, {"arg1": X}, "arg0 is missing: the kernel reads it, as 32x256 bf16"),
        (SWAP, {"arg0": X.T}, "arg0 has shape (256, 32), but the kernel wants 32x256 bf16"),
        (SWAP, {"arg0": X.astype(np.uint16)}, "arg0 has type uint16, but must be a float array"),
        (SWAP, {"arg0": X.astype(complex)}, "arg0 has type complex128"),
        (SWAP, {"arg0": np.array([{}])}, "arg0 holds Python objects, which are never loaded"),
        (GATED, {"arg0": ROW, "arg1": ROW[:3]}, "arg1 has shape (3,), but arg0 has shape (8,)"),
        (GATED, {"arg0": X, "arg1": X}, "arg0 has shape (32, 256), but the kernel wants ? f32"),
    ],
)
def test_a_wrong_array_is_refused_by_name(tmp_path, kernel, arrays, message):
    np.savez(path := tmp_path / "in.npz", **arrays)
    messages = failure("ttl-run", kernel, "--inputs", path, "-o", tmp_path / "out.npz")
    assert messages.startswith(f"{path}:1:1: error: {message}")
    assert not (tmp_path / "out.npz").exists()


def test_arrays_must_have_the_length_given(tmp_path):
    np.savez(path := tmp_path / "in.npz", arg0=ROW, arg1=ROW)
    assert "do not have the length 9" in failure("ttl-run", GATED, "--inputs", path, "--length", 9)


def test_a_damaged_or_lying_archive_is_refused(tmp_path):
    np.savez(path := tmp_path / "in.npz", arg0=X)
    for data in (path.read_bytes()[:-40], b"", b"1,2,3\n"):
        path.write_bytes(data)
        assert "this is not a whole .npz file" in failure("ttl-run", SWAP, "--inputs", path)
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        header, {"descr": "<f4", "fortran_order": False, "shape": (1 << 40,)}
    )
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("arg0.npy", header.getvalue())
    assert "passes the limit of 4 GiB" in failure("ttl-run", SWAP, "--inputs", path)


@pytest.mark.parametrize("dtype", [">f4", np.float64, np.float16])
def test_any_float_array_is_taken(tmp_path, dtype):
    x = np.arange(32 * 256).reshape(256, 32).T % 128
    np.savez_compressed(tmp_path / "in.npz", arg0=x.astype(dtype))
    output("ttl-run", SWAP, "--inputs", tmp_path / "in.npz", "-o", tmp_path / "out")
    with np.load(tmp_path / "out") as written:
        assert list(written) == ["arg1"]
        np.testing.assert_array_equal(written["arg1"][:, :32], x[:, 32:64])


def test_bf16_rounds_to_even_and_keeps_what_is_not_finite():
    values = [257, 259, 257.5, 3.4e38, -np.inf, np.nan]
    np.testing.assert_array_equal(round_to(values, "bf16"), [256, 260, 258, np.inf, -np.inf, np.nan])


def test_a_damaged_or_later_program_json_is_refused(tmp_path):
    output("ttl-compile", SWAP, "--target", "ttmetal", "-o", tmp_path)
    text = (path := tmp_path / "program.json").read_text()
    path.write_text(text[:100])
    assert "program.json is damaged" in failure("ttl-run", tmp_path)
    path.write_text(json.dumps(json.loads(text) | {"format": 3}))
    assert "has format 3, but this version of ttl-compiler reads up to 2" in failure("ttl-run", tmp_path)
