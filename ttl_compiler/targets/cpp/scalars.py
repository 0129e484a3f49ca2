"""The scalar ops of arith and emitc as C++ expressions. An f16 or bf16 scalar is held in a `float`."""

from xdsl.dialects import arith
from xdsl.dialects.builtin import FloatAttr, IntegerAttr, TensorType, f32, f64
from xdsl.ir import Attribute, Operation, SSAValue

from ttl_compiler.analysis.ranges import EXACT, Range, Ranges, reads_unsigned, type_range
from ttl_compiler.diagnostics import error
from ttl_compiler.ir.scalars import width
from ttl_compiler.targets.cpp.expressions import (
    INTEGER_TYPES,
    Expr,
    binary,
    call,
    cast,
    choice,
    common_type,
    floating,
    integer,
    integer_type,
    promote,
    unary,
)

_INTEGER_OPERATORS = {
    "addi": "+",
    "subi": "-",
    "muli": "*",
    "divsi": "/",
    "divui": "/",
    "remsi": "%",
    "remui": "%",
    "andi": "&",
    "ori": "|",
    "xori": "^",
    "shli": "<<",
    "shrsi": ">>",
    "shrui": ">>",
}
_IDENTITIES = {"addi": 0, "muli": 1}
_BOOL_OPERATORS = {"andi": "&&", "ori": "||", "xori": "!="}
_FLOAT_OPERATORS = {"addf": "+", "subf": "-", "mulf": "*", "divf": "/"}
_EXTREMES = {"minsi": "<", "minui": "<", "maxsi": ">", "maxui": ">"}
_ROUNDED_DIVISIONS = {"floordivsi": "floor_div", "ceildivsi": "ceil_div", "ceildivui": "ceil_div"}
_FLOAT_EXTREMES = ("minimumf", "maximumf", "minnumf", "maxnumf")
_INTEGER_PREDICATES = ("==", "!=", "<", "<=", ">", ">=", "<", "<=", ">", ">=")
_FLOAT_PREDICATES = {1: "==", 2: ">", 3: ">=", 4: "<", 5: "<=", 13: "!="}

# `{}` stands for the target's qualifiers. Each helper comes after those that it calls.
HELPERS = {
    "float_bits": """{} uint32_t float_bits(float value) {{
    union {{ float value; uint32_t bits; }} both = {{value}};
    return both.bits;
}}""",
    "bits_float": """{} float bits_float(uint32_t bits) {{
    union {{ uint32_t bits; float value; }} both = {{bits}};
    return both.value;
}}""",
    "round_to_bf16": """{} float round_to_bf16(float value) {{
    const uint32_t bits = float_bits(value);
    return value != value ? value : bits_float((bits + 0x7FFF + ((bits >> 16) & 1)) & 0xFFFF0000);
}}""",
    "round_to_f16": """{} float round_to_f16(float value) {{
    const uint32_t sign = float_bits(value) & 0x80000000, bits = float_bits(value) ^ sign;
    if (bits > 0x7F800000) return value;
    if (bits >= 0x477FF000) return bits_float(sign | 0x7F800000);
    if (bits >= 0x38800000) return bits_float(sign | ((bits + 0xFFF + ((bits >> 13) & 1)) & 0xFFFFE000));
    // Adding 0.5 drops everything below 2^-24, the step of the subnormals.
    const uint32_t steps = float_bits(bits_float(bits) + 0.5f) - float_bits(0.5f);
    return bits_float(sign | float_bits(static_cast<int32_t>(steps) * 5.9604645e-08f));
}}""",
    "floor_div": """template <typename T>
{} T floor_div(T a, T b) {{ return a / b - (a % b != 0 && (a > 0) != (b > 0)); }}""",
    "ceil_div": """template <typename T>
{} T ceil_div(T a, T b) {{ return a / b + (a % b != 0 && (a > 0) == (b > 0)); }}""",
    "minimumf": """template <typename T>
{} T minimumf(T a, T b) {{ return a != a || a < b ? a : a == 0 && b == 0 ? -(-a - b) : b; }}""",
    "maximumf": """template <typename T>
{} T maximumf(T a, T b) {{ return a != a || a > b ? a : a == 0 && b == 0 ? a + b : b; }}""",
    "minnumf": """template <typename T>
{} T minnumf(T a, T b) {{ return b != b || a < b ? a : b; }}""",
    "maxnumf": """template <typename T>
{} T maxnumf(T a, T b) {{ return b != b || a > b ? a : b; }}""",
}
HELPER_CALLS: dict[str, tuple[str, ...]] = dict.fromkeys(
    ("round_to_bf16", "round_to_f16"), ("float_bits", "bits_float")
)


