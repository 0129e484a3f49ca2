"""Building and launching a user's own Ascend C folder."""

import json
import re

import numpy as np
import pytest

import ttl_compiler as ttl
from host.ascendc.snippets import write_folder
from support.running import ROOT, command
from ttl_compiler.targets.ascendc.scalar_check import dump_flags

TILING = """
struct Split { uint32_t blockDim; float length; };
static bool Divide(uint64_t length, Split* split) {
    *split = {static_cast<uint32_t>(length / 8), static_cast<float>(length * 1.0)};
    return length % 8 == 0;
}
"""

NUMBERING = """#include "kernel_operator.h"
using namespace AscendC;
extern "C" __global__ __vector__ void entry(GM_ADDR y, float scale, Split split) {
    KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_AIV_ONLY);
    TPipe pipe;
    TQue<TPosition::VECOUT, 1> queue;
    pipe.InitBuffer(queue, 1, 32);
    GlobalTensor<float> gm;
    gm.SetGlobalBuffer(reinterpret_cast<__gm__ float*>(y));
    auto t = queue.AllocTensor<float>();
    Duplicate(t, scale * GetBlockIdx() + GetBlockNum() + split.length, 8);
    queue.EnQue(t);
    DataCopy(gm[GetBlockIdx() * 8], queue.DeQue<float>(), 8);
}
"""


def test_the_example_written_by_a_user(tmp_path):
    x, gain = (
        np.random.default_rng(0).normal(0, 50, shape).astype(np.float16) for shape in ((100, 1000), 1000)
    )
    np.savez(tmp_path / "in.npz", arg0=x, arg1=gain)
    example = ROOT / "examples" / "ascendc_rms_norm"
    done = command("ttl-run", example, "--inputs", "in.npz", "-o", "out.npz", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    x = x.astype(np.float64)
    want = x / np.sqrt(np.mean(x * x, axis=1, keepdims=True) + 1e-5) * gain
    np.testing.assert_allclose(np.load(tmp_path / "out.npz")["arg2"], want, rtol=1e-3, atol=1e-6)


@pytest.fixture
def numbering(tmp_path):
    (tmp_path / "split.h").write_text(TILING)
    tiling = {"file": "split.h", "struct": "Split", "function": "Divide"}
    write_folder(tmp_path, NUMBERING, [([None], "f32", "write"), ([], "f16", "read")], host_tiling=tiling)
    return lambda length: ttl.run(tmp_path, [np.zeros(length), np.array(0.5)])


@pytest.mark.parametrize("blocks", [0, 1, 100])
def test_host_tiling_chooses_the_blocks(numbering, blocks):
    result = numbering(8 * blocks)
    np.testing.assert_array_equal(result.outputs["arg0"], np.arange(blocks).repeat(8) / 2 + 9 * blocks)
    assert result.stats["cb_calls"] == 3 * blocks


@pytest.mark.parametrize(("length", "message"), [(9, "refuses the length 9"), (8 * 65536, "not 65536")])
def test_a_launch_that_cannot_be_made(numbering, length, message):
    with pytest.raises(ttl.RunError, match=rf"{message} \[launch\]"):
        numbering(length)


def build_error(folder, statement):
    source = f"""#include "kernel_operator.h"
        using namespace AscendC;
        void Use(LocalTensor<float> f, LocalTensor<half> h, TQue<TPosition::VECIN, 1>& q, const uint32_t n) {{
            {statement}
        }}
        extern "C" void entry() {{}}"""
    with pytest.raises(ttl.RunError) as raised:
        ttl.run(write_folder(folder, source, [], block_dim=1))
    (error,) = raised.value.diagnostics
    assert (error.position.file, error.position.line) == (str(folder / "kernel.cpp"), 4)
    return error.message


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("TQue<TPosition::VECCALC, 1> queue;", "no vector-to-vector queue"),
        ("TQue<TPosition::VECIN, 0> queue;", "depth 0"),
        ("TBuf<TPosition::GM> buffer;", "unified buffer"),
        ("q.FreeTensor(q.DeQue<float>());", "FreeTensor|lvalue"),
        ("PipeBarrier<PIPE_S>();", "no barrier"),
        ("CrossCoreSetFlag<0, PIPE_V>(0);", "modes 1 and 2"),
        ("CrossCoreSetFlag<2, PIPE_ALL>(0);", "one pipe"),
        ("Nd2NzParams rows{1, 2, 8, 0, 65536, 16, 1, 0};", "narrow"),
        ("Fixpipe(GlobalTensor<half>(), h, {});", "holds float"),
        ("LocalMemAllocator<>().Alloc<TPosition::A1, half>(8);", "another memory"),
        ("Neg(f, f, 8);", "use Muls"),
        ("Subs(f, f, 1.0f, 8);", "use Adds"),
        ("Divs(f, f, 1.0f, 8);", "use Div"),
        ("Adds(h, h, 1.0f, 8);", "no matching function"),
        ("Add(f, f, h, 8);", "no matching function"),
        ("AscendC::GetTPipePtr();", "GetTPipePtr"),
        ("Select(f, f, f, f, SELMODE::VSEL_TENSOR_TENSOR_MODE, 8);", "unsigned integers"),
        ("Broadcast<float, 1, 0>(f, f, &n, &n);", "of a matrix"),
        ("DataCopyPad(f, GlobalTensor<float>(), DataCopyExtParams{});", "no matching function"),
        ("DataCopyExtParams rows{n, 4, 0, 0, 0};", "narrow"),
        ("GlobalTensor<float>().SetValue(0, 1.0f);", "deleted"),
        ("h.SetValue(0, h.GetValue(0) * 2);", "deleted"),
        ("static_cast<bfloat16_t>(f.GetValue(0));", "no matching"),
        ("f.SetValue(0, f.GetValue(0) * 0.3);", "double"),
    ],
)
def test_code_that_the_device_cannot_build(tmp_path, statement, message):
    assert re.search(message, build_error(tmp_path, statement))


