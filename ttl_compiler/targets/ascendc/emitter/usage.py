"""The README's sections on building and calling an AICore folder."""

from ttl_compiler.target import Package
from ttl_compiler.targets.ascendc.emitter.operator import operators, parameter_names

_DIRECT = """\
## Build and call

Each form needs CANN, with its `set_env.sh` sourced. A program that launches the kernels directly:

```sh
cmake -B build && cmake --build build
python launch.py IN.npz OUT.npz
```

Add `-DCMAKE_ASC_RUN_MODE=cpu` to the first `cmake` for CANN's CPU debug mode.
"""

_TORCH = """\
For PyTorch with torch_npu, as `torch.ops.ttl.{name}`. `python test.py --torch` tests this form.

```sh
cmake -S pytorch -B pytorch/build && cmake --build pytorch/build
```

```python
import launch
{call}
```
"""

_OPERATOR = """\
As a package of registered operators. Each is called through its `GetWorkspaceSize` function, as aclnn's are.

```sh
cmake -S operator -B operator/build && cmake --build operator/build --target binary package
operator/build/custom_opp_*.run
```

| Call{order} | Inputs | Attributes | Outputs |
|---|---|---|---|
"""

_NO_OPERATOR = """\
There is no registered operator: one needs an input, and outputs that it alone writes and does not read.
"""

_STATUS = """\
## What has been run

The compile ran none of these kernels. Others from ttl-compiler have run on its host model, with this host
code against mocks. None has been built with CANN or run on a device.
"""


def usage(package: Package, has_binding: bool) -> str:
    tensors, parts = package.program.tensors, [_DIRECT]
    if has_binding:
        given, results = (
            ", ".join(name for name, held in zip(package.names, tensors, strict=True) if held.role == role)
            for role in ("argument", "result")
        )
        parts.append(
            _TORCH.format(name=package.name, call=f"{results}{' = ' * bool(results)}launch.call({given})")
        )
    found, names = operators(package), parameter_names(package)
    table = _OPERATOR.format(order=", in this order on one stream" * (len(found) > 1))
    for each in found:
        cells = [[names[n] for n in numbers] for numbers in (each.inputs, each.scalars, each.outputs)]
        cells[1] += ["size (N)"] * each.takes_size
        table += f"| `aclnn{each.camel}` | {' | '.join(map(', '.join, cells))} |\n"
    parts.append(table if found else _NO_OPERATOR)
    if found and len(tensors) > len(package.program.signature):
        parts.append(
            "You allocate the other tensors that these take. `intermediates` in `program.json` has "
            "their types,\nand `constants/` has the constants' bytes in hex.\n"
        )
    return "\n".join([*parts, _STATUS])
