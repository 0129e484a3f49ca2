"""Which chip a kernel is compiled for, and what fits it."""

import json

import pytest

import ttl_compiler as ttl
from support.builder import Kernel
from support.commands import GATED
from support.running import check, module_of, refusal


def mover(count=1, shape=(32, 32), dtype="bf16", grid=(1, 1)):
    """Copies the last tile of a tensor through a buffer of `count` tiles."""
    k = Kernel(grid=grid)
    block, tensor, r = k.buffer(count=count, dtype=dtype), k.tensor(shape, dtype), k.reader
    r.read(tensor, [size - 1 for size in tensor.tiles], r.reserve(block))
    r.push(block)
    r.write(r.wait(block), k.tensor((32, 32 * grid[0]), dtype), [0, r.core("x")])
    return k.text()


def naming(architecture, text):
    if "module attributes {" not in text:
        return f"module attributes {{ttl.target_arch = {architecture}}} {{{text}}}"
    return text.replace("module attributes {", f"module attributes {{ttl.target_arch = {architecture}, ", 1)


def compiled(source, target="ttmetal", **options):
    """program.json, and the warnings."""
    with ttl.collect_diagnostics() as messages:
        files = ttl.compile(module_of(source), target, **options).files
    return json.loads(files["program.json"]), [str(m) for m in messages if m.severity == "warning"]


@pytest.mark.parametrize(("chip", "size"), [("wormhole", 1_393_600), ("blackhole", 1_461_504)])
def test_buffers_get_the_l1_that_ttnn_leaves(chip, size):
    assert compiled(mover(size // 2048), chip=chip)[0]["buffers"][0]["tiles"] == size // 2048
    assert f"{chip} has {size}" in refusal(mover(size // 2048 + 1), chip=chip)


def test_a_stored_folder_that_takes_more_still_runs_on_the_model(tmp_path):
    ttl.compile(module_of(mover()), "ttmetal").save(tmp_path)
    program = json.loads((tmp_path / "program.json").read_text())
    program["buffers"][0]["tiles"] = 716
    (tmp_path / "program.json").write_text(json.dumps(program))
    with ttl.collect_diagnostics() as messages:
        result = ttl.run(tmp_path)
    assert (result.outputs["arg1"] == result.inputs["arg0"]).all()
    assert ["ttnn leaves 1393600 on wormhole" in message.message for message in messages] == [True]


def test_every_pass_sees_the_chip_that_the_module_names():
    large = naming('"blackhole"', mover(700, grid=(13, 1)))
    program, warnings = compiled(large)
    assert (program["chip"], warnings) == ("blackhole", [])
    assert compiled(naming('"blackhole"', GATED.read_text()), cores=130)[0]["grid"] == [13, 10]
    lowered = ttl.run_passes(module_of(large), "ttl-verify-protocol,convert-ttl-to-ttkernel")
    assert "launch<blackhole" in ttl.to_text(lowered)
    assert compiled(naming('"wormhole_b0"', mover()), chip="wormhole")[1] == []


@pytest.mark.parametrize("architecture", ['"wormhole_b0"', '"quasar"'])
def test_the_option_overrides_the_module_with_a_warning(architecture):
    program, (warning,) = compiled(naming(architecture, mover()), chip="blackhole")
    assert program["chip"] == "blackhole"
    assert f":1: warning: ttl.target_arch is {architecture}, but --chip compiles for blackhole" in warning


@pytest.mark.parametrize("architecture", ['"quasar"', '""', "3 : i64"])
def test_an_unknown_architecture_is_refused_only_for_tensix(architecture):
    source = naming(architecture, mover())
    assert f"ttl.target_arch is {architecture}, which is not supported" in refusal(source)
    assert compiled(source, "ascendc")[1] == []


@pytest.mark.parametrize(
    ("chip", "dtype", "tiles"), [("wormhole", "bf16", 12 << 21), ("blackhole", "f32", 8 << 20)]
)
def test_a_tensor_must_lie_within_the_addresses_of_the_banks(chip, dtype, tiles):
    assert compiled(mover(shape=(32, 32 * tiles), dtype=dtype), chip=chip)[1] == []
    for shape in ((32, 32 * tiles + 1), (tiles + 1, 1, 1), (1 << 21, 1 << 22)):
        assert f"{chip} can address only" in refusal(mover(shape=shape, dtype=dtype), chip=chip)


def test_so_must_a_flat_one():
    most = 12 << 30
    assert compiled(GATED, length=most)[1] == []
    assert "tensor 0 has 12582913 tiles" in refusal(GATED, length=most + 1)
    assert "can address only" in refusal(GATED.read_text().replace("?", str(1 << 43)))


def test_an_aicore_has_offsets_of_64_bits():
    assert compiled(mover(shape=(1 << 21, 1 << 22)), "ascendc")[1] == []
    assert "Ascend910B1 can address only" in refusal(mover(shape=(1 << 40, 1 << 20, 1 << 20)), "ascendc")


@pytest.mark.parametrize("dtype", ["f32", "bf16"])
def test_a_reduction_leaves_the_rest_of_its_tile_zero_on_blackhole(dtype):
    """Its packer's mask lets each face's first row or element through."""
    k = Kernel()
    x, out, c = k.buffer(dtype=dtype), k.buffer(dtype=dtype), k.compute
    k.feed(x, blocks=1)
    k.drain(out, blocks=6)
    block = c.wait(x)
    for kind in "sum", "max":
        for axes in [0], [1], [0, 1]:
            c.store(c.reduce(kind, block, axes), c.reserve(out))
    check(k, "ttmetal", tolerance=1e-5 if dtype == "f32" else 1e-2, chip="blackhole")
