"""The files of a compiled AICore kernel."""

import math

from xdsl.dialects.builtin import ModuleOp, StringAttr

from ttl_compiler.analysis.tiling import compute_tiling
from ttl_compiler.diagnostics import error, plural
from ttl_compiler.ir.threads import flat_of, launch_grid
from ttl_compiler.target import Package
from ttl_compiler.targets.ascendc import dialect as ascendc
from ttl_compiler.targets.ascendc.chips import AscendChip, ascend_chip
from ttl_compiler.targets.ascendc.emitter import binding, cube, direct_launch, host, operator, tiling
from ttl_compiler.targets.ascendc.emitter.host import workspace_bytes
from ttl_compiler.targets.ascendc.emitter.kernel import KernelClass, own_name
from ttl_compiler.targets.ascendc.emitter.usage import usage
from ttl_compiler.targets.cpp.lines import Listing, line_table
from ttl_compiler.targets.cpp.text import identifier
from ttl_compiler.targets.launching import launcher_text

_BANNER = "// Written by ttl-compiler.\n"
_INCLUDE = '#include "kernel_operator.h"\n'
_BODY_HEAD = f'#pragma once\n\n{_INCLUDE}#include "tiling_data.h"\n'
_QUALIFIERS = {
    "vector": "__vector__",
    "cube": "__cube__",
    "mix_1_1": "__mix__(1, 1)",
    "mix_1_2": "__mix__(1, 2)",
}


def source(module: ModuleOp) -> str:
    """The kernel's own C++."""
    return "\n".join(listing.text for listing in _sources(module, KernelClass(module)).values())


def folder(module: ModuleOp) -> tuple[dict[str, str], dict[str, object]]:
    kernel, flat, chip = KernelClass(module), flat_of(module), _chip(module)
    sources, tensors = _sources(module, kernel), [argument.spec for argument in kernel.arguments]
    parameters, cores = list(range(len(tensors))), _blocks(module)
    made = {name: listing.text for name, listing in sources.items()}
    program: dict[str, object] = {
        "chip": chip.name,
        "tensors": [spec.to_json() for spec in tensors],
        "kernels": [{"file": "kernel.cpp", "entry": _entry(module), "tensors": parameters}],
    }
    if kernel.cube:
        program["kernel_type"] = kernel.type
    if each := workspace_bytes(module):
        program["workspace"] = cores * each
    if flat is None:
        program["block_dim"] = cores
    else:
        rule = {"cores": cores, "align": flat.align.data, "tile_length": flat.tile_length.data}
        made |= tiling.files(**rule)
        program["host_tiling"] = tiling.HOST_TILING
        if flat.total_length is not None:
            program["tiling"] = compute_tiling(flat.total_length, **rule).to_json()
    made |= line_table(module, {name: listing for name, listing in sources.items() if listing.origins})
    return made, program


def launchers(package: Package) -> tuple[dict[str, str], str]:
    files = {"host.h": host.header(), "launch.py": launcher_text(__name__, name=package.name)}
    bound = binding.files(package)
    return files | direct_launch.files(package) | bound | operator.files(package), usage(package, bool(bound))


def summary(module: ModuleOp) -> str:
    """A few lines on the cores and on UB."""
    flat, cores, size = flat_of(module), math.prod(launch_grid(module)), _chip(module).ub_bytes
    used = host.ub_bytes(module)
    if flat is None:
        has_tasks = any(isinstance(op, ascendc.TaskOp) for op in module.ops)
        schedule = "copies scheduled at run time" if has_tasks else "threads fused into one order"
        far = f"\nworkspace: {each} bytes of GM a core" if (each := workspace_bytes(module)) else ""
        vector = f"{schedule}\nUB: {used} of {size} bytes{far}"
        if (op := ascendc.cube_of(module)) is None:
            return f"{plural(cores, 'core')}, {vector}"
        head = f"{plural(cores, 'core')} on {plural(_blocks(module), 'cube core')}"
        beside = "as many" if op.halves is None else "twice as many"
        return head if op.mixed is None else f"{head} and {beside} vector cores, {vector}"
    rule = {"cores": cores, "align": flat.align.data, "tile_length": flat.tile_length.data}
    return tiling.table(flat.total_length, **rule, ub_used=used, ub_size=size)


def _blocks(module: ModuleOp) -> int:
    """A launch has no more blocks than the chip has cube cores, if it uses those."""
    cores = math.prod(launch_grid(module))
    return min(cores, _chip(module).cube_cores) if ascendc.cube_of(module) else cores


