"""The shared C++ printer: what it prints is built, run, and compared with the meaning of the ops."""

import itertools
import math
import random
import struct
import subprocess

import pytest
from xdsl.dialects import scf

import ttl_compiler as ttl
from ttl_compiler.analysis.ranges import Range
from ttl_compiler.ir import scalars
from ttl_compiler.targets.cpp.expressions import floating
from ttl_compiler.targets.cpp.printer import Printer
from ttl_compiler.targets.cpp.text import Names, comment, identifier, string_literal

INTEGER_OPS = (
    "addi subi muli divsi divui remsi remui floordivsi ceildivsi minsi maxsi minui maxui "
    "andi ori xori shli shrsi shrui"
)
FLOAT_PREDICATES = "false oeq ogt oge olt ole one ord ueq ugt uge ult ule une uno true"


class Probe(Printer):
    """`test.op` prints its operand, or else makes an input in 0 to 7."""

    def target_range(self, value):
        return Range(0, 7) if value.owner.__class__.__name__ == "TestOp" else None

    def target_op(self, op):
        if op.results:
            self.declare(op.results[0], "5", "input", prefix="volatile ")
        elif "f" in str(op.operands[0].type):
            self.line(f'printf("%a\\n", {self.typed(op.operands[0], "double")});')
        else:
            self.line(f'printf("%lld\\n", static_cast<long long>({self[op.operands[0]]}));')


def body(lines):
    return ttl.parse("func.func @f() {\n" + "\n".join(lines) + "\nreturn\n}").body.block.first_op.body.block


def printed(block):
    printer = Probe(block, ["printf"])
    with printer.scope("int main()"):
        printer.print_ops(block.ops)
    return printer.helpers() + printer.listing().text


def run(block, folder):
    source = folder / "main.cpp"
    source.write_text("#include <cstdint>\n#include <cstdio>\n" + printed(block))
    flags = "-std=c++17 -Werror=sign-compare -Werror=parentheses -Wno-overflow -ftrapv"
    subprocess.run(["g++", *flags.split(), source, "-o", folder / "main"], check=True)
    lines = subprocess.run([folder / "main"], check=True, capture_output=True, text=True).stdout.split()
    return [float.fromhex(line) if "x" in line or "n" in line else int(line) for line in lines]


def meaning(block, values, shown):
    for op in block.ops:
        operands = [values[value] for value in op.operands]
        if isinstance(op, scf.ForOp):
            carried = operands[3:]
            for counter in range(*operands[:3]):
                values.update(zip(op.body.block.args, [counter, *carried], strict=True))
                carried = meaning(op.body.block, values, shown)
            values.update(zip(op.results, carried, strict=True))
        elif isinstance(op, scf.IfOp):
            values.update(
                zip(op.results, meaning(op.regions[not operands[0]].block, values, shown), strict=True)
            )
        elif op.name in scalars.SCALAR_OPS:
            values[op.results[0]] = scalars.evaluate(op, operands)
        elif op.results:
            values[op.results[0]] = 5
        elif op.name == "test.op":
            shown.append(abs(operands[0]) if str(op.operands[0].type) == "i1" else operands[0])
    return operands


def check(lines, folder):
    block, want = body(lines), []
    meaning(block, {}, want)
    assert list(map(repr, run(block, folder))) == list(map(repr, want))


def show(name, type):
    return f'"test.op"({name}) : ({type}) -> ()'


