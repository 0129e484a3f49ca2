"""The direct-launch program and the registered operator, built and run against the mocks in cann/."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from xdsl.dialects.builtin import UnitAttr

import ttl_compiler as ttl
from host.ascendc.snippets import write_folder
from support.commands import python_module
from support.running import CASES
from ttl_compiler.arrays import decode, encode
from ttl_compiler.targets.ascendc.dialect import IN_WORKSPACE
from ttl_compiler.targets.ascendc.emitter import operator
from ttl_compiler.targets.ascendc.passes.ttl_fit_ub import FitUB
from ttl_compiler.tensors import TensorSpec

MOCKS = Path(__file__).parent / "cann"
TASK_TYPES = {None: "AIV_ONLY", "cube": "AIC_ONLY", "mix_1_1": "MIX_AIC_1_1"}

SCALE = """
func.func @scaleAndShift(%x: tensor<?x3xf32>, %a: f32, %y: tensor<?x3xf16>, %b: f32)
    -> (tensor<?x3xf32>, tensor<?x3xf16>) {
  %id = arith.constant 0 : index
  %rows = tensor.dim %x, %id : tensor<?x3xf32>
  %as = tensor.splat %a[%rows] : tensor<?x3xf32>
  %bs = tensor.splat %b[%rows] : tensor<?x3xf32>
  %scaled = arith.mulf %x, %as : tensor<?x3xf32>
  %shifted = arith.addf %scaled, %bs : tensor<?x3xf32>
  %negated = arith.negf %y : tensor<?x3xf16>
  return %shifted, %negated : tensor<?x3xf32>, tensor<?x3xf16>
}
"""

MATMUL = """
import ttl

@ttl.operation(grid=(1, 2))
def kernel(a, b, out):
    left = ttl.make_dataflow_buffer_like(a, shape=(4, 3), block_count=1)
    right = ttl.make_dataflow_buffer_like(b, shape=(3, 4), block_count=1)
    made = ttl.make_dataflow_buffer_like(out, shape=(4, 4), block_count=1)

    @ttl.datamovement()
    def move():
        _, y = ttl.node(dims=2)
        ttl.copy(a[4 * y : 4 * y + 4, 0:3], left.reserve()).wait()
        ttl.copy(b[0:3, 0:4], right.reserve()).wait()
        ttl.copy(made.wait(), out[4 * y : 4 * y + 4, 0:4]).wait()

    @ttl.compute()
    def compute():
        with left.wait() as p, right.wait() as q:
            total = p @ q
            made.reserve().store(ttl.typecast({}, out.dtype))
