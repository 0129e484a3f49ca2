"""Each message of the parser, the verifiers and the reader of a module's declarations, at its line."""

import pytest
from xdsl.dialects.builtin import bf16, f64
from xdsl.utils.exceptions import VerifyException

import ttl_compiler as ttl
from ttl_compiler.dialects.ttl import TileType

ALIASES = """
!T = !ttcore.tile<32x32, bf16>
!B = tensor<2x3x!T>
!F = tensor<2x3x!ttcore.tile<32x32, f32>>
!I = tensor<1x1x!ttcore.tile<32x32, si32>>
!U = tensor<1x1x!T>
!CB = !ttl.cb<[2, 3], !T, 2>
#L = #ttl.layout<shape = [128, 192], element_type = !T, buffer = l1, grid = [1, 1], memory = interleaved>
!X = tensor<4x6x!T, #L>
!S = tensor<2x3x!T, #L>
!R = !ttl.transfer_handle<read>
"""
BIND = "%cb = ttl.bind_cb{cb_index = 0, block_count = 2} : !CB"
ZERO = "%c = arith.constant 0 : index"
VALUES = "%x: !X, %b: !B, %f: !F, %u: !U, %deep: tensor<2x2x3x!T>, %plain: tensor<4x4xf32>, %y: f32"
ROUTE = "src(0, 0) dst(1, 0) to(1, 0) net 0"
P, PIPE = f"!ttl.pipe<{ROUTE}>", f"%p = ttl.create_pipe {ROUTE} : <{ROUTE}>\n"
VALUES += f", %ints: !I, %pipe: {P}"
SLICE = "%s = ttl.tensor_slice %x[%c, %c] : !X -> !S\n"
ONE = "%one = ttl.fill 1.0 : !U\n"
HERE = " // HERE"


def assert_refused(text, message, read=lambda module: None):
    """The error is on the line that is marked."""
    text = ALIASES + text
    with pytest.raises(ttl.Error) as raised:
        read(ttl.parse(text))
    (found,) = raised.value.diagnostics
    assert message in found.message
    assert found.position.line == text[: text.index(HERE)].count("\n") + 1


def rows(*cases):
    return pytest.mark.parametrize(("text", "message"), cases, ids=[message[:40] for _, message in cases])


@rows(
    ("!ttcore.tile<32x16, bf16>", "tiles of 32x16 bf16 are not supported"),
    ("!ttcore.tile<32x32, bfp_bf2>", "tiles of 32x32 bfp_bf2 are not supported"),
    ("!ttcore.element<bf16>", "expected bfp8"),
    ("!ttl.cb<[2, 3], !T, 0>", "block_count is 0, but must be 1 to 65535"),
    ("!ttl.cb<[2, 3], !T, 65536>", "block_count is 65536"),
    ("!ttl.cb<[0, 3], !T, 2>", "fixed sizes of at least 1, not [0, 3]"),
    (f"!ttl.cb<{[1] * 17}, !T, 2>", "a block has 1 to 16 fixed sizes"),
    ("!ttl.cb<[3], !T, 2>", "a block of tiles of rank 1 is not supported: write [1, 3]"),
    ("!ttl.cb<[3], i32, 2>", "blocks of i32 are not supported"),
    ("!ttl.transfer_handle<sideways>", "expected read or write"),
    ("#ttkernel.thread<ethernet>", "expected noc or compute"),
    (
        "#ttl.layout<shape = [32], element_type = !T, buffer = l1, grid = [1], memory = striped>",
        "expected interleaved",
    ),
    ('#ttl.flat<name = "f", align = 16, tile_length = 24>', "must be a positive multiple of align"),
    ("!ttl.pipe<src(0, 0) dst(1, 0) net 0>", "Expected 'to'"),
)
def test_types_and_attributes(text, message):
    assert_refused(f"module attributes {{a = {text}}} {{}}{HERE}", message)


def test_a_fault_in_the_first_token():
    with pytest.raises(ttl.InputError, match="<string>:1:1: error: Unexpected character"):
        ttl.parse("`")


def test_a_tile_type_that_is_built_in_python():
    with pytest.raises(VerifyException, match="tiles of 32x32 f64 are not supported"):
        TileType(f64)
    with pytest.raises(VerifyException, match="tiles of 32x16 bf16 are not supported"):
        TileType(bf16, (32, 16))
    assert TileType(bf16).shape == (32, 32)


