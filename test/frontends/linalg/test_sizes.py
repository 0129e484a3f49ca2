"""Arithmetic and asserts on sizes, and functions that are mistaken for elementwise ones."""

import numpy as np
import pytest

import ttl_compiler as ttl
from support.running import refusal

X = np.arange(60, dtype=np.float32).reshape(6, 10)


def function(body, type="tensor<?x10xf32>", factor="%two"):
    """x times `factor`, into a tensor of %rows rows. %n and %m are the rows of x and of y."""
    return f"""!t = {type}
func.func @f(%x: !t, %y: !t) -> !t {{
  %c0 = arith.constant 0 : index  %c1 = arith.constant 1 : index  %c6 = arith.constant 6 : index
  %two = arith.constant 2.0 : f32
  %n = tensor.dim %x, %c0 : !t  %m = tensor.dim %y, %c0 : !t  %columns = tensor.dim %x, %c1 : !t
  {body if "%rows =" in body else body + " %rows = arith.addi %n, %c0 : index"}
  %scale = tensor.splat {factor}[%rows] : tensor<?x10xf32>
  %cast = tensor.cast %scale : tensor<?x10xf32> to !t
  %r = arith.mulf %x, %cast : !t
  return %r : !t
}}"""


def asserting(test):
    return f'%ok = arith.cmpi {test} : index cf.assert %ok, "no good"'


PROVED = f"""
  {asserting("eq, %n, %m")}
  %wide = arith.index_cast %n : index to i64  %zero = arith.constant 0 : i64
  %positive = arith.cmpi sge, %wide, %zero : i64
  cf.assert %positive, "negative values not allowed in new dimensions"
  %one = arith.cmpi eq, %m, %c1 : index  %either = arith.ori %one, %ok : i1
  %both = arith.andi %either, %positive : i1
  cf.assert %both, "mismatched size for broadcast"
  %all = arith.muli %m, %columns : index  %back = arith.divsi %all, %columns : index
  %chosen = arith.select %one, %n, %back : index  %rows = arith.maxsi %chosen, %c0 : index
  %count = arith.index_cast %columns : index to i64  %ten = arith.sitofp %count : i64 to f32"""
MEAN = "%count = arith.index_cast %n : index to i64 %size = arith.sitofp %count : i64 to f32"


@pytest.mark.parametrize("target", ["interp", "ttmetal", "ascendc"])
def test_what_holds_for_every_size(target):
    module = ttl.parse(function(PROVED, factor="%ten"))
    kernel = module if target == "interp" else ttl.compile(module, target)
    for x in X, X[:1]:
        np.testing.assert_array_equal(ttl.run(kernel, [x, x]).outputs["arg2"], 10 * x)


def test_a_length_decides_what_depends_on_the_size():
    module = ttl.parse(text := function(asserting("sge, %n, %c6") + MEAN, factor="%size"))
    for kernel in module, ttl.compile(module, "ascendc", length=60):
        np.testing.assert_array_equal(ttl.run(kernel, [X, X]).outputs["arg2"], 6 * X)
        with pytest.raises(ttl.Error):
            ttl.run(kernel, [X[:5], X[:5]])
    assert 'this assert fails: "no good"' in refusal(text, length=50)


@pytest.mark.parametrize("target", ["ttmetal", "ascendc"])
def test_a_launch_checks_an_assert_and_computes_on_its_size(target):
    kernel = ttl.compile(ttl.parse(function(asserting("sge, %n, %c6") + MEAN, factor="%size")), target)
    for x in X, np.tile(X, (7, 1)):
        np.testing.assert_array_equal(ttl.run(kernel, [x, x]).outputs["arg2"], len(x) * x)
    with pytest.raises(ttl.InputError, match='this assert fails: "no good"'):
        ttl.run(kernel, [X[:5], X[:5]])


def test_a_launch_checks_that_its_size_is_a_multiple():
    text = function("%odd = arith.remsi %n, %c6 : index " + asserting("eq, %odd, %c0"))
    kernel = ttl.compile(ttl.parse(text), "ascendc")
    np.testing.assert_array_equal(ttl.run(kernel, [X, X]).outputs["arg2"], 2 * X)
    with pytest.raises(ttl.InputError, match="must be a multiple of 6"):
        ttl.run(kernel, [X[:5], X[:5]])


def test_an_assert_on_elements_is_not_checked():
    module = ttl.parse("""func.func @f(%x: tensor<2xf32>) -> tensor<2xf32> {
      %y = linalg.map ins(%x : tensor<2xf32>) outs(%x : tensor<2xf32>) (%in: f32) {
        %zero = arith.constant 0.0 : f32  %one = arith.constant 1.0 : f32
        %ok = arith.cmpf one, %in, %zero : f32
        cf.assert %ok, "unimplemented: tensor with zero element"
        %r = arith.divf %one, %in : f32
        linalg.yield %r : f32
      }
      return %y : tensor<2xf32>
    }""")
    with ttl.collect_diagnostics() as messages:
        kernels = module, ttl.compile(module, "ascendc")
    assert "this assert on elements is not checked" in messages[0].message
    for kernel in kernels:
        assert ttl.run(kernel, [np.array([0.0, 4.0])]).outputs["arg1"].tolist() == [np.inf, 0.25]


def test_an_assert_fixes_a_size():
    module = ttl.parse(function(asserting("eq, %c6, %m")))
    for kernel in module, ttl.compile(module, "ascendc"):
        np.testing.assert_array_equal(ttl.run(kernel, [X, X]).outputs["arg2"], 2 * X)
        with pytest.raises(ttl.Error, match="the kernel wants 6x10"):
            ttl.run(kernel, [X[:5], X[:5]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (function(asserting("eq, %columns, %c6")), "this assert fails"),
        (function(asserting("slt, %n, %c0")), "this assert fails"),
        (function(asserting("eq, %n, %columns"), "tensor<6x10xf32>"), "assert fails"),
        (function('%ok = arith.cmpf ogt, %two, %two : f32 cf.assert %ok, ""'), "may test only sizes"),
        (function("%rows = arith.addi %n, %c1 : index"), "a tensor of shape (?+1)x10 where it needs ?x10"),
        (function("%no = tensor.dim %x, %c6 : !t"), "must be a constant below the rank, 2"),
        (function("%no = arith.divsi %c6, %c0 : index"), "division by zero"),
        ("func.func @f(%x: memref<4xf32>) { return }", "works on memrefs, such as memref<4xf32>"),
        (
            "func.func @f(%x: memref<*xf32>) -> f32 { %0 = arith.constant 1.0 : f32 return %0 : f32 }",
            "memrefs",
        ),
        (
            "func.func @f() { return } func.func @g() { %x = ttl.core_x : index return }",
            "needs ttl.kernel_thread",
        ),
        ("func.func @f() attributes {ttl.noc_index = 0} { return }", "needs ttl.kernel_thread"),
        (
            'func.func @f() attributes {ttl.kernel_thread = "noc"} { return }',
            "must be #ttkernel.thread<compute>",
        ),
        ("func.func @f() attributes {ttkernel.thread = #ttkernel.thread<noc>} { return }", "lowered already"),
    ],
    ids=lambda value: value[-30:],
)
def test_refusals(text, message):
    assert message in refusal(text)