"""

# The model runs one block of a driver. Its host code then launches the kernel through the mocks.
DRIVER = """
#include <unistd.h>
{includes}
extern "C" void entry(float number) {{
    mock::kernel_type = KERNEL_TYPE_{type};
    const int64_t n = static_cast<int64_t>(number);
    if (chdir("{folder}") != 0 || !({succeeds})) AscendC::Trap();
}}
"""


class Shipped:
    """A compiled folder beside the mocks, with argument files as its programs read and write them."""

    def __init__(self, folder, module):
        self.folder, self.module = folder, module
        ttl.compile(module, "ascendc", chip="Ascend910_9372").save(folder)
        program = json.loads((folder / "program.json").read_text())
        self.tensors, self.type = program["tensors"], program.get("kernel_type")
        shutil.copytree(MOCKS, folder, dirs_exist_ok=True)

    def drive(self, includes, succeeds):
        (self.folder / "kernel.cpp").rename(self.folder / "shipped.cpp")
        lines = "\n".join(f'#include "{name}"' for name in includes)
        source = DRIVER.format(
            includes=lines, folder=self.folder, succeeds=succeeds, type=TASK_TYPES[self.type]
        )
        write_folder(self.folder, source, [([], "f32", "read")], block_dim=1)
        return self

    def drive_launcher(self):
        source = (self.folder / "launch.asc").read_text().replace('"kernel.cpp"', '"shipped.cpp"')
        source = re.sub(r"(\w+)<<<(.*?)>>>", r"mock::launcher(\1, \2)", source).replace(
            "int main", "int Main"
        )
        (self.folder / "launch.cpp").write_text(source)
        arguments = "2, std::array{(char*)0, std::to_string(n).data()}.data()" * ("argc" in source)
        return self.drive(["launch.cpp"], f"Main({arguments}) == 0")

    def drive_operator(self):
        """For fixed shapes. The number is added to the rows of the last input."""
        (kernel,) = self.folder.glob("operator/op_kernel/*.cpp")
        shapes = [list(map(str, spec["shape"])) for spec in self.tensors if spec["access"] != "write"]
        shapes[-1][0] += " + n"
        given = ", ".join(f"{{{', '.join(shape)}}}" for shape in shapes)
        return self.drive(
            [f"operator/{side}/{kernel.name}" for side in ("op_host", "op_kernel")],
            "(matmul::clearWorkspace(nullptr), true) && " * (self.type == "mix_1_1")
            + f"mock::execute(ops::registered, {kernel.stem}, {{{{{given}}}, {{}}}})",
        )

    def output(self, key, want):
        dtype = self.tensors[int(key[3:])]["dtype"]
        stored = np.fromfile(self.folder / f"out{key[3:]}.bin", encode(want, dtype).dtype)
        return decode(stored, dtype).reshape(want.shape)

    def run(self, number, inputs):
        for index, array in enumerate(inputs):
            encode(array, self.tensors[index]["dtype"]).tofile(self.folder / f"arg{index}.bin")
        ttl.run(self.folder, [np.float32(number)])

    def check(self, number, inputs):
        self.run(number, inputs)
        for key, want in ttl.run(self.module, inputs).outputs.items():
            rtol = 2**-7 * (self.tensors[int(key[3:])]["dtype"] == "bf16")
            np.testing.assert_allclose(self.output(key, want), want, rtol=rtol)


def scale_inputs(rows):
    x, y = np.random.default_rng(rows).normal(size=(2, rows, 3))
    return [x.astype(np.float32), np.array(3, np.float32), y.astype(np.float16), np.array(-7, np.float32)]


def test_direct_launch_of_an_elementwise_function(tmp_path, capfd):
    shipped = Shipped(tmp_path, ttl.parse(SCALE)).drive_launcher()
    for rows in (0, 1, 100_003):
        shipped.check(3 * rows, scale_inputs(rows))
    for length, message in [(-1, "usage: launch LENGTH"), (6, "wrong size of arg0.bin")]:
        with pytest.raises(ttl.RunError):
            shipped.run(length, scale_inputs(3))
        assert message in capfd.readouterr().err


@pytest.mark.parametrize(
    ("form", "home"),
    [("launcher", "UB"), ("operator", "workspace")],
    indirect=["home"],
)
def test_a_dataflow_kernel(tmp_path, form, home):
    module = ttl.load(CASES / "sync" / "uneven_grid.mlir")
    shipped = getattr(Shipped(tmp_path, module), f"drive_{form}")()
    shipped.check(0, list(ttl.run(module).inputs.values()))
    assert (tmp_path / "operator/op_kernel/ttl_uneven_grid.cpp").exists()


@pytest.mark.parametrize(
    ("form", "kernel_type"), [("operator", "cube"), ("operator", "mix_1_1"), ("launcher", "mix_1_1")]
)
def test_a_matmul(tmp_path, form, kernel_type):
    ending = "total" if kernel_type == "cube" else "abs(total)"
    module = python_module(MATMUL.format(ending), "250x96xf16", "96x120xf16", "250x120xf32")
    shipped = getattr(Shipped(tmp_path, module), f"drive_{form}")()
    assert shipped.type == kernel_type
    a, b = (
        np.random.default_rng(0).integers(-2, 3, shape).astype(np.float16) for shape in ((250, 96), (96, 120))
    )
    shipped.run(0, [a, b])
    want = eval(ending, {"total": a.astype(np.float32) @ b})
    np.testing.assert_array_equal(shipped.output("arg2", want), want)
    if form == "operator":
        with pytest.raises(ttl.RunError, match="Trap"):
            shipped.run(1, [a, b])


@pytest.fixture(params=["UB", "workspace"])
def home(request, monkeypatch):
    """Where the buffers are."""
    fit = FitUB.run

    def run(self, module):
        for op in module.walk():
            if op.name == "ttl.bind_cb" and request.param == "workspace":
                op.attributes[IN_WORKSPACE] = UnitAttr()
        fit(self, module)

    monkeypatch.setattr(FitUB, "run", run)


def test_registered_operator(tmp_path, home):
    shipped = Shipped(tmp_path, ttl.parse(SCALE))
    for name, copy in [
        ("kernel_body.h", "op_kernel"),
        ("tiling_data.h", "op_kernel"),
        ("tiling.h", "op_host"),
    ]:
        assert (tmp_path / "operator" / copy / name).read_text() == (tmp_path / name).read_text()
        (tmp_path / name).unlink()  # The operator's folder stands alone.
    # -1 gives inputs of unlike shapes, and -2 gives rows of the wrong length.
    shapes = "{{n < 0 ? 3 : n, n == -2 ? 2 : 3}, {n == -1 ? 2 : n < 0 ? 3 : n, n == -2 ? 2 : 3}}"
    shipped.drive(
        [f"operator/{side}/ttl_scale_and_shift.cpp" for side in ("op_host", "op_kernel")],
        'ops::registered.type == "TtlScaleAndShift" && ops::registered.unit == "ascend910_93" && '
        f"mock::execute(ops::registered, ttl_scale_and_shift, {{{shapes}, {{3, -7}}}})",
    )
    for rows in (0, 1, 100_003):
        shipped.check(rows, scale_inputs(rows))
    for wrong in (-1, -2):
        with pytest.raises(ttl.RunError, match="Trap"):
            shipped.run(wrong, scale_inputs(3))


@pytest.mark.skipif(not shutil.which("cmake"), reason="needs CMake")
def test_build_files(tmp_path):
    Shipped(tmp_path, ttl.parse(SCALE))

    def cmake(*arguments):
        done = subprocess.run(["cmake", *arguments], cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    package = f"-DASC_DIR={MOCKS / 'cmake'}"
    cmake("-S.", "-Bbuild", package)
    assert re.search(r"bisheng --npu-arch=dav-2201 \S*launch.asc", cmake("--build", "build"))
    configured = cmake("-Soperator", "-Boperator/build", package)
    assert "package ttl_scale_and_shift of type RUN for ascend910_93" in configured
    assert "kernel TtlScaleAndShift in ttl_scale_and_shift.cpp" in configured


HEADERS = dict.fromkeys(("kernel_body.h", "tiling_data.h", "tiling.h"), "")
RESULT = TensorSpec((8,), "f32", "write")


@pytest.mark.parametrize(
    ("name", "snake", "camel"),
    [
        ("main", "ttl_main", "TtlMain"),
        ("../x */\n${y}", "ttlxy", "Ttlxy"),
        ("a_b_plus_2", "ttlab_plus2", "TtlabPlus2"),
        ("gelu_v2", "ttl_gelu_v2", "TtlGeluV2"),
        ("aicore", "ttl_aicore_op", "TtlAicoreOp"),
        ("加", "ttl_op", "TtlOp"),
        ("n" * 999, "ttl_" + "n" * 64, "TtlN" + "n" * 63),
    ],
    ids=["main", "markup", "short words", "digits", "our namespace", "no letters", "long"],
)
def test_operator_names(name, snake, camel):
    files = operator.files(name, [TensorSpec((8,), "f32", "read"), RESULT], "Ascend910B1", HEADERS)
    assert f"OP_ADD({camel});" in files[f"operator/op_host/{snake}.cpp"]
    assert f" void {snake}(" in files[f"operator/op_kernel/{snake}.cpp"]


@pytest.mark.parametrize(
    "tensors",
    [
        [TensorSpec((), "f32", "read"), RESULT],
        [TensorSpec((8,), "f32", "readwrite"), RESULT],
        [TensorSpec((8,), "f32", "read")],
    ],
    ids=["no input", "in place", "no output"],
)
def test_kernels_with_no_operator(tensors):
    assert operator.files("f", tensors, "Ascend910B1", HEADERS) == {}