def random_integers(rng, type, bits):
    """Expressions over small inputs and extreme constants, none of them undefined."""
    lines = [f'%{type}_x = "test.op"() : () -> {type}']
    edge = 1 << bits - 1
    numbers = [1, 2, -3, 7, edge - 1, -edge, edge // 3, *([1 << 31, (1 << 32) - 1] if bits == 64 else [])]
    known = {f"%{type}_x": 5}
    for index, number in enumerate(numbers):
        lines.append(f"%c{bits}_{index} = arith.constant {number} : {type}")
        known[f"%c{bits}_{index}"] = number
    for index in range(300):
        name, (a, b) = f"%{bits * 1000 + index}", rng.choices(list(known), k=2)
        template = rng.choice(
            [f"arith.{op} {{}}, {{}} : {type}" for op in INTEGER_OPS.split()]
            + [f"emitc.{op} {{}} : ({type}) -> {type}" for op in ("unary_minus", "bitwise_not")]
        )
        head = [f"%a = arith.constant {known[a]} : {type}", f"%b = arith.constant {known[b]} : {type}"]
        op = list(body([*head, "%r = " + template.format("%a", "%b")]).ops)[2]
        if known[a] == -edge and known[b] == -1:
            continue
        try:
            known[name] = scalars.evaluate(op, [known[a], known[b]][: len(op.operands)])
        except scalars.UndefinedError:
            continue
        lines.append(f"{name} = {template.format(a, b)}")
        if rng.random() < 0.5:
            predicate = rng.choice(["eq", "ne", "slt", "sge", "ult", "ugt"])
            lines += (
                f"%is{name[1:]} = arith.cmpi {predicate}, {name}, {a} : {type}",
                show(f"%is{name[1:]}", "i1"),
            )
            lines.append(show(name, type))
    return lines


def test_integers_keep_their_width_and_sign(tmp_path):
    rng = random.Random(0)
    check([line for bits in (8, 32, 64) for line in random_integers(rng, f"i{bits}", bits)], tmp_path)


def test_floats_round_to_their_types_and_compare_with_nan(tmp_path):
    numbers = 0.3, -0.0, 65519.0, 65520.0, 3.1e-6, 1.00390625, 1.01171875, math.inf, math.nan
    lines = []
    for i, number in enumerate(numbers):
        lines.append(f"%x{i} = arith.constant 0x{struct.pack('>f', number).hex()} : f32")
        for type in "f16", "bf16":
            lines.append(f"%{type}{i} = arith.truncf %x{i} : f32 to {type}")
            lines.append(f"%square{type}{i} = arith.mulf %{type}{i}, %{type}{i} : {type}")
            lines += show(f"%{type}{i}", type), show(f"%square{type}{i}", type)
    for predicate, a, b in itertools.product(FLOAT_PREDICATES.split(), (0, 1, 8), (0, 8)):
        name = f"%{predicate}{a}{b}"
        lines += f"{name} = arith.cmpf {predicate}, %x{a}, %x{b} : f32", show(name, "i1")
    check(lines, tmp_path)


LOOP = """
%c0 = arith.constant 0 : index
%c1 = arith.constant 1 : index
%c3 = arith.constant 3 : index
%n = "test.op"() : () -> index
%0 = arith.subi %c0, %n : index
%1:3 = scf.for %arg0 = %0 to %n step %c3 iter_args(%a = %c0, %b = %c1, %seen = %c0) -> (index, index, index) {
  %2 = arith.cmpi slt, %arg0, %c0 : index
  %3 = scf.if %2 -> (index) {
    scf.yield %arg0 : index
  } else {
    %4 = arith.muli %a, %c3 : index
    scf.yield %4 : index
  }
  %5 = arith.addi %seen, %c1 : index
  scf.yield %b, %3, %5 : index, index, index
}
"""


def test_loops_and_branches_replace_their_values_at_once(tmp_path):
    check([LOOP, *(show(f"%1#{index}", "index") for index in range(3))], tmp_path)


def test_expressions_are_inlined_with_the_brackets_that_they_need():
    lines = [
        '%x = "test.op"() : () -> index',
        "%c2 = arith.constant 2 : index",
        "%unused = arith.muli %x, %x : index",
        "%0 = arith.addi %x, %c2 : index",
        "%1 = arith.muli %0, %c2 : index",
        "%2 = arith.divsi %x, %1 : index",
        "%page = arith.addi %2, %x : index",
        show("%page", "index"),
    ]
    text = printed(body(lines))
    assert "const uint32_t page = x / ((x + 2) * 2) + x;" in text
    assert "unused" not in text


@pytest.mark.parametrize("line", ["%0 = arith.constant 1 : i5", "%0 = arith.remf %x, %x : f32"])
def test_what_cannot_be_printed_is_a_located_error(line):
    block = body(["%x = arith.constant 1.0 : f32", line, show("%0", line.split()[-1])])
    with pytest.raises(ttl.Error, match=r":3:1: error: .* is not supported"):
        printed(block)


def test_text_from_the_input_stays_text():
    names = [identifier(text) for text in ("class", "../x", "9 lives", "", "uint32_t", "NULL", "__a")]
    assert names == ["class_value", "x", "value_9_lives", "value", "uint32_t_value", "null", "a"]
    assert string_literal('a"\\??/\n1é') == r'"a\042\134\077\077/\0121\303\251"'
    assert comment("a\nb\\") == "// a_b_"
    assert [floating(x).text for x in (0.10000000149011612, -2.0, 1e30)] == ["0.1f", "-2.0f", "1e+30f"]


def test_names_shadow_nothing_and_are_free_again_after_their_scope():
    names = Names(["x"])
    with names.scope():
        assert [names.fresh(hint) for hint in ("x", "x", "x_2")] == ["x_2", "x_3", "x_2_2"]
    assert names.fresh("x") == "x_2"
