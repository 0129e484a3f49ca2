"""The host C++ that the direct launch, the operator and the PyTorch binding share."""

import math
from collections.abc import Callable, Iterable
from pathlib import Path

from xdsl.dialects.builtin import ModuleOp

from ttl_compiler.analysis.tiling import MAX_LENGTH
from ttl_compiler.ir.threads import flat_of, launch_grid
from ttl_compiler.target import Package
from ttl_compiler.targets.ascendc import dialect as ascendc
from ttl_compiler.targets.ascendc.emitter import cube

_MOST_BLOCKS = 65535


def header() -> str:
    """host.h."""
    return Path(__file__).with_name("host.inc").read_text()


def ub_bytes(module: ModuleOp) -> int:
    used = sum(op.bytes for op in module.ops if isinstance(op, ascendc.QueueOp))
    return used + sum(op.bytes.value.data for op in module.ops if isinstance(op, ascendc.BufferOp))


def workspace_bytes(module: ModuleOp) -> int:
    """Of one block of the launch."""
    own = sum(op.bytes.value.data for op in module.ops if isinstance(op, ascendc.WorkspaceOp))
    return own * op.vector_cores + cube.ring_bytes(op) if (op := ascendc.cube_of(module)) else own


def is_flat(package: Package) -> bool:
    return any(flat_of(kernel.module) for kernel in package.kernels.values())


def most_size(package: Package) -> int:
    return package.program.most if package.is_program else MAX_LENGTH


def new_call(package: Package) -> str:
    return f"launch_host::Call call({most_size(package)});"


def sizes(package: Package, number: int) -> str:
    """The shape of a tensor, as `Call` takes it. An elementwise function has a variable for each axis."""
    spec, entries = package.program.tensors[number].spec, list[str]()
    lines = iter(spec.open)
    for axis, size in enumerate(spec.shape):
        if size is None and package.is_program:
            factor, offset = next(lines)
            entries.append(f"Size{{{offset}, {factor}}}")
        else:
            size = package.fixed_sizes.get(axis) if size is None else size
            entries.append(f"Size{{0, 1, {axis}}}" if size is None else f"Size{{{size}}}")
    return f"{{{', '.join(entries)}}}"


def blocks(package: Package, name: str) -> str:
    """How many blocks a kernel gets on `platform`. For a flat one, that is the most."""
    module, _, fields = package.kernels[name]
    cores, ub = math.prod(launch_grid(module)), ub_bytes(module)
    if ascendc.cube_of(module):
        return f"call.SharedBlocks(platform, true, {fields['block_dim']}, {ub})"
    if flat_of(module) and package.is_function:
        return f"call.SharedBlocks(platform, false, {package.options.cores or _MOST_BLOCKS}, {ub})"
    return f"call.FixedBlocks(platform, {cores}, {ub})"


def workspace(package: Package, name: str, blocks: str) -> str:
    """Its bytes. The places of a cube kernel's rings are fixed, however many blocks it gets."""
    module, _, fields = package.kernels[name]
    return (
        f"uint64_t{{{blocks}}} * {workspace_bytes(module)}"
        if flat_of(module)
        else str(fields.get("workspace", 0))
    )


def includes(package: Package, prefix: str = "") -> str:
    names = [
        *(f"{name}/kernel.cpp".lstrip("/") for name in package.kernels),
        *["tiling.h"] * is_flat(package),
    ]
    return "\n".join(f'#include "{prefix}{name}"' for name in [*names, "host.h"])


def plan(package: Package, refuse: str) -> list[str]:
    """Declares the blocks of each kernel and `workspace_bytes`. It needs `call`, `platform` and `length`.

    `refuse` is a statement that stops if `call` has a problem.
    """
    lines = [f"const uint32_t {_blocks(name)} = {blocks(package, name)};" for name in package.kernels]
    needs = ", ".join(workspace(package, name, _blocks(name)) for name in package.kernels) or "0"
    # Launches on one stream run one after another, and so can share the workspace.
    total = [f"const uint64_t workspace_bytes = std::max<uint64_t>({{{needs}}});"] * has_workspace(package)
    return [*lines, refuse, *total]


def has_workspace(package: Package) -> bool:
    return any("workspace" in kernel.fields for kernel in package.kernels.values())


def launches(package: Package, argument: Callable[[int], str], workspace: str, no_tiling: str) -> list[str]:
    """The `<<<...>>>` of each launch on `stream`, after `plan`. `no_tiling` is a statement that stops."""
    lines: list[str] = []
    for name, numbers, _ in package.program.launches:
        fields = package.kernels[name].fields
        arguments = ["static_cast<int32_t>(length)" if n is None else argument(n) for n in numbers]
        arguments += [workspace] * ("workspace" in fields)
        entry = fields["kernels"][0]["entry"]
        if "host_tiling" in fields:
            return [
                "TilingData tiling;",
                f"if (!ComputeTilingFor(blocks, length, &tiling)) {no_tiling}",
                "if (tiling.blockDim != 0) {",
                f"  {entry}<<<tiling.blockDim, 0, stream>>>({', '.join([*arguments, 'tiling'])});",
                "}",
            ]
        lines.append(f"{entry}<<<{_blocks(name)}, 0, stream>>>({', '.join(arguments)});")
    return lines


def indented(statements: Iterable[str]) -> str:
    return "".join(f"  {statement}\n" for statement in statements)


def _blocks(name: str) -> str:
    return f"{name}_blocks".lstrip("_")