def helpers_of(op: Operation) -> set[str]:
    """Those that the expression for `op` calls."""
    name = op.name.partition(".")[2]
    rounds = name in (*_FLOAT_OPERATORS, "sitofp", "uitofp", "truncf")
    return HELPERS.keys() & {_rounding(op.results[0].type) if rounds else _ROUNDED_DIVISIONS.get(name, name)}


def is_scalar_op(op: Operation) -> bool:
    """Whether `op` only computes one number."""
    return op.name.startswith(("arith.", "emitc.")) and not isinstance(op.results[0].type, TensorType)


def repeats_operands(op: Operation) -> bool:
    """Whether the expression for `op` spells its operands twice."""
    return op.name.removeprefix("arith.") in _EXTREMES


def scalar_type(value: SSAValue, ranges: Ranges) -> str | None:
    """The C++ type of a variable that holds `value`, or None if that is no scalar."""
    if bits := width(value.type):
        return "bool" if bits == 1 else integer_type(ranges[value])
    return "double" if value.type == f64 else "float" if _rounding(value.type) is not None else None


def scalar_expression(op: Operation, operands: list[Expr], ranges: Ranges) -> Expr:
    """The expression for `op`, given those for its operands."""
    name, result = op.name.partition(".")[2], op.results[0]
    type = scalar_type(result, ranges)
    if type is None or width(result.type) not in (0, 1, 8, 16, 32, 64):
        raise error(op, f"a scalar of type {result.type} is not supported")
    if isinstance(op, arith.ConstantOp):
        if isinstance(op.value, FloatAttr):
            return floating(op.value.value.data, type)
        assert isinstance(op.value, IntegerAttr)
        number = ranges[result].low
        return Expr("true" if number else "false", type) if type == "bool" else integer(number)
    if isinstance(op, arith.SelectOp):
        sides = operands[1:]
        return choice(operands[0], *(promote(sides, ranges[result]) if type in INTEGER_TYPES else sides))
    if name == "logical_not":
        return unary("!", operands[0])
    if not width(op.operands[0].type):
        return _float_expression(op, name, operands, type)
    if name in _BOOL_OPERATORS and type == "bool":
        return binary(operands[0], _BOOL_OPERATORS[name], operands[1], type)
    read = [ranges.operand(op, value) for value in op.operands]
    operands = [
        _read(op, value, operand, ranges) for value, operand in zip(op.operands, operands, strict=True)
    ]
    if isinstance(op, arith.CmpiOp):
        left, right = promote(operands, *read)
        return binary(left, _INTEGER_PREDICATES[op.predicate.value.data], right, type)
    if name in ("sitofp", "uitofp"):
        return _rounded(cast(operands[0], type), result.type)
    if op.name not in EXACT:
        raise error(op, f"'{op.name}' is not supported")
    exact = ranges.exact(op)
    return _wrapped(_integer_expression(name, operands, read, exact), exact, width(result.type) or 64)


def _read(op: Operation, value: SSAValue, operand: Expr, ranges: Ranges) -> Expr:
    """An integer operand with the sign that `op` gives it."""
    bits = width(value.type) or 64
    if not reads_unsigned(op):
        return unary("-", cast(operand, "int32_t")) if bits == 1 else operand
    if ranges[value].low >= 0:
        return operand
    return cast(operand, f"uint{bits}_t")._replace(type=f"uint{bits}_t" if bits >= 32 else "int32_t")


