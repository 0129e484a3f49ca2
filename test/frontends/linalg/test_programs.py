"""What holds of a tensor program's folder, beyond its values on everyday inputs."""

import json
import re
from unittest import mock

import numpy as np
import pytest

import ttl_compiler as ttl
from support.commands import call, failure, output
from support.programs.linalg import OPEN, Function, operands
from support.running import CASES, command, refusal
from ttl_compiler.driver.compile import pipeline
from ttl_compiler.target import Options
from ttl_compiler.targets.ttmetal.planning.sharing import plans

each_target = pytest.mark.parametrize("target", ["ttmetal", "ascendc"])


def case(name):
    return CASES / "tensor" / f"{name}.mlir"


def compiled(module, target, **options):
    with ttl.collect_diagnostics():
        return ttl.compile(module, target, **options)


def integers(*shape):
    return np.random.default_rng(0).integers(-9, 10, shape).astype(float)


def reduced(f, x, name, first, array):
    out = f.fill(x.shape[:1], x.dtype, first)
    return f.generic("ij->i", [x], out, [f"%r = arith.{name} %a, %out : {x.dtype}"], array)


def run(sample, target):
    module = sample.module()
    return ttl.run(module if target == "interp" else compiled(module, target), sample.inputs).outputs


@each_target
def test_one_folder_serves_no_row_one_row_and_more_rows_than_cores(target):
    f = Function(1)
    x = f.argument((OPEN, 3), "f32", integers(1, 3))
    sums = f.generic("ij->j", [x], f.fill((3,), "f32", 1), ["%r = arith.addf %a, %out : f32"], 0)
    kernel = compiled(f.sample(f.transpose(x, (1, 0)), sums).module(), target)
    for rows in 0, 1, 2100:
        outputs = ttl.run(kernel, [given := integers(rows, 3)]).outputs
        np.testing.assert_array_equal(outputs["arg1"], given.T)
        np.testing.assert_array_equal(outputs["arg2"], 1 + given.sum(0))


@each_target
def test_extremes_keep_nan_and_never_see_the_padding(target):
    array = -1 - np.abs(integers(4, 45))
    array[1, 44], array[2] = -np.nan, -np.inf
    f = Function()
    x = f.argument(array.shape, "f32", array)
    y = f.map([x], "f32", ["%r = math.absf %a : f32"], -array)
    extremes = reduced(f, x, "maximumf", -99, 0), reduced(f, y, "minimumf", 99, 0)
    outputs = run(f.sample(*extremes), target)
    np.testing.assert_array_equal(outputs["arg1"], array.max(1, initial=-99))
    np.testing.assert_array_equal(outputs["arg2"], np.abs(array).min(1, initial=99))


@pytest.mark.parametrize("target", ["interp", "ttmetal", "ascendc"])
def test_a_bf16_sum_is_kept_in_f32(target):
    f = Function()
    x = f.argument((2, 4096), "bf16", np.ones((2, 4096)))
    sample = f.sample(reduced(f, x, "addf", 0, 4096.0))
    sample.check(run(sample, target))


@each_target
def test_masks_and_bytes_go_in_and_out(target):
    f, array = Function(), integers(5, 37)
    x, keep = f.argument((5, 37), "f32", array * 10), f.argument((37,), "i1", array[0] > 0)
    chosen = ["%zero = arith.constant 0.0 : f32", "%r = arith.select %b, %a, %zero : f32"]
    y = f.map([x, keep], "f32", chosen, np.abs(x.array * keep.array))
    y = f.map([y], "f32", ["%r = math.absf %a : f32"], y.array)
    same = f.map([x, y], "i1", ["%r = arith.cmpf oeq, %a, %b : f32"], x.array == y.array)
    outputs = run(f.sample(f.cast(y, "i8"), same), target)
    assert (outputs["arg2"].dtype, outputs["arg3"].dtype) == (np.uint8, bool)
    np.testing.assert_array_equal(outputs["arg2"], y.array)
    np.testing.assert_array_equal(outputs["arg3"], same.array)


@each_target
def test_attention_never_writes_its_scores(target):
    text = case("attention").read_text()
    with ttl.collect_diagnostics():
        tiled = ttl.to_text(ttl.run_passes(ttl.parse(text), f"ttl-tile-tensors{{target={target}}}"))
    assert tiled.count("ttl.launch ") == 1
    assert '"workspace"' not in tiled


@each_target
def test_every_stage_reads_back_and_gives_the_same_code(target, tmp_path):
    f = Function()
    x = f.argument((OPEN, 5), "f32", integers(0, 5))
    module = f.sample(f.regroup(f.pad(x, [0, 1], [0, 0], 2), 1, (3, 2))).module()
    (tmp_path / "first.mlir").write_text(ttl.to_text(module))
    with ttl.collect_diagnostics():
        for step in pipeline(Options(target), elementwise=True):
            module = ttl.parse(ttl.to_text(ttl.run_passes(module, step)))
    (tmp_path / "last.mlir").write_text(ttl.to_text(module))
    first, last = (call("ttl-opt", tmp_path / f"{name}.mlir", "-t", target).out for name in ("first", "last"))
    assert first.count(";") == last.count(";") > 20


