"""Calls a command in this process, which is many times quicker than starting one."""

import importlib
import io
import os
import sys
import tempfile
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import ttl_compiler as ttl
from support.running import ROOT

EXAMPLES = ROOT / "examples"
SWAP = EXAMPLES / "swap_pairs.mlir"
GATED = EXAMPLES / "gated.mlir"


class Done(NamedTuple):
    status: int
    out: str
    err: str


def call(name, *arguments, stdin=""):
    """Runs ttl-opt, ttl-compile or ttl-run. `stdin` is text or bytes."""
    main = importlib.import_module(f"ttl_compiler.tools.{name.removeprefix('ttl-')}").main
    given = io.TextIOWrapper(io.BytesIO(stdin if isinstance(stdin, bytes) else stdin.encode()))
    out, err = io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True), io.StringIO()
    with (
        redirect_stdout(out),
        redirect_stderr(err),
        mock.patch.object(sys, "stdin", given),
        mock.patch.dict(os.environ, TTL_TRACEBACK=""),
        mock.patch("ttl_compiler.tools.command.prepare_process"),
    ):
        try:
            status = main([str(argument) for argument in arguments])
        except SystemExit as stop:
            status = stop.code
    return Done(status, out.buffer.getvalue().decode(), err.getvalue())


def output(name, *arguments, stdin=""):
    """What a call that must succeed prints."""
    done = call(name, *arguments, stdin=stdin)
    assert done.status == 0, done.err
    return done.out


def failure(name, *arguments, stdin="", status=1):
    """The messages of a call that must fail, and not by a bug."""
    done = call(name, *arguments, stdin=stdin)
    assert done.status == status, done.err
    assert "internal error" not in done.err
    return done.err


def contents(folder):
    """The bytes of every file under `folder`, by relative path."""
    return {p.relative_to(folder).as_posix(): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def tensor_flags(tensors):
    return [f"--tensor={tensor}" for tensor in tensors]


def python_module(source, *tensors):
    """The IR of the operation in some Python source."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "kernel.py").write_text(source)
        return ttl.parse(output("ttl-opt", Path(folder, "kernel.py"), *tensor_flags(tensors)))
