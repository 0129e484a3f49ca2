"""Patched xDSL and stock xDSL agree, wherever stock xDSL can do the job."""

import subprocess
import sys
from io import StringIO

import pytest
from xdsl.context import Context
from xdsl.dialects import get_all_dialects
from xdsl.parser import Parser
from xdsl.printer import Printer

import ttl_compiler as ttl
from support.commands import EXAMPLES
from support.running import CASES
from ttl_compiler.ir.text import make_context

PATHS = sorted([*(CASES / "sync").glob("*.mlir"), *(CASES / "math").glob("*.mlir")])
STANDARD = """
func.func @f(%x: tensor<4xf32>, %a: f32, %n: i32) -> (tensor<4xf32>, f32) {
  %two = arith.constant dense<2.500000e+00> : tensor<4xf32>
  %b = arith.sitofp %n : i32 to f32
  %less = arith.cmpf olt, %a, %b : f32
  %least = arith.select %less, %a, %b : f32
  %y = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>],
                       iterator_types = ["parallel"]} ins(%x : tensor<4xf32>) outs(%two : tensor<4xf32>) {
  ^bb0(%in: f32, %out: f32):
    %e = math.exp %in : f32
    linalg.yield %e : f32
  } -> tensor<4xf32>
  func.return %y, %least : tensor<4xf32>, f32
}
"""
COMPILE = """
import sys, ttl_compiler as ttl
from ttl_compiler._xdsl.speedups import speed_up_xdsl
if sys.argv[1] == "patched":
    speed_up_xdsl()
for path in sys.argv[2:]:
    module = ttl.load(path)
    for order in ({}, {"reverse": True}, {"region_first": True}):
        print(*(op.name for op in module.walk(**order)))
    for target in ("ttmetal", "ascendc"):
        print(*ttl.compile(module, target).files.items())
    try:
        ttl.parse(ttl.to_text(module, generic=True).replace("cb_index = 1 : index", "cb_index = 1 : i8"))
    except ttl.Error as problem:
        print(problem)
"""


def stock_text(module, generic):
    stream = StringIO()
    Printer(stream, print_generic_format=generic).print_op(module)
    return stream.getvalue() + "\n"


@pytest.mark.parametrize("path", PATHS, ids=lambda path: path.stem)
def test_the_parser_and_the_printer(path):
    ours, stock = ttl.load(path), Parser(make_context(), path.read_text()).parse_module()
    assert ours.is_structurally_equivalent(stock)
    assert ttl.to_text(ours) == stock_text(stock, generic=False)


@pytest.mark.parametrize("generic", [False, True])
def test_the_standard_ops_that_are_replaced(generic):
    context = Context()
    for name, load in get_all_dialects().items():
        context.register_dialect(name, load)
    stock = Parser(context, STANDARD).parse_module()
    assert ttl.to_text(ttl.parse(STANDARD), generic=generic) == stock_text(stock, generic)


def test_the_accessors_that_the_commands_replace():
    paths = [
        *sorted(EXAMPLES.glob("*.mlir")),
        CASES / "sync/window_in_branch.mlir",
        CASES / "tensor/attention.mlir",
    ]
    patched, stock = (
        subprocess.run(
            [sys.executable, "-c", COMPILE, kind, *paths], capture_output=True, text=True, check=True
        )
        for kind in ("patched", "stock")
    )
    assert "cb_wait_front" in patched.stdout and "error: " in patched.stdout
    assert (patched.stdout, patched.stderr) == (stock.stdout, stock.stderr)