@each_target
def test_a_gather_may_depend_on_the_open_size(target):
    f = Function(37)
    x = f.argument((5, OPEN, 2), "f32", integers(5, 37, 2))
    padded = f.pad(f.transpose(x, (1, 2, 0)), [0, 0, 1], [0, 1, 0], 3)
    sample = f.sample(f.regroup(padded, 1, [18]))
    sample.check(run(sample, target))


def test_f32_broadcasts_find_their_tiles_where_intermediates_share_a_buffer():
    f = Function()
    x = f.argument((32, 32), "f32", integers(32, 32))
    rows = [f.argument((1, 32), "f32", integers(7 + n, 32)[-1:]) for n in range(12)]
    columns = [f.transpose(row, (1, 0)) for row in rows]
    for kind, join in ("addf", np.add), ("subf", np.subtract), ("maximumf", np.maximum):
        for column in columns:
            x = f.map([x, column], "f32", [f"%r = arith.{kind} %a, %b : f32"], join(x.array, column.array))
    sample = f.sample(x)
    with mock.patch(
        "ttl_compiler.targets.ttmetal.passes.ttkernel_share_buffers.plans", lambda x: [*plans(x)][-1:]
    ):
        sample.check(run(sample, "ttmetal"))


@pytest.mark.parametrize("target", ["interp", "ttmetal", "ascendc"])
def test_a_lookup_sees_nothing_but_its_element(target):
    f, array, labels = Function(), integers(33, 33), np.arange(33) * 5 % 33
    array[:, 0] = np.inf
    x, places = f.argument((33, 33), "f32", array), f.argument((33,), "i32", labels)
    body = ["%i = linalg.index 0 : index", "%j = arith.index_cast %a : i32 to index"]
    found = f.map([places], "f32", [*body, f"%r = tensor.extract {x.name}[%i, %j] : {x.type}"], 0)
    np.testing.assert_array_equal(run(f.sample(found), target)["arg2"], array[np.arange(33), labels])


@pytest.mark.parametrize("target", ["interp", "ascendc"])
def test_named_windows_and_a_negative_pad(target):
    f, image, weights = Function(), integers(1, 2, 7, 9), integers(3, 2, 2, 3)
    x, w = f.argument(image.shape, "f32", image), f.argument(weights.shape, "f32", weights)
    windows = np.lib.stride_tricks.sliding_window_view(image, (2, 5), (2, 3))[:, :, ::2, :, :, ::2]
    steps = "{strides = dense<[2, 1]> : vector<2xi64>, dilations = dense<[1, 2]> : vector<2xi64>}"

    def named(name, kernel, first, array):
        out = f.fill(array.shape, "f32", first)
        text = f"linalg.{name} {steps} {operands([x, kernel], out)} -> {out.type}"
        return f.value(text, array.shape, "f32", array)

    sums = named("conv_2d_nchw_fchw", w, 0, np.einsum("ncyxhw,fchw->nfyx", windows, weights))
    maxima = named("pooling_nchw_max", f.empty((2, 3), "f32"), -99, windows.max((4, 5)))
    sample = f.sample(sums, maxima, f.pad(x, [0, 0, 1, -2], [0, 0, -3, 1], 5))
    sample.check(run(sample, target))


def test_tiles_shrink_where_the_back_end_needs_more_memory_than_estimated():
    f = Function(45)
    x = f.pad(f.argument((OPEN, 7, 32), "f32", integers(45, 7, 32)), [0, 1, 3], [0, 3, 1], 5)
    body = ["%r = arith.minimumf %a, %out : f32"]
    least = f.generic("ijk->jk", [x], f.fill((11, 36), "f32", 99), body, x.array.min(0))
    sample = f.sample(f.pad(least, [0, 0], [1, 0], 0))
    with ttl.collect_diagnostics() as messages:
        kernel = ttl.compile(sample.module(), "ttmetal")
    assert len(messages) == len({*map(str, messages)})
    sample.check(ttl.run(kernel, sample.inputs).outputs)
    with ttl.collect_diagnostics(), pytest.raises(ttl.CompileError, match="more for intermediates"):
        ttl.run_passes(sample.module(), *pipeline(Options("ttmetal"), elementwise=True))


