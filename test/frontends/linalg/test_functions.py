"""Whole functions in the forms that MLIR's tools print: on every engine, and under every option."""

import json

import numpy as np
import pytest

import ttl_compiler as ttl
from support.running import CASES, assert_close, check, refusal

ADD = CASES / "elementwise" / "add.mlir"
GELU = CASES / "elementwise" / "gelu.mlir"

NAMED = """
!t = tensor<2x3x50xf32>
#id = affine_map<(i, j, k) -> (i, j, k)>
#none = affine_map<(i, j, k) -> ()>
func.func @main(%x: !t, %y: !t, %s: f32) -> (!t, !t, !t, !t) {
  %e = tensor.empty() : !t
  %bits = tensor.empty() : tensor<2x3x50xi1>
  %fill = linalg.fill ins(%s : f32) outs(%e : !t) -> !t
  %exp = linalg.exp ins(%x : !t) outs(%e : !t) -> !t
  %recip = linalg.reciprocal ins(%exp : !t) outs(%e : !t) -> !t
  %square = linalg.square {note} ins(%y : !t) outs(%e : !t) -> !t
  %div = linalg.div ins(%square, %exp : !t, !t) outs(%e : !t) -> !t
  %max = linalg.max ins(%div, %recip : !t, !t) outs(%e : !t) -> !t
  %mask = linalg.map { arith.cmpf {predicate = 2 : i64} } ins(%x, %y : !t, !t) outs(%bits : tensor<2x3x50xi1>)
  %select = linalg.select ins(%mask, %fill, %y : tensor<2x3x50xi1>, !t, !t) outs(%e : !t) -> !t
  %tanh = linalg.elementwise kind=#linalg.elementwise_kind<tanh> ins(%x : !t) outs(%e : !t) -> !t
  %less = linalg.elementwise <sub> indexing_maps = [#id, #none, #id]
      ins(%tanh, %s : !t, f32) outs(%e : !t) -> !t
  %abs = linalg.elemwise_unary {fun = #linalg.unary_fn<abs>} ins(%y : !t) outs(%e : !t) -> !t
  %times = linalg.elemwise_binary {fun = #linalg.binary_fn<mul>} ins(%abs, %s : !t, f32) outs(%e : !t) -> !t
  return %max, %select, %less, %times : !t, !t, !t, !t
}"""

GENERIC = """
!t = tensor<1x?x7xf32>
#in = affine_map<(i, j, k) -> (0, k, j)>
#out = affine_map<(i, j, k) -> (i, k, j)>
func.func @"../class"(%x: !t, %bias: tensor<f32>, %acc: tensor<?x?x?xf32>) -> (!t, !t) {
  %c1 = arith.constant 1 : index
  %n = tensor.dim %x, %c1 : !t
  %e = tensor.empty(%n) : !t
  %init = tensor.cast %acc : tensor<?x?x?xf32> to !t
  %tenth = arith.constant 0.1 : f64
  %three = arith.constant 3 : i64
  %r:2 = linalg.generic {indexing_maps = [#in, affine_map<(i, j, k) -> ()>, #out, #out],
                         iterator_types = ["parallel", "parallel", "parallel"]}
      ins(%x, %bias : !t, tensor<f32>) outs(%e, %init : !t, !t) {
  ^bb0(%in: f32, %b: f32, %unused: f32, %old: f32):
    %slope = arith.truncf %tenth : f64 to f32
    %offset = arith.sitofp %three : i64 to f32
    %leak = arith.mulf %in, %slope fastmath<fast> : f32
    %above = arith.cmpf ugt, %in, %b : f32
    %leaky = arith.select %above, %in, %leak : f32
    %sum = math.fma %in, %offset, %old : f32
    linalg.yield %leaky, %sum : f32, f32
  } -> (!t, !t)
  return %r#0, %r#1 : !t, !t
}"""

PASS_THROUGH = """
!t = tensor<1100xbf16>
func.func @f(%int: !t, %out: !t, %tiling: bf16, %wide: tensor<1100xf32>)
    -> (!t, !t, !t, !t, tensor<1100xf32>) {
  %seven = arith.constant dense<7.0> : !t
  %square = arith.mulf %tiling, %tiling : bf16
  %splat = tensor.splat %square : !t
  %copy = linalg.copy ins(%int : !t) outs(%wide : tensor<1100xf32>) -> tensor<1100xf32>
  return %int, %int, %seven, %splat, %copy : !t, !t, !t, !t, tensor<1100xf32>
}"""

