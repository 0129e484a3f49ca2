"""What ttl-compile writes for ttmetal: the C++ text, program.json and launch.py."""

import json
import re
import runpy
import struct
import sys
from types import SimpleNamespace
from unittest import mock

import pytest

import ttl_compiler as ttl
from support.builder import Kernel
from support.running import CASES, assert_same, check, command, module_of
from ttl_compiler.dialects import ttl as dialect
from ttl_compiler.driver.compile import emit
from ttl_compiler.driver.folder import write_for_run
from ttl_compiler.target import Options
from ttl_compiler.targets.ttmetal import emitter as ttmetal
from ttl_compiler.targets.ttmetal.planning.ops import SUPPORT

SCALED = """
func.func @scaled(%x: tensor<?xf32>, %alpha: f32) -> tensor<?xf32> {
  %0 = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>],
      iterator_types = ["parallel"]} ins(%x : tensor<?xf32>) outs(%x : tensor<?xf32>) {
  ^bb0(%a: f32, %unused: f32):
    %y = arith.mulf %a, %alpha : f32
    linalg.yield %y : f32
  } -> tensor<?xf32>
  return %0 : tensor<?xf32>
}"""


def files(source, **options):
    with ttl.collect_diagnostics():
        return ttl.compile(module_of(source), "ttmetal", **options).files


def test_a_window_is_one_wait_and_one_pop_with_literal_counts():
    compute = files(CASES / "sync/reversed_eight.mlir")["compute.cpp"]
    calls = [line.strip() for line in compute.splitlines() if "_front(" in line]
    assert calls == ["cb_wait_front(in_buf, 8);", "cb_pop_front(in_buf, 8);"]
    assert compute.count("copy_tile_init(") == 1


def test_files_are_named_for_what_their_threads_do_and_listed_by_noc():
    folder = files(CASES / "math/matmul_carried.mlir")
    kernels = json.loads(folder["program.json"])["kernels"]
    assert [kernel["file"] for kernel in kernels] == ["writer.cpp", "compute.cpp", "reader.cpp"]
    assert "noc_async_read_page" in folder["reader.cpp"]


def unrolled(blocks):
    k = Kernel()
    x, out, c = k.buffer(), k.buffer(), k.compute
    given, made = k.row_of(x, blocks), k.row_of(out, blocks)
    for block in range(blocks):
        k.reader.read(given, [0, block], k.reader.reserve(x))
        c.store(c.unary("gelu" if block % 2 else "exp", c.wait(x)), c.reserve(out))
        k.writer.write(k.writer.wait(out), made, [0, block])
    return k


def test_long_kernels_keep_one_copy_of_each_function_on_a_device(tmp_path):
    assert "outlined" not in "".join(files(unrolled(4)).values())
    module = module_of(unrolled(24))
    folder = dict(files(module, optimize=False))
    for name in "reader.cpp", "compute.cpp", "writer.cpp":
        called = set(re.findall(r"^    (\w+)[(<]", folder[name], re.MULTILINE))
        assert called == set(re.findall(r"\{ ::(\w+)", folder[name])) != set()
        folder[name] = "#define KERNEL_BUILD\n" + folder[name]
    write_for_run(tmp_path, folder)
    result = ttl.run(tmp_path)
    assert_same(result, ttl.run(module, result.inputs), 2e-2)


def test_a_thread_too_long_for_a_device_is_warned_of(monkeypatch):
    monkeypatch.setattr("ttl_compiler.targets.ttmetal.emitter.outlining._COMPUTE_BYTES", 256)
    with ttl.collect_diagnostics() as messages:
        ttl.compile(module_of(unrolled(4)), "ttmetal")
    assert [("may refuse its code" in each.message, each.severity) for each in messages] == [
        (True, "warning")
    ]


def test_absent_threads_become_empty_kernels():
    k = Kernel()
    x, r = k.buffer(), k.reader
    r.read(k.row_of(x, 1), [0, 0], r.reserve(x))
    r.write(r.wait(x), k.row_of(x, 1), [0, 0])
    assert files(r.text())["compute.cpp"].endswith("void kernel_main() {}\n")
    check(r.text(), "ttmetal", tolerance=0)


