"""Each spelling of a constant has the bits that MLIR gives it, and keeps them when printed."""

import re
from pathlib import Path

import numpy as np
import pytest
from xdsl.dialects.builtin import DenseIntOrFPElementsAttr, FloatAttr, IntegerType

import ttl_compiler as ttl
from support.running import refusal
from ttl_compiler import floats

TABLE = (Path(__file__).parent / "Inputs" / "constants.txt").read_text()
ROWS = [line.split(" => ") for line in TABLE.splitlines() if not line.startswith("//")]
BLOCK = "!b = tensor<1x1x!ttcore.tile<32x32, bf16>>\n"
LENIENT = {
    "%c = arith.constant 1 : f32": "3F800000",
    "%c = arith.constant -3 : f32": "C0400000",
    "%c = arith.constant -0 : i8": "0",
    "%c = arith.constant dense<1> : tensor<2xf32>": "3F800000",
    "%c = arith.constant dense<-3> : tensor<2xf32>": "C0400000",
    "%c = arith.constant dense<-0> : tensor<2xi8>": "0",
    "%c = arith.constant dense<[1.0, 2]> : tensor<2xf32>": "3F800000 40000000",
    '%c = "ttl.fill"() <{value = 1 : f32}> : () -> !b': "3F800000",
}
"""MLIR refuses these, but they can mean only one thing."""


def bits(module):
    value = module.body.block.last_op.properties["value"]
    if isinstance(value, FloatAttr):
        return f"{floats.to_bits(value.value.data, value.type):X}"
    if isinstance(value, DenseIntOrFPElementsAttr):
        type, data = value.get_element_type(), value.data.data
        numbers = np.frombuffer(data, f"<u{type.compile_time_size}").tolist()
    else:
        type, numbers = value.type, [value.value.data]
    width = type.bitwidth if isinstance(type, IntegerType) else 64
    return " ".join(f"{number % 2**width:X}" for number in numbers) or "none"


def test_the_table():
    assert len(ROWS) > 300
    for text, wanted in ROWS:
        if (wanted := LENIENT.get(text, wanted)) == "error":
            with pytest.raises(ttl.Error, match=r"<string>:2:\d+: error"):
                ttl.parse(BLOCK + text)
            continue
        module = ttl.parse(BLOCK + text)
        assert bits(module) == wanted, text
        for generic in False, True:
            assert bits(ttl.parse(ttl.to_text(module, generic=generic))) == wanted, text


def resource(blob, type="tensor<4xf32>"):
    return f"""func.func @f() -> {type} {{ %c = arith.constant dense_resource<w> : {type}
        return %c : {type} }}
        {{-# external_resources: {{ mlir_reproducer: {{ pipeline: "cse", verify_each: true }} }},
             dialect_resources: {{ builtin: {{ {blob} }} }} #-}}"""


def test_each_file_has_its_own_resources():
    for blob, value in ("0000C03F", 1.5), ("000080FF", -np.inf):
        module = ttl.parse(resource(f'w: "0x04000000{blob * 4}"'))
        assert ttl.run(module).outputs["arg0"].tolist() == [value] * 4


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (resource(""), "the file has no data for the resource 'w'"),
        (resource('w: "0x040000000000C03F"'), "this constant has 4 bytes, but tensor<4xf32> has 16"),
        (resource('w: "0x03000000"'), "a resource starts with its alignment"),
        ('%c = arith.constant dense<"0x00"> : tensor<complex<f32>>', "complex constants are not supported"),
        ("%c = arith.constant dense<inf> : tensor<f32>", "an infinity or a NaN is written as its bits"),
        ("%c = arith.constant -0x3F80 : bf16", "in hex, bf16 is written as its 16 bits, unsigned"),
        ("%c = arith.constant dense<true> : tensor<f32>", "true and false are of type i1, not f32"),
        ("%c = arith.constant 1.0 : i8", "this number cannot have the type i8"),
        ("%c = arith.constant dense<[[1], 2]> : tensor<2xi8>", "the entries of this list differ in shape"),
        ("%c = arith.constant dense<[1]> : tensor<2xi8>", "the elements have the shape [1], but the type"),
        ('%c = arith.constant dense<"00"> : tensor<i8>', 'expected "0x" and two hex digits for each byte'),
    ],
)
def test_refusals(text, message):
    assert message in refusal(text)


@pytest.mark.parametrize("target", ["interp", "ttmetal", "ascendc"])
def test_constants_reach_the_result(target):
    scalars = {
        "%0 = arith.constant 0x4996B438 : f32": 1234567,
        "%0 = arith.constant -1.0e39 : f32": -np.inf,
        f"%n = arith.constant {2**60 + 2**36 + 1} %0 = arith.sitofp %n : i64 to f32": 2**60 + 2**37,
        "%n = arith.constant 1.0039062500001 %h = arith.truncf %n : f64 to bf16 "
        "%0 = arith.extf %h : bf16 to f32": 1 + 2**-7,
    }
    body = [
        re.sub(r"%\w", rf"%v{i}_\g<0>", f"{text} %r = tensor.splat %0 : !t").replace("_%", "_")
        for i, text in enumerate(scalars)
    ]
    body += [
        "%v4_r = arith.constant dense<0x4996B438> : !t",
        '%v5_r = arith.constant dense<"0x000080FF"> : !t',
    ]
    names, types = ", ".join(f"%v{i}_r" for i in range(6)), ", ".join(["!t"] * 6)
    module = ttl.parse(
        f"!t = tensor<3xf32> func.func @f() -> ({types}) {{ {' '.join(body)} return {names} : {types} }}"
    )
    outputs = ttl.run(module if target == "interp" else ttl.compile(module, target)).outputs
    assert [array.tolist() for array in outputs.values()] == [
        [value] * 3 for value in (*scalars.values(), 1234567, -np.inf)
    ]