MIXED = """
func.func @mixed(%h: tensor<?xf16>, %b: tensor<?xbf16>, %s: f16) -> (tensor<?xbf16>, tensor<?xf16>) {
  %as_bf16 = linalg.copy ins(%h : tensor<?xf16>) outs(%b : tensor<?xbf16>) -> tensor<?xbf16>
  %picked = linalg.map ins(%h, %b : tensor<?xf16>, tensor<?xbf16>) outs(%h : tensor<?xf16>)
      (%x: f16 loc("model.py":4:9), %y: bf16, %init: f16) {
    %wide = arith.extf %y fastmath<contract> : bf16 to f32
    %half = arith.truncf %wide to_nearest_even : f32 to f16
    %zero = arith.constant 0.0 : bf16
    %below = arith.cmpf olt, %y, %zero : bf16
    %product = arith.mulf %x, %s : f16
    %r = arith.select %below, %half, %product : f16
    linalg.yield %r : f16
  }
  return %as_bf16, %picked : tensor<?xbf16>, tensor<?xf16>
}"""

NO_INPUT = """
func.func @ones() -> tensor<33xf32> {
  %ones = arith.constant dense<1.0> : tensor<33xf32>
  return %ones : tensor<33xf32>
}"""

EMPTY = """
!t = tensor<4x0xf32>
func.func @empty(%x: !t) -> !t {
  %y = math.exp %x : !t
  return %y : !t
}"""


def sum_of(count, dtype="f32"):
    arguments = ", ".join(f"%s{index}: !t" for index in range(count))
    sums = [f"%t{i} = arith.addf %{f't{i - 1}' if i > 1 else 's0'}, %s{i} : !t" for i in range(1, count)]
    head = f"!t = tensor<?x{dtype}>\nfunc.func @total({arguments}) -> !t {{"
    return "\n".join([head, *sums, f"return %t{count - 1} : !t }}"])


FUNCTIONS = {
    "named": (
        NAMED,
        lambda x, y, s: [np.maximum(y * y, 1) / np.exp(x), np.where(x > y, s, y), np.tanh(x) - s, abs(y) * s],
    ),
    "generic": (GENERIC, lambda x, bias, acc: [np.where(x > bias, x, x / 10), 3 * x + acc]),
    "pass_through": (PASS_THROUGH, lambda x, _, s, __: [x, x, 0 * x + 7, 0 * x + s * s, x]),
    "mixed": (MIXED, lambda h, b, s: [h, np.where(b < 0, b, h * s)]),
    "no_input": (NO_INPUT, lambda: [np.ones(33)]),
    "empty": (EMPTY, lambda x: [x]),
    "many_inputs": (sum_of(11), lambda *terms: [sum(terms)]),
}


@pytest.mark.parametrize(
    ("name", "engine"),
    [
        (name, engine)
        for name in FUNCTIONS
        for engine in ("interp", "tiled", "ascendc", "ttmetal")
        if (name, engine) != ("mixed", "ttmetal")
    ],
)
def test_values(name, engine):
    text, reference = FUNCTIONS[name]
    kernel = ttl.parse(text)
    with ttl.collect_diagnostics():
        if engine == "tiled":
            kernel = ttl.parse(
                ttl.to_text(ttl.run_passes(kernel, "ttl-tile-elementwise{cores=3 ub-blocks=9}"))
            )
        elif engine != "interp":
            kernel = ttl.compile(kernel, engine)
        result = ttl.run(kernel)
    arguments = [
        array.astype(np.float64) for key, array in result.inputs.items() if key not in result.outputs
    ]
    want = dict(zip(result.outputs, reference(*arguments), strict=True))
    assert_close(result.outputs, want, 4e-3 if "bf16" in text else 1e-5)


@pytest.mark.parametrize("generic", [False, True])
@pytest.mark.parametrize("text", [NAMED, GENERIC, PASS_THROUGH, MIXED], ids=range(4))
def test_functions_print_and_parse_again(text, generic):
    module = ttl.parse(text)
    assert ttl.parse(ttl.to_text(module, generic=generic)).is_structurally_equivalent(module)


def test_an_argument_that_only_gives_a_shape_may_be_left_out():
    given = {"arg0": np.ones(1100), "arg2": 3.0}
    assert ttl.run(ttl.parse(PASS_THROUGH), given).outputs["arg7"].tolist() == [9] * 1100