def test_lowered_ir_parses_again_and_prints_the_same_kernels(tmp_path):
    case = CASES / "math/signposts.mlir"
    front = "--ttl-resolve-blocks --ttl-insert-cb-sync --ttl-place-values --convert-ttl-to-ttkernel"
    flags = [*front.split(), "--ttkernel-share-buffers", "--ttkernel-insert-inits"]
    command("ttl-opt", case, *flags, "-o", tmp_path / "lowered.mlir", check=True)
    direct = command("ttl-opt", case, *flags, "-t", "ttmetal", check=True).stdout
    assert 'DeviceZoneScopedN("ttl_gate");' in direct
    assert command("ttl-opt", tmp_path / "lowered.mlir", "-t", "ttmetal", check=True).stdout == direct


def test_checks_stop_a_slice_that_would_slip_into_the_next_row(tmp_path):
    k = Kernel()
    x, r = k.buffer(), k.reader
    r.read(k.tensor((64, 64)), [0, r.arith("addi", r.core("x"), 2)], r.reserve(x))
    r.push(x)
    k.drain(x, blocks=1)
    unproven = k.text().replace("attributes {", 'attributes {ttl.unproven = ["slices"], ', 1)
    module = ttl.run_passes(module_of(unproven), "convert-ttl-to-ttkernel{prepare=false}")
    emit(module, "", Options("ttmetal")).save(tmp_path)
    with pytest.raises(ttl.RunError, match=r"reader\.cpp"):
        ttl.run(tmp_path)


def test_launch_passes_what_program_json_describes(tmp_path):
    for name, text in files(SCALED, cores=4).items():
        (tmp_path / name).write_text(text)
    ttnn = mock.MagicMock(
        KernelDescriptor=SimpleNamespace, ProgramDescriptor=SimpleNamespace, CBDescriptor=dict
    )
    ttnn.Tensor = mock.Mock
    ttnn.TensorAccessorArgs.return_value.get_compile_time_args.return_value = [2, 4096]
    facts = {"dtype": ttnn.float32, "layout": ttnn.TILE_LAYOUT, "device": ttnn.device, "is_sharded": bool}
    facts |= {"padded_shape": [96, 32], "tile": SimpleNamespace(tile_shape=[32, 32])}
    x, out = (mock.Mock(**facts, buffer_address=lambda at=at: at) for at in (100, 200))
    with mock.patch.dict(sys.modules, ttnn=ttnn):
        runpy.run_path(str(tmp_path / "launch.py"))["launch"]([x, 0.5, out])
    tensors, program = ttnn.generic_op.call_args.args
    described = json.loads((tmp_path / "program.json").read_text())
    (half,) = struct.unpack("I", struct.pack("f", 0.5))
    assert tensors == [x, out]
    assert [k.common_runtime_args for k in program.kernels] == [[100, 3], [half, 3], [200, 3]]
    assert [k.compile_time_args for k in program.kernels] == [
        k["compile_time_args"] for k in described["kernels"]
    ]
    assert [cb["total_size"] for cb in program.cbs] == [4096 * b["tiles"] for b in described["buffers"]]


def test_the_table_of_support_has_every_arithmetic_op():
    ops = dialect.DIALECT.operations
    assert SUPPORT.keys() == {op.name for op in ops if issubclass(op, dialect.ArithmeticOp | dialect.StoreOp)}


BUFFER = '%cb = ttkernel.buffer "x" {index = 0 : i64, tiles = 1 : i64, dtype = "f32"'


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (BUFFER + ", scratch = 1 : i64}", "run ttkernel-share-buffers first"),
        ('ttkernel.zone "open"', "this zone does not begin and end in one block"),
        ("%x = ttl.core_x : index", "'ttl.core_x' cannot be printed as C"),
        (BUFFER + "}\nttkernel.copy_tile(%cb, %c0, %c0)", "nothing is packed after this call"),
    ],
)
def test_half_lowered_ir_is_refused(body, message):
    text = f"""module attributes {{ttkernel.launch = #ttkernel.launch<wormhole, 1, 1, tiled, []>}} {{
      func.func @compute() attributes {{ttl.kernel_thread = #ttkernel.thread<compute>}} {{
        %c0 = arith.constant 0 : index
        {body}
        return
      }}
    }}"""
    with pytest.raises(ttl.Error, match=rf":[45]:\d+: error: .*{message}"):
        ttmetal.source(ttl.run_passes(ttl.parse(text), "ttkernel-insert-inits"))


def test_only_a_lowered_module_is_printed():
    with pytest.raises(ttl.Error, match="run convert-ttl-to-ttkernel first"):
        ttmetal.source(module_of(CASES / "sync/one_at_a_time.mlir"))
