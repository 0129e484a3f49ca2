"""What a release has exposed keeps working. Add to Inputs/, and never change or remove what is there.

Inputs/format1 has IR and folders as release 0.1.0 wrote them, less the files that only a device needs.
"""

import inspect
import re
from pathlib import Path

import pytest

import ttl_compiler as ttl
from support.commands import EXAMPLES, output, tensor_flags
from support.running import assert_same
from ttl_compiler import lang
from ttl_compiler.dialects import ttl as dialect
from ttl_compiler.passes.manager import known_passes, pass_options

INPUTS = Path(__file__).parent / "Inputs"
SAMPLES = sorted((INPUTS / "format1").iterdir())
TARGETS = ["ttmetal", "ascendc"]


def parameters(function):
    """Those that a caller may give by position are numbered."""
    for number, parameter in enumerate(inspect.signature(function).parameters.values()):
        default = "" if parameter.default is parameter.empty else f"={parameter.default!r}"
        yield f"{number}:" * (parameter.kind != parameter.KEYWORD_ONLY) + parameter.name + default


def members(kind):
    ours = [base for base in kind.__mro__ if base.__module__.startswith("ttl_compiler")]
    names = {name for base in ours for name in (*vars(base), *vars(base).get("__annotations__", ()))}
    return sorted(name for name in names if not name.startswith("_"))


def surface():
    """The parts of each public thing, by its name."""
    found = {}
    for name in ttl.__all__:
        thing = getattr(ttl, name)
        found[name] = members(thing) if inspect.isclass(thing) else list(parameters(thing))
    found["lang"] = [*lang.__all__, *lang.utils.__all__]
    found |= {f"lang.{name}": list(parameters(getattr(lang, name))) for name in ("operation", "target")}
    found["lang.Operation"] = members(lang.Operation)
    found["dialects.ttl"] = dialect.__all__
    found["ops"] = [op.name for op in dialect.DIALECT.operations]
    found |= {f"--{name}": list(pass_options(load())) for name, load in known_passes().items()}
    for name in ("ttl-opt", "ttl-compile", "ttl-run"):
        found[name] = re.findall(
            r"(?m)(?:^  |, )(--?\w[\w-]*)", output(name, "--help").partition("options:")[2]
        )
    return found


def test_the_public_surface_is_the_one_recorded():
    """A part that is missing breaks users. One that is new must be recorded, and then stays for good."""
    entries = re.split(r"\n(?! )", (INPUTS / "surface.txt").read_text().strip())
    recorded = {name: set(parts) for name, *parts in map(str.split, entries)}
    assert {name: set(parts) for name, parts in surface().items()} == recorded


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda sample: sample.name)
def test_what_an_earlier_release_wrote_still_runs(sample):
    example, _, form = sample.stem.partition("-")
    tensors = ["96x128xbf16", "1x128xbf16", "96x128xbf16"] if example == "layer_norm" else []
    source = EXAMPLES / f"{example}.{'py' if tensors else 'mlir'}"
    reference = ttl.run(ttl.parse(output("ttl-opt", source, *tensor_flags(tensors))))
    if sample.is_dir():
        kernels = [sample]
    else:
        module = ttl.load(sample)
        kernels = [
            module,
            *(ttl.compile(module, target) for target in ([form] if form in TARGETS else TARGETS)),
        ]
    for kernel in kernels:
        assert_same(ttl.run(kernel, reference.inputs), reference, 3e-2 if example == "layer_norm" else 1e-5)