@rows(
    (f"%0 = arith.constant {2**63} : index", "out of range: index takes -9223372036854775808 to"),
    # Buffers.
    ("%0 = ttl.bind_cb{cb_index = -1, block_count = 2} : !CB", "cb_index is -1, but must not be negative"),
    ("%0 = ttl.bind_cb{cb_index = 1, block_count = 3} : !CB", "block_count is 3, but the type says 2"),
    (
        '%0 = "builtin.unrealized_conversion_cast"() : () -> !CB\nttl.cb_pop %0 : !CB',
        "a buffer must come straight from ttl.bind_cb",
    ),
    ("ttl.cb_pop %cb {num_tiles = 4} : !CB", "num_tiles is 4, but must count whole blocks of 6"),
    ("%0 = ttl.cb_wait %cb {tile_offset = -6} : !CB -> !B", "tile_offset is -6, but must count whole"),
    ("ttl.cb_push %cb {num_tiles = 18} : !CB", "num_tiles is 18, but block_count makes room for 12"),
    ("ttl.cb_pop %cb {tile_offset = 6} : !CB", "tile_offset is 6, but a release starts at the front"),
    ("%0 = ttl.cb_reserve %cb : !CB -> !U", "but a block is tensor<2x3x"),
    ("%0 = ttl.cb_wait %cb {num_tiles = 6, tile_offset = 6} : !CB -> !B", "is beyond num_tiles 6"),
    ("%0 = ttl.attach_cb %b, %cb : (!B, !CB) -> !U", "but the block is tensor<2x3x"),
    # Slices and copies.
    ("%0 = ttl.tensor_slice %b[%c, %c] : !B -> !U", "only a tensor argument with a #ttl.layout can be"),
    (SLICE + "%0 = ttl.tensor_slice %s[%c, %c] : !S -> !S", "only a tensor argument"),
    ("%0 = ttl.tensor_slice %x[%c] : !X -> !S", "the tensor has rank 2, but the slice has 1 starts"),
    ("%0 = ttl.tensor_slice %x[%c, %c] : !X -> !F", "is not a part of"),
    ("%0 = ttl.flat_slice %plain[%c], %c : tensor<4x4xf32> -> tensor<4xf32>", "must be tensor<?xf32>"),
    (SLICE + "%0 = ttl.copy %s, %s : (!S, !S) -> !R", "between two tensors must go through a buffer"),
    (SLICE + "%0 = ttl.copy %s, %f : (!S, !F) -> !R", "but cannot convert"),
    (SLICE + "%0 = ttl.copy %s, %u : (!S, !U) -> !R", "but cannot convert"),
    (SLICE + "%0 = ttl.copy %cb, %s : (!CB, !S) -> !R", "the handle says read, but this copy is a write"),
    ("%0 = ttl.copy %x, %cb : (!X, !CB) -> !R", "must come straight from ttl.tensor_slice"),
    # Arithmetic.
    ("%0 = ttl.exp %x : !X -> !X", "arithmetic works on blocks: copy the tensor into a buffer first"),
    ("%0 = ttl.add %b, %u : !B, !U -> !B", "an operand is tensor<1x1x"),
    ("%0 = ttl.fill 1.0 : tensor<?xf32>", "fixed sizes of at least 1"),
    ("%0 = ttl.fill 1 : !B", "expected an f32: a number with a decimal point, or its 32 bits in hex"),
    ("%0 = ttl.typecast %u : (!U) -> !F", "a cast keeps the shape"),
    ("%0 = ttl.typecast %b : (!B) -> tensor<2x3xf32>", "a cast keeps the shape"),
    ("%0 = ttl.transpose %b : !B -> !B", "but must be tensor<3x2x"),
    ("%0 = ttl.transpose %deep : tensor<2x2x3x!T> -> !B", "only blocks of rank 2 are supported here"),
    ("%0 = ttl.transpose %plain : tensor<4x4xf32> -> tensor<4x4xf32>", "it needs blocks of tiles"),
    ("%0 = ttl.matmul %b, %b : !B, !B -> !B", "cannot be multiplied by"),
    ("%0 = ttl.matmul %b, %f {transpose_rhs} : !B, !F -> tensor<2x2x!T>", "cannot be multiplied by"),
    (ONE + "%0 = ttl.reduce %u, %one 2 : i32 [1] : (!U, !U) -> !U", "the kind is 2, not 0 (sum) or 1"),
    (ONE + "%0 = ttl.reduce %u, %one 0 : i32 [2] : (!U, !U) -> !U", "[2] is not a list of axes"),
    ("%0 = ttl.reduce %u, %u 0 : i32 [1] : (!U, !U) -> !U", "a scale other than a ttl.fill of 1.0"),
    ("%0 = ttl.block.broadcast %u dims = [1], shape = [2, 3] : !U -> !B", "does not become [2, 3] along [1]"),
    ("ttl.store %u, %b : !U, !B", "the value is tensor<1x1x"),
    ("%0 = emitc.unary_minus %c : (index) -> i64", "the result is i64, but the operand is index"),
    ("%0 = emitc.bitwise_not %y : (f32) -> f32", "the operand is f32, but must be an integer"),
    # Pipes and single elements.
    (PIPE.replace("(1, 0) net 0>", "(2, 0) net 0>").strip(), "but the op says src(0, 0) dst(1, 0) to(1, 0)"),
    (PIPE.replace("dst(1", "dst(2").strip(), "are no rectangle: the smaller corner comes first"),
    (PIPE + SLICE + f"%0 = ttl.copy %s, %p : (!S, {P}) -> !R", "a pipe is filled from a block"),
    (PIPE + f"%0 = ttl.copy %p, %b : ({P}, !B) -> !R", "the handle says read, but this copy is a receive"),
    (
        f"%0 = ttl.copy %pipe, %b : ({P}, !B) -> !ttl.transfer_handle",
        "must come straight from ttl.create_pipe",
    ),
    ("ttl.pipenet_scope { ^entry(%a: index): }", "its region must be one block with no arguments"),
    ("ttl.raw_element_write %b[%c, %c], %y : !B, f32", "the element is f32, but the block holds bf16"),
    ("%0 = ttl.raw_element_read %b[%c] : !B -> bf16", "the block has rank 2, but there are 1 indices"),
    ("%0 = ttl.raw_element_read %plain[%c, %c] : tensor<4x4xf32> -> f32", "it needs a block of tiles"),
    ("%0 = ttl.raw_element_read %ints[%c, %c] : !I -> f32", "single elements of i32 are not supported"),
    # What we leave out.
    ("%0 = torch.aten.relu %c : index", "lower it to linalg on tensors first"),
    ('"ttl.tile_add"() : () -> ()', "ops from inside tt-lang's own pipeline are not supported"),
    # Syntax and structure.
    ("ttl.cb_pup %cb : !CB", "unknown op 'ttl.cb_pup'; did you mean 'ttl.cb_pop'?"),
    ("%0 = ttl.exp %b ; !B -> !B", "Unexpected character"),
    ("%0 = ttl.exp %b : !U -> !U", "operand is used with type"),
    ("%0 = ttl.exp %0 : !B -> !B", "%0 is not defined before this use"),
    ('"ttl.cb_pop"() : () -> ()', "ttl.cb_pop"),
    ("ttl.wait %b : !B", "transfer_handle"),
)
def test_ops(text, message):
    assert_refused(f"func.func @f({VALUES}) {{\n{BIND}\n{ZERO}\n{text}{HERE}\nreturn\n}}", message)


