"""Operations in Python, from a few lines for a thread."""

import textwrap

from support.commands import call, tensor_flags

_KERNEL = """\
import contextlib, functools, itertools, math
import ttl
{top}

@ttl.operation(grid={grid})
def kernel(source, out):
    given = ttl.make_dataflow_buffer_like(source, shape={shape}, block_count=3)
    made = ttl.make_dataflow_buffer_like(out, shape={out_shape})
{body}
    @ttl.datamovement()
    def reader():
        x, y = ttl.node(dims=2)
{reader}
    @ttl.compute()
    def compute():
        x, y = ttl.node(dims=2)
{compute}
    @ttl.datamovement()
    def writer():
        x, y = ttl.node(dims=2)
{writer}
"""


def source(*, top="", body="", reader="", compute="", writer="", grid=(3, 1), shape=(1, 1), out_shape=None):
    def block(text, levels):
        return textwrap.indent(textwrap.dedent(text).strip("\n"), "    " * levels)

    threads = {"reader": block(reader, 2), "compute": block(compute, 2), "writer": block(writer, 2)}
    shapes = {"grid": grid, "shape": shape, "out_shape": out_shape or shape}
    return _KERNEL.format(top=block(top, 0), body=block(body, 1), **shapes, **threads)


def run(folder, text, *options, tensors=("64x128xf32", "64x128xf32"), command="ttl-run"):
    """Saves the text as kernel.py, and gives it to a command."""
    (folder / "kernel.py").write_text(text)
    done = call(command, folder / "kernel.py", *tensor_flags(tensors), *options)
    assert "internal error" not in done.err, done.err
    return done