IN_SCOPE = "{{ const {} m = n / 2; f.SetValue(0, static_cast<float>(m)); }}"


def test_a_signed_number_converts_beside_an_unsigned_one_of_its_name(tmp_path):
    unsigned = "{ const uint32_t m = n / 2; f.SetValue(m, 0.0f); }"
    source = f"""#include "kernel_operator.h"
        void Use(AscendC::LocalTensor<float> f, uint32_t n) {{
            {unsigned} {IN_SCOPE.format("int32_t")} {unsigned}
        }}
        extern "C" void entry() {{}}"""
    assert ttl.run(write_folder(tmp_path, source, [], block_dim=1)).outputs == {}


@pytest.mark.skipif(not dump_flags(), reason="needs GCC")
@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("f.SetValue(0, static_cast<float>(n));", "unsigned to float"),
        ("Muls(f, f, 1.0f / (n + 1), 8);", "unsigned to float"),
        (f"{IN_SCOPE.format('uint32_t')} {IN_SCOPE.format('int32_t')}", "unsigned to float"),
        (f"{IN_SCOPE.format('int32_t')} {IN_SCOPE.format('uint32_t')}", "unsigned to float"),
        ("Muls(f, f, static_cast<float>(static_cast<int32_t>(n) / 3.0), 8);", "no double"),
    ],
)
def test_scalar_conversions_that_the_device_lacks(tmp_path, statement, message):
    assert message in build_error(tmp_path, statement)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"kernels": []}, "kernels is empty"),
        ({"block_dim": 0}, "block_dim is 0"),
        ({"block_dim": None}, "has no 'block_dim'"),
        ({"kernel_type": "mixed"}, "kernel_type is"),
        ({"workspace": -1}, "workspace is -1"),
        ({"chip": "wormhole"}, "chip is"),
        ({"kernels": [{"file": "kernel.cpp", "entry": "f();g", "tensors": []}]}, "a C\\+\\+ name"),
        ({"kernels": [{"file": "kernel.cpp", "entry": "f", "tensors": [1]}]}, r"tensors\[0\] is 1"),
        ({"host_tiling": {"file": "../x.h", "struct": "S", "function": "F"}}, "inside the folder"),
    ],
)
def test_a_damaged_program_json(tmp_path, change, message):
    file = write_folder(tmp_path, "", [([8], "f32", "write")], block_dim=1) / "program.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | change))
    with pytest.raises(ttl.InputError, match=message):
        ttl.run(tmp_path)


def test_the_workspace_follows_the_tensors_and_starts_as_poison(tmp_path):
    source = """#include "kernel_operator.h"
        using namespace AscendC;
        extern "C" __global__ __vector__ void entry(GM_ADDR y, GM_ADDR workspace) {
            TPipe pipe;
            TBuf<TPosition::VECIN> buffer;
            pipe.InitBuffer(buffer, 32);
            GlobalTensor<float> from, to;
            from.SetGlobalBuffer(reinterpret_cast<__gm__ float*>(workspace));
            from.SetL2CacheHint(CacheMode::CACHE_MODE_DISABLE);
            to.SetGlobalBuffer(reinterpret_cast<__gm__ float*>(y));
            DataCopy(buffer.Get<float>(), from, 8);
            PipeBarrier<PIPE_ALL>();
            DataCopy(to, buffer.Get<float>(), 8);
        }"""
    tensors = [([8], "f32", "write")]
    result = ttl.run(write_folder(tmp_path, source, tensors, block_dim=1, workspace=32), [np.zeros(8)])
    assert np.isnan(result.outputs["arg0"]).all()
    with pytest.raises(ttl.RunError, match=r"of the workspace, which has 28 \[gm-bounds\]"):
        ttl.run(write_folder(tmp_path, source, tensors, block_dim=1, workspace=28), [np.zeros(8)])