def _integer_expression(name: str, operands: list[Expr], read: list[Range], exact: Range) -> Expr:
    if name.startswith("sh"):
        [shifted] = promote(operands[:1], read[0], exact, Range.signed(64 if read[1].high > 31 else 1))
        if name == "shli" and read[0].low < 0:
            shifted = cast(shifted, "uint64_t")
            return cast(binary(shifted, "<<", operands[1], shifted.type), integer_type(exact))
        return binary(shifted, _INTEGER_OPERATORS[name], operands[1], shifted.type)
    if len(operands) == 1 and name not in ("unary_minus", "bitwise_not"):
        return operands[0]
    if name in _IDENTITIES and _IDENTITIES[name] in (operand.number for operand in operands):
        return operands[operands[0].number == _IDENTITIES[name]]
    # Only the most negative number over -1 would overflow a signed division, and that is undefined.
    operands = promote(operands, *read, *([] if "div" in name and exact.high == 1 << 63 else [exact]))
    type = common_type(*operands)
    if len(operands) == 1:
        return unary("-" if name == "unary_minus" else "~", operands[0])
    left, right = operands
    if name in _EXTREMES:
        return choice(binary(left, _EXTREMES[name], right, "bool"), left, right)
    if name in _ROUNDED_DIVISIONS:
        return call(f"{_ROUNDED_DIVISIONS[name]}<{type}>", type, left, right)
    return binary(left, _INTEGER_OPERATORS[name], right, type)


def _wrapped(value: Expr, exact: Range, bits: int) -> Expr:
    if bits == 1:
        return binary(binary(value, "&", integer(1), value.type), "!=", integer(0), "bool")
    if type_range(bits).holds(exact):
        return cast(value, "int32_t") if value.type == "bool" else value
    return cast(value, f"int{bits}_t")._replace(type=f"int{max(bits, 32)}_t")


def _float_expression(op: Operation, name: str, operands: list[Expr], type: str) -> Expr:
    result = op.results[0].type
    if isinstance(op, arith.CmpfOp):
        return _float_comparison(op.predicate.value.data, *operands)
    if name in _FLOAT_OPERATORS:
        return _rounded(binary(operands[0], _FLOAT_OPERATORS[name], operands[1], type), result)
    if name in _FLOAT_EXTREMES:
        return call(name, type, *operands)
    if name in ("negf", "unary_minus"):
        return unary("-", operands[0])
    if name in ("extf", "unary_plus", "fptosi"):
        return cast(operands[0], type)
    if name == "fptoui":
        bits = width(result) or 64
        return _wrapped(cast(operands[0], "uint64_t"), Range.unsigned(bits), bits)
    if name == "truncf":
        return _rounded(cast(operands[0], type), result)
    raise error(op, f"'{op.name}' is not supported")


def _float_comparison(predicate: int, left: Expr, right: Expr) -> Expr:
    """Each unordered predicate is the negation of an ordered one."""
    if predicate in _FLOAT_PREDICATES:
        return binary(left, _FLOAT_PREDICATES[predicate], right, "bool")
    if predicate in (0, 15):
        return Expr("true" if predicate else "false", "bool")
    if predicate in (6, 7):
        below = binary(left, "<" if predicate == 6 else "<=", right, "bool")
        return binary(below, "||", binary(left, ">", right, "bool"), "bool")
    return unary("!", _float_comparison({8: 6, 9: 5, 10: 4, 11: 3, 12: 2, 14: 7}[predicate], left, right))


def _rounding(type: Attribute) -> str | None:
    """The helper that rounds a `float` to `type`: empty if that takes none, and None if there is none."""
    helper = f"round_to_{type.name}"
    return "" if type == f32 else helper if helper in HELPERS else None


def _rounded(value: Expr, type: Attribute) -> Expr:
    return call(helper, "float", value) if (helper := _rounding(type)) else value