def test_the_fpu_may_overwrite_a_slot_that_held_integers():
    f = Function()
    x, y = (f.argument(shape, "bf16", integers(*shape)) for shape in [(7, 7), (7, 2)])
    body = ["%c = arith.constant -5 : i32", "%r = arith.andi %a, %c : i32"]
    masked = f.map([f.cast(y, "i32")], "i32", body, y.array.astype(int) & -5)
    sample = f.sample(f.concat([x, f.cast(masked, "bf16")], 1))
    sample.check(run(sample, "ttmetal"))


def test_a_tiled_slice_may_name_its_corner():
    f = Function(45)
    x = f.argument((3, OPEN, 40), "f32", integers(3, 45, 40))
    bias = f.argument((40,), "f32", integers(40))
    sample = f.sample(f.map([x, bias], "f32", ["%r = arith.addf %a, %b : f32"], x.array + bias.array))
    text = ttl.to_text(ttl.run_passes(sample.module(), "ttl-tile-tensors{target=ttmetal}"))

    def with_corner(corner):
        edited, count = re.subn(r" with (%\w+), (%\w+), (%\w+) \{tiled", corner + " {tiled", text)
        assert count == 3
        return ttl.parse(edited)

    for corner, divides in (r" with \1, \2, \3", False), ("", True):
        kernel = compiled(with_corner(corner), "ttmetal")
        assert ("/ (size" in kernel.files["kernel0/reader.cpp"]) == divides
        sample.check(ttl.run(kernel, sample.inputs).outputs)
    with pytest.raises(ttl.Error, match="is not the first of the tile"):
        ttl.run(with_corner(r" with \2, \1, \3"), sample.inputs)
    with pytest.raises(ttl.Error, match="is a matrix, a row and a column"):
        with_corner(r" with \1")


def test_tensix_refuses_the_short_tiles_of_an_aicore():
    tiled = ttl.run_passes(ttl.load(case("layer_norm")), "ttl-tile-tensors{target=ascendc}")
    assert "x32 are not supported for ttmetal" in refusal(tiled, "ttmetal")


def test_two_processes_write_the_same_folder(tmp_path):
    for name in "ab":
        assert not command("ttl-compile", case("rope"), "--target=ttmetal", "-o", tmp_path / name).returncode
    one, other = ({p.name: p.read_bytes() for p in (tmp_path / name).rglob("*.*")} for name in "ab")
    assert one == other


def test_a_compile_prints_kernels_tiles_and_former_and_tail_cores(tmp_path):
    printed = output("ttl-compile", case("layer_norm"), "--target=ascendc", "--cores=7", "-o", tmp_path)
    assert "1 launch\nkernel0: out in tiles of " in printed
    assert " former with " in printed
    assert " tail" in printed


def test_several_open_sizes_are_fixed_by_what_is_given(tmp_path):
    text = """func.func @f(%x: tensor<?x?xf32>, %o: tensor<?x?xf32>) -> tensor<?x?xf32> {
      %t = linalg.transpose ins(%x : tensor<?x?xf32>) outs(%o : tensor<?x?xf32>) permutation = [1, 0]
      return %t : tensor<?x?xf32>
    }"""
    (file := tmp_path / "f.mlir").write_text(text)
    common = file, "--target=ascendc", "-o", tmp_path / "out"
    assert "has 2 open sizes, and is compiled for all to be equal" in call("ttl-compile", *common).err
    assert "needs a --tensor for each" in failure("ttl-compile", *common, "--tensor=3x5xf32")
    flags = "--tensor=3x5xf32", "--tensor=5x3xf32"
    assert "compiled for the sizes given" in call("ttl-compile", *common, *flags).err
    np.savez(tmp_path / "in.npz", arg0=integers(3, 5), arg1=integers(5, 3))
    for source in [tmp_path / "out"], common[:2]:
        output("ttl-run", *source, "--inputs", tmp_path / "in.npz", "-o", tmp_path / "out.npz")
        np.testing.assert_array_equal(np.load(tmp_path / "out.npz")["arg2"], integers(3, 5).T)


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda fields: fields["launches"][0].update(kernel="other"), "other/program.json"),
        (lambda fields: fields["launches"][0]["arguments"].pop(), "are not those that kernel0 takes"),
        (lambda fields: fields["intermediates"][0].update(file="source.mlir"), "not all hex digits"),
        (lambda fields: fields["intermediates"][0].update(shape=[7]), "is wrong"),
    ],
)
def test_an_edited_manifest_is_refused(edit, message, tmp_path):
    f = Function()
    x, row = f.argument((2, 3), "f32", integers(2, 3)), f.constant(np.arange(3.0), "f32")
    compiled(f.sample(f.map([x, row], "f32", ["%r = arith.addf %a, %b : f32"], 0)).module(), "ascendc").save(
        tmp_path
    )
    edit(fields := json.loads((tmp_path / "program.json").read_text()))
    (tmp_path / "program.json").write_text(json.dumps(fields))
    assert message in failure("ttl-run", tmp_path)