@rows(
    (f"func.func @f() {{\n{ZERO}{HERE}\n}}", "a block of func.func must end in a terminator"),
    (f"{ZERO}\nfunc.func @f() {{\n%0 = arith.addi %c, %c : index{HERE}\nreturn\n}}", "not defined before it"),
    (f"func.func @f() {{\nttl.wait %none : !R{HERE}\nreturn\n}}", "none"),
    (f"module attributes {{a = {'[' * 20_000}{HERE}", "the text nests too deeply"),
    (f"module {{}} loc(#self)\n#self = loc(#self){HERE}", "the text nests too deeply"),
)
def test_modules(text, message):
    assert_refused(text, message)


def thread(body="", arguments="", kind="noc", more="", name="f"):
    indices = list(range(arguments.count("%")))
    attributes = f"ttl.kernel_thread = #ttkernel.thread<{kind}>, {more or f'ttl.crta_indices = {indices}'}"
    return f"func.func @{name}({arguments}) attributes {{{attributes}}} {{\n{body}\nreturn\n}}\n"


def marked(text):
    """Marks the first line."""
    return text.replace("\n", HERE + "\n", 1)


def module(attributes, body=None):
    return f"module attributes {{{attributes}}} {{\n{body or thread()}}}"


def tensor(tiles, shape):
    layout = f"shape = {shape}, element_type = !T, buffer = l1, grid = [1, 1], memory = interleaved"
    return f"%x: tensor<{tiles}x!T, #ttl.layout<{layout}>>"


FLAT = 'ttl.flat = #ttl.flat<name = "f", align = 8, tile_length = 8>'
POP = f"{BIND}\nttl.cb_pop %cb : !CB"


