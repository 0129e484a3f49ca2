"""The direct launch, the PyTorch binding and the registered operators, run against the mocks in cann/."""

import json
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from xdsl.dialects.builtin import UnitAttr

import ttl_compiler as ttl
from host.ascendc.snippets import write_folder
from support.commands import python_module
from support.running import CASES
from support.shipping import CENTRE, WEIGHTS, centre, centre_inputs
from ttl_compiler.arrays import decode, encode
from ttl_compiler.targets.ascendc.dialect import IN_WORKSPACE
from ttl_compiler.targets.ascendc.emitter import host
from ttl_compiler.targets.ascendc.passes.ttl_fit_ub import FitUB

MOCKS = Path(__file__).parent / "cann"
TASK_TYPES = {None: "AIV_ONLY", "cube": "AIC_ONLY", "mix_1_2": "MIX_AIC_1_2"}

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
extern "C" void entry(float number, float cores, float ub_bytes) {{
    mock::vector_cores = cores, mock::ub_bytes = ub_bytes;
    mock::kernel_type = KERNEL_TYPE_{type};
    const int64_t n = static_cast<int64_t>(number);
    if (chdir("{folder}") != 0 || !({succeeds})) AscendC::Trap();
}}
"""


class Shipped:
    """A compiled folder beside the mocks, with argument files as its programs read and write them."""

    def __init__(self, folder, module, **options):
        self.folder, self.module = folder, module
        ttl.compile(module, "ascendc", chip="Ascend910_9372", **options).save(folder)
        program = json.loads((folder / "program.json").read_text())
        self.tensors, self.type = program["tensors"], program.get("kernel_type")
        shutil.copytree(MOCKS, folder, dirs_exist_ok=True)

    def drive(self, includes, succeeds):
        for kernel in self.folder.glob("kernel.cpp"):
            kernel.rename(self.folder / "shipped.cpp")
        lines = "\n".join(f'#include "{name}"' for name in includes)
        source = DRIVER.format(
            includes=lines, folder=self.folder, succeeds=succeeds, type=TASK_TYPES[self.type]
        )
        write_folder(self.folder, source, [([], "f32", "read")] * 3, block_dim=1)
        return self

    def as_cpp(self, name):
        source = (self.folder / name).read_text().replace('"kernel.cpp"', '"shipped.cpp"')
        return re.sub(r"(\w+)<<<(.*?)>>>", r"mock::launcher(\1, \2)", source).replace("int main", "int Main")

    def drive_launcher(self):
        (self.folder / "launch.cpp").write_text(source := self.as_cpp("launch.asc"))
        arguments = "2, std::array{(char*)0, std::to_string(n).data()}.data()" * ("argc" in source)
        return self.drive(["launch.cpp"], f"Main({arguments}) == 0")

    def drive_operator(self):
        """For fixed shapes. The number is added to the rows of the last input."""
        (kernel,) = self.folder.glob("operator/op_kernel/*.cpp")
        shapes = [list(map(str, spec["shape"])) for spec in self.tensors if spec["access"] != "write"]
        shapes[-1][0] += " + n"
        given = ", ".join(f"{{{', '.join(shape)}}}" for shape in shapes)
        self.name_files()
        camel = kernel.stem.title().replace("_", "")
        return self.drive(
            [f"operator/{side}/{kernel.name}" for side in ("op_host", "op_kernel")],
            "(matmul::clearWorkspace(nullptr), true) && " * (self.type == "mix_1_2")
            + f"mock::execute(ops::the{camel}, {kernel.stem}, {{{{{given}}}, {{}}}})",
        )

    def name_files(self):
        """The mock of an operator names its files after the parameters."""
        for name, key, role in re.findall(
            r"`(\w+)` . `arg(\d+)` .* (\w+) .", (self.folder / "README.md").read_text()
        ):
            if (path := f"{'out' if role == 'result' else 'arg'}{key}.bin") != f"{name}.bin":
                (self.folder / f"{name}.bin").unlink(missing_ok=True)
                (self.folder / f"{name}.bin").symlink_to(path)

    def output(self, key, want):
        dtype = self.tensors[int(key[3:])]["dtype"]
        stored = np.fromfile(self.folder / f"out{key[3:]}.bin", encode(want, dtype).dtype)
        return decode(stored, dtype).reshape(want.shape)

    def run(self, number, inputs, cores=40, ub_bytes=196352):
        for index, array in enumerate(inputs):
            encode(array, self.tensors[index]["dtype"]).tofile(self.folder / f"arg{index}.bin")
        ttl.run(self.folder, np.float32([number, cores, ub_bytes]).tolist())

    def check(self, number, inputs, **platform):
        self.run(number, inputs, **platform)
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
    shipped.check(3000, scale_inputs(1000), cores=48)
    assert "a launch of 48 blocks" in capfd.readouterr().err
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
    ("form", "kernel_type"), [("operator", "cube"), ("operator", "mix_1_2"), ("launcher", "mix_1_2")]
)
def test_a_matmul(tmp_path, form, kernel_type, capfd):
    ending = "total" if kernel_type == "cube" else "abs(total)"
    module = python_module(MATMUL.format(ending), "250x96xf16", "96x120xf16", "250x120xf32")
    shipped = getattr(Shipped(tmp_path, module), f"drive_{form}")()
    assert shipped.type == kernel_type
    a, b = (
        np.random.default_rng(0).integers(-2, 3, shape).astype(np.float16) for shape in ((250, 96), (96, 120))
    )
    want = eval(ending, {"total": a.astype(np.float32) @ b})
    for cores, blocks in [(40, 2), (2, 1)]:
        shipped.run(0, [a, b], cores)
        np.testing.assert_array_equal(shipped.output("arg2", want), want)
        assert f"a launch of {blocks} blocks" in capfd.readouterr().err
    if form == "operator":
        with pytest.raises(ttl.RunError, match="Trap"):
            shipped.run(1, [a, b])
        assert "TtlKernel: b has the shape [97, 120], but must have [96, 120]" in capfd.readouterr().err
        with pytest.raises(ttl.RunError, match="Trap"):
            shipped.run(0, [a, b], 1)
        assert "this device has no cube cores" in capfd.readouterr().err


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


def test_registered_operator(tmp_path, home, capfd):
    shipped = Shipped(tmp_path, ttl.parse(SCALE))
    shipped.name_files()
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
        'ops::theTtlScaleAndShift.unit == "ascend910_93" && '
        f"mock::execute(ops::theTtlScaleAndShift, ttl_scale_and_shift, {{{shapes}, {{3, -7}}}})",
    )
    for rows in (0, 1, 100_003):
        shipped.check(rows, scale_inputs(rows))
    for cores in (7, 48):
        shipped.check(1000, scale_inputs(1000), cores=cores)
        assert f"a launch of {cores} blocks" in capfd.readouterr().err
    for number, platform, message in [
        (-1, {}, "y has the shape [2, 3], but must have [3, 3]"),
        (-2, {}, "x has the shape [3, 2], but must have [3, 3]"),
        (3, {"ub_bytes": 1024}, "bytes of UB, but this device has 1024"),
    ]:
        with pytest.raises(ttl.RunError, match="Trap"):
            shipped.run(number, scale_inputs(3), **platform)
        assert message in capfd.readouterr().err


def check_centre(shipped, size):
    for key, want in zip(("arg2", "arg3"), centre(*centre_inputs(size)), strict=True):
        np.testing.assert_allclose(shipped.output(key, np.float32(want)), want, atol=1e-4)
        (shipped.folder / f"out{key[3:]}.bin").unlink()


# A negative number calls the binding on so many strided rows, and -1 gives it a bias that is too long.
CALL_BINDING = """
bool CallBinding(int64_t rows) {
    const auto load = [](const char* path, std::vector<int64_t> shape) {
        at::Tensor tensor = at::empty(shape, {});
        const auto& held = mock::tensor_at(tensor.address);
        launch_host::ReadFile(path, held.data, held.bytes);
        return tensor.is_strided = true, tensor;
    };
    at::Tensor bias = load("arg1.bin", {5});
    bias.shape[0] += rows == 1;
    auto [all, total] = launch_host::Forward(load("arg0.bin", {rows, 3, 5}), bias, load("weights.bin", {5}));
    for (auto [path, tensor] : {std::pair{"out2.bin", all}, std::pair{"out3.bin", total}}) {
        std::FILE* file = std::fopen(path, "wb");
        std::fwrite(mock::tensor_at(tensor.address).data, 1, mock::tensor_at(tensor.address).bytes, file);
        std::fclose(file);
    }
    return true;
}
"""

# It stands in for build/launch, and runs the same code on the model.
BUILT = """#!{python}
import glob, shutil, sys, ttl_compiler
for name in glob.glob("arg*.bin"): shutil.copy(name, "{folder}")
assert glob.glob("constants/*.hex")
ttl_compiler.run("{folder}", [float(sys.argv[1]), 40.0, 196352.0])
for name in glob.glob("{folder}/out*.bin"): shutil.move(name, ".")
"""


def test_a_tensor_program_directly_from_pytorch_and_by_its_test(tmp_path, capfd):
    shipped = Shipped(tmp_path / "driver", ttl.load(CENTRE), cores=4)
    shutil.copytree(shipped.folder, own := tmp_path / "own")
    binding = re.sub(r'#include "\.\./.*', "", shipped.as_cpp("pytorch/binding.asc"))
    binding = re.sub(r"#include <(.*)>", r'#include "\1"', binding)
    assert "centre(Tensor x, Tensor bias, Tensor constant4) -> (Tensor, Tensor)" in binding
    (shipped.folder / "launch.cpp").write_text(shipped.as_cpp("launch.asc") + binding + CALL_BINDING)
    WEIGHTS.tofile(shipped.folder / "weights.bin")
    launch = "Main(2, std::array{(char*)0, std::to_string(n).data()}.data()) == 0"
    shipped.drive(["launch.cpp"], f"n < 0 ? CallBinding(-n) : {launch}")
    for number, cores in (0, 40), (300, 40), (-7, 40), (300, 3):
        shipped.run(number, centre_inputs(abs(number)), cores)
        check_centre(shipped, abs(number))
    for number, cores, message in [
        (-1, 40, "bias has the shape [6], but must have [5]"),
        (-2, 0, "CANN does not say what device this is"),
    ]:
        with pytest.raises(ttl.RunError):
            shipped.run(number, centre_inputs(abs(number)), cores)
        assert message in capfd.readouterr().err
    (own / "build").mkdir()
    (own / "build/launch").write_text(BUILT.format(python=sys.executable, folder=shipped.folder))
    (own / "build/launch").chmod(0o755)
    assert runpy.run_path(str(own / "test.py"))["main"](own, []) == 0


def test_a_tensor_program_is_an_operator_for_each_launch(tmp_path):
    shipped = Shipped(tmp_path, ttl.load(CENTRE), cores=4)
    shapes = {"x": "{n, 3, 5}", "bias": "{5}", "constant4": "{5}"}
    between = json.loads((tmp_path / "program.json").read_text())["intermediates"][1:]
    shapes |= {
        f"workspace{n}": str(each["shape"]).replace("[", "{").replace("]", "}")
        for n, each in enumerate(between, 5)
    }
    steps = re.findall(r"aclnnTtlCentreStep(\d)` . (.*?) \|", (tmp_path / "README.md").read_text())
    assert len(steps) > 1
    shipped.name_files()
    WEIGHTS.tofile(tmp_path / "constant4.bin")
    shipped.drive(
        [f"operator/{side}/ttl_centre_step{n}.cpp" for n, _ in steps for side in ("op_host", "op_kernel")],
        " && ".join(
            f"mock::execute(ops::theTtlCentreStep{n}, ttl_centre_step{n}, "
            f"{{{{{', '.join(shapes[name] for name in inputs.split(', '))}}}, {{}}}})"
            for n, inputs in steps
        ),
    )
    for size in (0, 300):
        shipped.run(size, centre_inputs(size))
        check_centre(shipped, size)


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


NEGATE = """func.func @{}(%{name}: tensor<8xf32>) -> tensor<8xf32> {{
  %r = arith.negf %{name} : tensor<8xf32>
  return %r : tensor<8xf32>
}}"""


@pytest.mark.parametrize(
    ("name", "snake", "camel"),
    [
        ("main", "ttl_main_op", "TtlMainOp"),
        ("../x */\n${y}", "ttlxy", "Ttlxy"),
        ("a_b_plus_2", "ttlab_plus2", "TtlabPlus2"),
        ("gelu_v2", "ttl_gelu_v2", "TtlGeluV2"),
        ("aicore", "ttl_aicore_op", "TtlAicoreOp"),
        ("加", "ttl_op", "TtlOp"),
        ("n" * 999, "ttl_" + "n" * 40, "TtlN" + "n" * 39),
    ],
    ids=["main", "markup", "short words", "digits", "our namespace", "no letters", "long"],
)
def test_operator_names(name, snake, camel):
    files = ttl.compile(
        ttl.parse(NEGATE.format(json.dumps(name, ensure_ascii=False), name="x")), "ascendc"
    ).files
    assert f"OP_ADD({camel});" in files[f"operator/op_host/{snake}.cpp"]
    assert f" void {snake}(" in files[f"operator/op_kernel/{snake}.cpp"]


@pytest.mark.parametrize(
    ("name", "safe"), [("tiling", "tiling_2"), ("lambda", "lambda_2"), ("int", "int_arg")]
)
def test_an_input_keeps_clear_of_reserved_names(name, safe):
    files = ttl.compile(ttl.parse(NEGATE.format("negate", name=name)), "ascendc").files
    assert f'Input("{safe}")' in files["operator/op_host/ttl_negate.cpp"]


@pytest.mark.parametrize("kernel", ["no input", "in place"])
def test_kernels_with_no_operator(kernel):
    fill = """func.func @fill(%a: f32) -> tensor<8xf32> {
      %r = tensor.splat %a : tensor<8xf32>
      return %r : tensor<8xf32>
    }"""
    module = (
        ttl.parse(fill)
        if kernel == "no input"
        else ttl.load(CASES / "faults/in_place_behind_held_block.mlir")
    )
    files = ttl.compile(module, "ascendc").files
    assert not [name for name in files if name.startswith("operator/")]
    assert "There is no registered operator" in files["README.md"]
    assert ("Tensor(a" in files.get("pytorch/binding.asc", "")) == (kernel == "in place")


def test_shapes_in_host_code_that_is_built_as_cpp11(tmp_path):
    (tmp_path / "tiling/platform").mkdir(parents=True)
    (tmp_path / "tiling/platform/platform_ascendc.h").write_text("""namespace platform_ascendc {
        enum class CoreMemType { UB };
        struct PlatformAscendC {
            int GetCoreNumAic() const, GetCoreNumAiv() const, GetCoreMemSize(CoreMemType, uint64_t&) const;
        };
    }""")
    cases = {
        'call.Match("x", {7}, wanted)': "7",
        'call.Match("x", {-1}, wanted)': "-1",
        'call.Match("x", {-2}, wanted)': "-1",
        'call.Match("x", {6}, wanted)': "-1x has the shape [6], but must have [2N+1], with N up to 9",
        'call.Match("x", {21}, wanted)': "-1x has the shape [21], but must have [2N+1], with N up to 9",
        "call.SetSize(10)": "21size is 10, but must be from 0 to 9",
    }
    show = 'std::printf("%d%s\\n", int(call.Shape(wanted)[0]), call.Problem().c_str());'
    body = "".join(f"{{ Call call(9); {case}; {show} }}" for case in cases)
    main = f"int main() {{ using namespace launch_host; std::vector<Size> wanted{{Size{{1, 2}}}}; {body} }}"
    (tmp_path / "main.cpp").write_text(f"#include <cstdio>\n{host.header()}{main}")
    subprocess.run(["c++", "-std=c++11", "-w", "-I.", "main.cpp"], cwd=tmp_path, check=True)
    assert subprocess.check_output(tmp_path / "a.out", text=True).splitlines() == [*cases.values()]


def test_the_open_size_is_an_attribute_of_a_step_whose_inputs_lack_it():
    repeat = """
    func.func @repeat(%x: tensor<?xf32>, %row: tensor<8xf32>) -> (tensor<?x8xf32>, tensor<?xf32>) {
      %c0 = arith.constant 0 : index
      %n = tensor.dim %x, %c0 : tensor<?xf32>
      %empty = tensor.empty(%n) : tensor<?x8xf32>
      %r = linalg.broadcast ins(%row : tensor<8xf32>) outs(%empty : tensor<?x8xf32>) dimensions = [0]
      return %r, %x : tensor<?x8xf32>, tensor<?xf32>
    }"""
    files = ttl.compile(ttl.parse(repeat), "ascendc", cores=2).files
    (step,) = re.findall(r"Step(\d)` \| row \| size \(N\) \| out0 \|", files["README.md"])
    definition = files[f"operator/op_host/ttl_repeat_step{step}.cpp"]
    assert 'Attr("size").AttrType(REQUIRED).Int()' in definition
    assert "call.SetSize(" in definition