@pytest.mark.parametrize(
    ("options", "lengths"),
    [({}, [784, 0, 1, 1_000_003]), ({"cores": 8, "ub_blocks": 20}, [17, 2433, 2560, 2561])],
)
def test_tails_on_an_aicore(options, lengths):
    kernel = ttl.compile(ttl.load(ADD), "ascendc", **options)
    for length in lengths:
        x, y = np.random.default_rng(length).uniform(1, 2, (2, length)).astype(np.float16)
        np.testing.assert_array_equal(ttl.run(kernel, [x, y]).outputs["arg2"], x + y)


def test_tails_on_tensix():
    for length in 0, 1, 1025, 3 * 4096 + 1:
        check(GELU, "ttmetal", [np.linspace(-3, 3, length)], 1e-5, cores=2)


def test_program_json_has_the_tiling():
    kernel = ttl.compile(ttl.load(ADD), "ascendc", cores=8, ub_blocks=200, length=258_112)
    tiling = json.loads(kernel.files["program.json"])["tiling"]
    assert list(tiling.values()) == [258_112, 8, 4, 32_272, 10, 3200, 272, 4, 32_256, 10, 3200, 256]


def split(source, options=""):
    module = ttl.parse(source) if isinstance(source, str) else ttl.load(source)
    attributes = ttl.run_passes(module, f"ttl-tile-elementwise{{{options}}}").attributes
    return [size.value.data for size in attributes["ttl.launch_grid"]], attributes[
        "ttl.flat"
    ].tile_length.data


@pytest.mark.parametrize(
    ("source", "options", "grid", "tile_length"),
    [
        # Six buffers of f16 in 188160 bytes, in multiples of 512 bytes.
        (ADD, "", [48, 1], 15_616),
        (ADD, "chip=Ascend910B4", [40, 1], 15_616),
        (ADD, "length=1999 cores=8", [8, 1], 256),
        (ADD, "ub-blocks=980", [48, 1], 15_680),
        (GELU, "target=ttmetal", [8, 7], 4096),
        (GELU, "target=ttmetal length=3000", [3, 1], 1024),
        (GELU, "target=ttmetal cores=18", [6, 3], 4096),
        (GELU, "target=ttmetal cores=11 chip=blackhole", [11, 1], 4096),
    ],
)
def test_the_choice_of_cores_and_tile(source, options, grid, tile_length):
    assert split(source, options) == (grid, tile_length)


def test_scratch_takes_room_from_the_tiles():
    copy = "func.func @copy(%x: tensor<?xf32>) -> tensor<?xf32> { return %x : tensor<?xf32> }"
    assert split(GELU)[1] < split(copy)[1]


def test_more_cores_than_the_chip_has_is_a_warning():
    with ttl.collect_diagnostics() as messages:
        assert split(ADD, "cores=64")[0] == [64, 1]
    assert [message.message for message in messages] == [
        "Ascend910B1 has 48 vector cores, so 64 will take turns"
    ]


THROUGH_F16 = """
func.func @f(%x: tensor<8xf32>) -> tensor<8xf32> {
  %half = arith.truncf %x : tensor<8xf32> to tensor<8xf16>
  %y = arith.extf %half : tensor<8xf16> to tensor<8xf32>
  return %y : tensor<8xf32>
}"""


@pytest.mark.parametrize(
    ("source", "target", "options", "message"),
    [
        (ADD, "ascendc", {"ub_blocks": 981}, "need 188352 bytes of UB"),
        (ADD, "ascendc", {"length": 2**61}, "from 0 to 2^60"),
        (NAMED, "ascendc", {"length": 7}, "the tensors have 300 elements"),
        (GENERIC, "ascendc", {"length": 8}, "a multiple of 7 elements"),
        (ADD, "ttmetal", {}, "ttnn has no such tensors"),
        (THROUGH_F16, "ttmetal", {}, "3:3: error: f16 is not supported for ttmetal"),
        (GELU, "ttmetal", {"cores": 11}, "11 cores make no rectangle within wormhole's 8x9 grid"),
        (GELU, "ttmetal", {"ub_blocks": 4}, "mean nothing for ttmetal"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_refusals(source, target, options, message):
    assert message in refusal(source, target, **options)


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("target=cuda", "must be ttmetal or ascendc"),
        ("cores=0", "the core count is 0"),
        ("headroom=0", "headroom is 0"),
        ("ub-blocks=0", "must have at least 1"),
    ],
)
def test_bad_pass_options(option, message):
    with pytest.raises(ttl.CompileError, match=message):
        split(ADD, option)