@rows(
    (marked(module("ttl.flat = 1")), "but must be a #ttl.flat"),
    (marked(module('ttl.launch_grid = "full"')), "but must be a list of integers"),
    (marked(module("ttl.launch_grid = [2, 0]")), "but must be [columns, rows], each at least 1"),
    (marked(module("ttl.launch_grid = [64, 65]")), "the grid has 4160 cores; the limit is 4096"),
    (marked("module {\n}"), "the module has no kernel"),
    (thread() + f"func.func private @g(){HERE}", "this func.func is not a thread"),
    (marked(thread("return\n^next:")), "a thread has one block and no results"),
    (marked(thread(arguments="%x: !X", more="a")), "ttl.crta_indices must number each of the 1 arguments"),
    (marked(thread(arguments="%x: !X", more="ttl.crta_indices = [1024]")), "below 1024"),
    (thread(kind="compute") + marked(thread(kind="compute", name="g")), "only one compute thread"),
    (thread() + thread(name="g") + marked(thread(name="h")), "two data-movement threads"),
    (thread() + marked(thread(more="ttl.noc_index = 0", name="g")), "but must be 1"),
    (thread(f"%0 = arith.constant dense<1> : tensor<2xi32>{HERE}"), "in a thread, only on scalars"),
    (thread(f"%0 = memref.alloca() : memref<1xvector<2xi64>>{HERE}"), "a fixed number of scalars"),
    (thread(f"%0 = memref.alloc() : memref<1xi64>{HERE}"), "memref.alloc is not supported in a thread"),
    (thread(f"%0 = ttl.fill 1.0 : !B{HERE}"), "ttl.fill needs the compute thread, and @f only moves data"),
    (
        thread(f"{BIND}\n{ZERO}\n{SLICE}%0 = ttl.copy %s, %cb : (!S, !CB) -> !R{HERE}", "%x: !X", "compute"),
        "ttl.copy needs a data-movement thread",
    ),
    (thread(f"%0:2 = ttl.core_span : index, index{HERE}"), "ttl.core_span needs a flat kernel"),
    (module(FLAT, thread(BIND + HERE)), "a flat kernel has buffers of plain elements"),
    (
        thread(
            f"{ZERO}\nscf.for %i = %c to %c step %c iter_args(%y = %x) -> (!X) {{\n"
            f"%s = ttl.tensor_slice %y[%c, %c] : !X -> !S{HERE}\nscf.yield %y : !X\n}}",
            "%x: !X",
        ),
        "only an argument of the thread can be sliced",
    ),
    (
        thread(BIND) + thread(BIND.replace("!CB", "<[1, 1], !T, 2>") + HERE, name="g"),
        "the declarations of buffer 0 disagree",
    ),
    (thread(POP) + thread(POP + HERE, name="g"), "buffer 0 has two consumers, @f and @g"),
    (
        thread(arguments="%x: !X") + marked(thread(arguments=tensor("1x1", [32, 32]), name="g")),
        "the declarations of tensor 0 disagree",
    ),
    (marked(thread(arguments="%x: f32")), "argument 0: it is f32, but must be a tensor"),
    (marked(thread(arguments="%x: !B")), "it must be a tensor of tiles with a #ttl.layout"),
    (marked(thread(arguments=tensor("1", [32]))), "the shape [32] is not supported: it needs rows and"),
    (marked(thread(arguments=tensor("1x1", [32, 33]))), "a shape of [32, 33] is [1, 2] tiles"),
    (module(FLAT, marked(thread(arguments="%x: tensor<8xf32>, %y: tensor<9xf32>"))), "one shape"),
    (module(FLAT, marked(thread(arguments="%x: tensor<8xi32>"))), "elements of i32 are not supported"),
)
def test_declarations(text, message):
    assert_refused(text, message, ttl.Analysis)


@rows(
    ('ttl.printf "{} {}"(%y) : (f32)', "the format has 2 fields for 1 arguments"),
    ('ttl.printf "{:x}"(%y) : (f32)', "no field but {}"),
    ('ttl.printf "{}"(%b) : (!B)', "it prints integers and f32"),
    ("ttl.print_tile %plain : tensor<4x4xf32>", "it needs a block of tiles"),
    ("%0 = ttl.rearrange %b first = 0, strides = [1] : !B -> !B", "it needs 2 strides"),
    ("%0 = ttl.rearrange %b first = 1, strides = [3, 1] : !B -> !B", "it reaches tile 6 of a block of 6"),
)
def test_prints_and_rearrangements(text, message):
    assert_refused(f"func.func @f({VALUES}) {{\n{text}{HERE}\nreturn\n}}", message)