def _cube_entry(module: ModuleOp, kernel: KernelClass, op: ascendc.CubeOp) -> tuple[list[str], list[str]]:
    """Parameters and statements. The rings follow the vector cores' own parts of the workspace."""
    tensors, context = kernel.parameters[: len(kernel.arguments)], [*kernel.context]
    cores = math.prod(launch_grid(module))
    group = "GetBlockIdx()" if op.halves is None else "cube_group"
    places = f"for (uint32_t place = {group}; place < {cores}; place += GetBlockNum())"
    multiply = [
        "InitSocState();",
        "Cube cube;",
        "cube.Start();",
        f"{places} RunCube({', '.join(['cube', *context, *tensors])});",
    ]
    lines, signature = [f"using namespace {kernel.namespace};"], kernel.signature()
    lines += [f"const uint32_t {group} = GetBlockIdx() / GetTaskRatio();"] * (op.halves is not None)
    if size := cube.ring_bytes(op):
        workspace = kernel.parameters[-1] if kernel.workspace else "workspace_rings"
        signature += [] if kernel.workspace else [f"GM_ADDR {workspace}"]
        start = f"{workspace} + {_blocks(module) * (workspace_bytes(module) - size)} + {group} * {size}"
        results = ascendc.RINGS["operands"] * op.slot_bytes["operands"]
        lines += [
            f"GM_ADDR cube_slots = {start};",
            f"Rings rings{{{{cube_slots}}, {{cube_slots + {results}}}}};",
        ]
    multiply += ["rings.results.Finish();"] * bool(size) + ["cube.Finish();"]
    if op.mixed is None:
        return signature, [*lines, *multiply]
    rest = [
        *_scope(places, _run(kernel, [*context, *kernel.parameters])),
        *["rings.operands.Finish();"] * bool(size),
    ]
    return signature, [*lines, *_scope("if ASCEND_IS_AIC", multiply), *_scope("if ASCEND_IS_AIV", rest)]


def _scope(head: str, statements: list[str]) -> list[str]:
    return [f"{head} {{", *(f"    {line}" for line in statements), "}"]


def _sources(module: ModuleOp, kernel: KernelClass) -> dict[str, Listing]:
    """A flat kernel's code has its own header. The entry comes last, where operator.py looks for it."""
    flat, names, signature = flat_of(module), kernel.parameters, kernel.signature()
    entry, classes = (
        f'extern "C" __global__ {_QUALIFIERS[kernel.type]} void {_entry(module)}',
        kernel.listing(),
    )
    names = [*names, "tiling"] if flat else names
    signature, run = (
        _cube_entry(module, kernel, kernel.cube) if kernel.cube else (signature, _run(kernel, names))
    )
    if flat is None:
        return {
            "kernel.cpp": classes.between(f"{_BANNER}{_INCLUDE}\n", f"\n{_function(entry, signature, run)}")
        }
    inline = _function("__aicore__ inline void KernelBody", [*signature, "const TilingData& tiling"], run)
    call = _function(entry, [*signature, "TilingData tiling"], [f"KernelBody({', '.join(names)});"])
    return {
        "kernel_body.h": classes.between(f"{_BANNER}{_BODY_HEAD}\n", f"\n{inline}"),
        "kernel.cpp": Listing(f'{_BANNER}#include "kernel_body.h"\n\n{call}'),
    }


def _run(kernel: KernelClass, arguments: list[str]) -> list[str]:
    """As a member, the `TPipe` would keep the device's compiler from folding the other members."""
    construct = f"{kernel.namespace}::Kernel kernel{{{', '.join(['pipe', *arguments])}}};"
    return ["AscendC::TPipe pipe;", construct, "kernel.Process();"]


def _function(head: str, parameters: list[str], statements: list[str]) -> str:
    return "\n".join(_scope(f"{head}({', '.join(parameters)})", statements)) + "\n"


def _chip(module: ModuleOp) -> AscendChip:
    if not isinstance(name := module.attributes[ascendc.CHIP], StringAttr):
        raise error(module, f"{ascendc.CHIP} is {name}, but must be the name of a chip")
    return ascend_chip(name.data)


def _entry(module: ModuleOp) -> str:
    flat = flat_of(module)
    return f"{identifier(flat.kernel_name.data, 'flat') if flat else 'ttl'}_{own_name(module) or 'kernel'}"
