"""Many small kernels in one build. A scalar argument chooses which one runs."""

import json
import math
import textwrap

import numpy as np
import pytest

from ttl_compiler.diagnostics import RunError
from ttl_compiler.driver.folder import load_folder

WORDS = 4096

_PRELUDE = """\
#include <initializer_list>
#include "kernel_operator.h"
using namespace AscendC;

struct Bare {
    GlobalTensor<float> x, y;
};

// a, b and c are buffers of 16 KiB; ha, ba and so on are the same buffers as half and bfloat16_t.
struct Piped : Bare {
    TPipe pipe;
    TQue<TPosition::VECIN, 1> in;
    TQue<TPosition::VECOUT, 1> out;
    TBuf<TPosition::VECIN> bufs[4];
    LocalTensor<float> a, b, c;
    LocalTensor<half> ha, hb, hc;
    LocalTensor<bfloat16_t> ba, bb, bc;
    LocalTensor<uint8_t> tmp;

    Piped() {
        pipe.InitBuffer(in, 2, 4096);
        pipe.InitBuffer(out, 2, 4096);
        for (auto& buf : bufs) pipe.InitBuffer(buf, 16384);
        a = bufs[0].Get<float>(), b = bufs[1].Get<float>(), c = bufs[2].Get<float>();
        ha = bufs[0].Get<half>(), hb = bufs[1].Get<half>(), hc = bufs[2].Get<half>();
        ba = bufs[0].Get<bfloat16_t>(), bb = bufs[1].Get<bfloat16_t>(), bc = bufs[2].Get<bfloat16_t>();
        tmp = bufs[3].Get<uint8_t>();
    }

    template <HardEvent event>
    void Sync() {
        const TEventID id = pipe.FetchEventID(event);
        SetFlag<event>(id);
        WaitFlag<event>(id);
    }

    // a = x and b = y.
    void Load() {
        DataCopy(a, x, 4096);
        DataCopy(b, y, 4096);
        PipeBarrier<PIPE_ALL>();
    }

    // y = c.
    void Store() {
        PipeBarrier<PIPE_ALL>();
        DataCopy(y, c, 4096);
    }
};

template <typename Snippet>
[[gnu::noinline]] void Start(GM_ADDR x, GM_ADDR y) {
    Snippet snippet;
    snippet.x.SetGlobalBuffer(reinterpret_cast<float*>(x));
    snippet.y.SetGlobalBuffer(reinterpret_cast<float*>(y));
    snippet.Run(x, y);
}
"""


def write_folder(folder, source, tensors, **fields):
    """Writes kernel.cpp, whose function `entry` takes all `tensors`, and its program.json."""
    (folder / "kernel.cpp").write_text(source)
    specs = [{"shape": shape, "dtype": dtype, "access": access} for shape, dtype, access in tensors]
    kernel = {"file": "kernel.cpp", "entry": "entry", "tensors": list(range(len(specs)))}
    manifest = {"format": 1, "target": "ascendc", "tensors": specs, "kernels": [kernel]}
    (folder / "program.json").write_text(json.dumps(manifest | fields))
    return folder


class Snippets:
    """Each body is a member of `base`, a name and its source, or of Bare if its name starts with `bare`."""

    def __init__(self, folder, bodies, base=("Piped", ""), words=WORDS):
        self.folder, self.names, self.first_lines = folder, list(bodies), {}
        self.source, self.words = _PRELUDE + base[1], words
        for number, (name, body) in enumerate(bodies.items()):
            parent = "Bare" if name.startswith("bare") else base[0]
            self.source += f"struct S{number} : {parent} {{ void Run(GM_ADDR px, GM_ADDR py) {{\n"
            self.first_lines[name] = self.source.count("\n")
            self.source += textwrap.dedent(body).strip() + "\n} };\n"
        starts = ", ".join(f"Start<S{number}>" for number in range(len(bodies)))
        self.source += f"""
            extern "C" __global__ __vector__ void entry(GM_ADDR x, GM_ADDR y, float which) {{
                constexpr void (*starts[])(GM_ADDR, GM_ADDR) = {{{starts}}};
                starts[static_cast<int>(which)](x, y);
            }}
        """

    def line(self, name, marker):
        """The number of the line of that snippet that has `marker`, or else of its first."""
        lines = self.source.split("\n")[self.first_lines[name] :]
        lines = lines[: lines.index("} };")]
        return self.first_lines[name] + 1 + next((i for i, line in enumerate(lines) if marker in line), 0)

    def outcome(self, name, x=(), y=(), blocks=1, x_shape=None, profiling=None, **fields):
        """Runs with the bytes of the arrays `x` and `y` at the start of the two tensors."""
        shapes = (x_shape or [self.words], [self.words])
        tensors = [(shapes[0], "f32", "read"), (shapes[1], "f32", "readwrite"), ([], "f32", "read")]
        write_folder(self.folder, self.source, tensors, block_dim=blocks, **fields)
        arrays = [
            np.frombuffer(
                np.asarray(values).tobytes().ljust(4 * math.prod(shape), b"\0"), np.float32
            ).reshape(shape)
            for values, shape in zip((x, y), shapes, strict=True)
        ]
        return load_folder(self.folder).run(
            [*arrays, np.array(self.names.index(name), np.float32)], profiling
        )

    def expect_fault(self, name, rule, text, body, **launch):
        """`// !` marks the faulting line of `body`, and `// ^` the note's."""
        with pytest.raises(RunError) as raised:
            self.outcome(name, **launch)
        (fault,) = raised.value.diagnostics
        assert fault.message.endswith(f"[{rule}]")
        assert text in fault.message
        assert fault.position.file == str(self.folder / "kernel.cpp")
        assert fault.position.line == self.line(name, "// !")
        if "// ^" in body:
            assert [note.position.line for note in fault.notes] == [self.line(name, "// ^")]
        return fault

    def run(self, name, x=(), y=(), dtype=np.float32):
        """y after the run, read as `dtype`."""
        return self.outcome(name, x, y).written[1].view(dtype)
