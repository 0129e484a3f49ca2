"""A lowered module as a ttmetal folder: three kernels, program.json and launch.py."""

import json
from typing import NamedTuple

from xdsl.dialects import func
from xdsl.dialects.builtin import IntegerAttr, ModuleOp, StringAttr
from xdsl.utils.hints import isa

from ttl_compiler.diagnostics import error, plural
from ttl_compiler.formats import FORMATS, TILED
from ttl_compiler.ir.threads import tensor_indices, thread_functions, thread_kinds
from ttl_compiler.target import Package
from ttl_compiler.targets.cpp.lines import Listing, line_table
from ttl_compiler.targets.launching import launcher_text
from ttl_compiler.targets.ttmetal import dialect as ttkernel
from ttl_compiler.targets.ttmetal.chips import FIDELITIES, tensix_chip
from ttl_compiler.targets.ttmetal.dialect import BufferOp
from ttl_compiler.targets.ttmetal.emitter.kernels import kernel_source
from ttl_compiler.targets.ttmetal.placement import accessor_arguments, beside_tensors, tensor_entry
from ttl_compiler.targets.ttmetal.planning.needs import SHARED
from ttl_compiler.tensors import tile_bytes

_COMPUTE = "compute.cpp"
_USAGE = """\
## Build and call

It needs ttnn 0.74.0, which builds the kernels at the first call. With this folder on Python's path:

```python
import launch
{call}
```

Tensors are ttnn's, on the device and in `ttnn.TILE_LAYOUT`.
`python launch.py IN.npz OUT.npz` takes NumPy arrays.

## What has been run

The compile ran none of these kernels. Others from ttl-compiler have run on its host model, and with this
`launch.py` on ttsim, Tenstorrent's simulator, with an adapted kernel compiler and ttnn.
None has run on a card.
"""


class _Lowered(NamedTuple):
    launch: ttkernel.Launch
    threads: dict[str, func.FuncOp | None]
    """By file name, in the order of their kinds. A thread that is absent becomes an empty kernel."""
    buffers: dict[int, BufferOp]
    semaphores: int

    @staticmethod
    def of(module: ModuleOp) -> "_Lowered":
        launch = ttkernel.launch_of(module)
        threads: list[func.FuncOp | None] = [None] * 3
        buffers: dict[int, BufferOp] = {}
        for thread, kind in thread_kinds(thread_functions(module)).items():
            threads[kind] = thread
            for op in thread.body.ops:
                if isinstance(op, BufferOp):
                    if op.scratch is not None:
                        raise SHARED.missing(op)
                    if op.direct is not None or op.index.value.data not in buffers:
                        buffers[op.index.value.data] = op
        names = ["reader.cpp", _COMPUTE, "writer.cpp"]
        if _reads_tensors(threads[2]) and not _reads_tensors(threads[0]):
            names.reverse()
        count = module.attributes.get(ttkernel.SEMAPHORES)
        semaphores = count.value.data if isa(count, IntegerAttr) else 0
        return _Lowered(
            launch, dict(zip(names, threads, strict=True)), dict(sorted(buffers.items())), semaphores
        )

    def sources(self) -> dict[str, Listing]:
        return {
            file: kernel_source(
                thread, self.launch, len(self.buffers), self.semaphores, is_compute=file == _COMPUTE
            )
            for file, thread in self.threads.items()
        }

    def kernel(self, file: str) -> dict[str, object]:
        attributes = thread.attributes if (thread := self.threads[file]) else {}
        arguments = list(self.buffers)
        entry: dict[str, object] = {
            "file": file,
            "kind": "compute" if file == _COMPUTE else "dm",
            "tensors": tensor_indices(thread) if thread else (),
            "compile_time_args": arguments,
        }
        if file == _COMPUTE:
            return entry | {
                "fp32_dest_acc_en": ttkernel.WIDE_DST in attributes,
                "dst_full_sync_en": ttkernel.FULL_SYNC in attributes,
                "math_fidelity": _fidelity(thread, self.launch.chip),
                "unpack_to_dest_fp32": [index for index, op in self.buffers.items() if op.direct is not None],
            }
        for spec in self.launch.tensors:
            arguments += accessor_arguments(spec, self.launch.grid)
        return entry


def _fidelity(thread: func.FuncOp | None, chip: str) -> str:
    if thread is None or (given := thread.attributes.get(ttkernel.FIDELITY)) is None:
        multiplies = thread is not None and any(ttkernel.is_call(op, "matmul_block") for op in thread.walk())
        return tensix_chip(chip).best_fidelity(has_wide_matmul=multiplies)
    if not isinstance(given, StringAttr) or given.data not in FIDELITIES:
        raise error(thread, f"{ttkernel.FIDELITY} is {given}, but must be {' or '.join(FIDELITIES)}")
    return given.data


def _reads_tensors(thread: func.FuncOp | None) -> bool:
    reads = "noc_async_read_page", "read_first_row", "gather_element"
    return thread is not None and any(ttkernel.is_call(op, *reads) for op in thread.walk())


def source(module: ModuleOp) -> str:
    """The three kernels as one text."""
    return "\n".join(f"// {file}\n{text}" for file, (text, _) in _Lowered.of(module).sources().items())


def folder(module: ModuleOp) -> tuple[dict[str, str], dict[str, object]]:
    lowered = _Lowered.of(module)
    launch = lowered.launch
    program: dict[str, object] = {
        "chip": launch.chip,
        "grid": launch.grid,
        **({"flat": True} if launch.flat else {}),
        "tensors": [tensor_entry(spec, launch.grid) for spec in launch.tensors],
        **({"semaphores": [1, *[0] * (lowered.semaphores - 1)]} if lowered.semaphores else {}),
        "buffers": [
            {"index": index, "tiles": op.tiles.value.data, "dtype": op.dtype.data, "name": op.label.data}
            for index, op in lowered.buffers.items()
        ],
        "kernels": [lowered.kernel(file) for file in lowered.threads],
    }
    sources = lowered.sources()
    made = {file: text for file, (text, _) in sources.items()} | line_table(module, sources)
    return made, program


def launchers(package: Package) -> tuple[dict[str, str], str]:
    names = {"argument": list[str](), "result": list[str]()}
    for name, held in zip(package.names, package.program.tensors, strict=True):
        names.get(held.role, []).append(name)
    results = ", ".join(names["result"])
    call = f"{results}{' = ' * bool(results)}launch.call({', '.join(names['argument'])})"
    return {"launch.py": launcher()}, _USAGE.format(call=call)


def summary(module: ModuleOp) -> str:
    """What the kernel takes of the chip."""
    launch, _, buffers, semaphores = _Lowered.of(module)
    chip, size = (
        beside_tensors(tensix_chip(launch.chip), launch.tensors, launch.grid),
        sum(op.bytes for op in buffers.values()),
    )
    return (
        f"{chip.name}: {launch.grid[0]}x{launch.grid[1]} cores, each with {plural(len(buffers), 'buffer')} "
        f"in {size // 1024} of {chip.buffer_bytes // 1024} KiB of L1"
    ) + f", and {semaphores} semaphores" * bool(semaphores)


def launcher() -> str:
    """The text of launch.py, which is the same for every folder."""
    dtypes = "".join(f'    "{name}": ttnn.{FORMATS[name].ttnn},\n' for name in TILED)
    sizes = json.dumps({name: tile_bytes(name) for name in TILED})
    return launcher_text(__name__, dtypes=f"{{\n{dtypes}}}", tile_bytes=sizes)
