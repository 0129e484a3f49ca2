"""Writes small tt-metal kernels into a folder, and runs them on the host model.

A bench holds many named cases, one on each line of its kernels, and a scalar argument picks one. So a
whole table of tests costs one build.
"""

import json

import numpy as np

from ttl_compiler.arrays import round_to
from ttl_compiler.driver.folder import load_folder
from ttl_compiler.host import MODELS

_API = MODELS / "ttmetal/include"
_COMPUTE_HEADERS = sorted(path.relative_to(_API) for path in _API.glob("api/compute/**/*.h"))

# Tensors of four tiles: x and out are bf16, f and fout are f32. Buffers have four tiles.
_TENSORS = ("bf16", "bf16", "f32", "f32")
_BUFFERS = {"X": "bf16", "OUT": "bf16", "F": "f32", "FOUT": "f32", "DIRECT": "f32", "BYTES": "u8"}
_NAMES = f"enum {{ {', '.join(_BUFFERS)} }};"

_DM = f"""#include "api/dataflow/dataflow_api.h"
#include "api/dataflow/circular_buffer.h"
#include "api/tensor/noc_traits.h"
{_NAMES}
#define x TensorAccessor(TensorAccessorArgs<0>(), get_common_arg_val<uint32_t>(1))
#define out TensorAccessor(TensorAccessorArgs<0>(), get_common_arg_val<uint32_t>(2))
#define f TensorAccessor(TensorAccessorArgs<2>(), get_common_arg_val<uint32_t>(3))
#define fout TensorAccessor(TensorAccessorArgs<2>(), get_common_arg_val<uint32_t>(4))
void load(uint32_t cb, const TensorAccessor& tensor, uint32_t n) {{
  cb_reserve_back(cb, n);
  for (uint32_t i = 0; i < n; ++i) noc_async_read_page(i, tensor, get_write_ptr(cb) + i * get_tile_size(cb));
  noc_async_read_barrier();
  cb_push_back(cb, n);
}}
void save(uint32_t cb, const TensorAccessor& tensor, uint32_t n) {{
  cb_wait_front(cb, n);
  for (uint32_t i = 0; i < n; ++i) noc_async_write_page(i, tensor, get_read_ptr(cb) + i * get_tile_size(cb));
  noc_async_write_barrier();
  cb_pop_front(cb, n);
}}
"""

_COMPUTE = (
    "#define INP_FLOAT32\n"
    + "".join(f'#include "{header}"\n' for header in _COMPUTE_HEADERS)
    + f"""{_NAMES}
void begin(uint32_t in, uint32_t out, uint32_t n = 1) {{
  cb_wait_front(in, n);
  init_sfpu(in, out);
  tile_regs_acquire();
}}
void hand_over() {{ tile_regs_commit(); tile_regs_wait(); }}
void end(uint32_t out, uint32_t n = 1) {{
  hand_over();
  cb_reserve_back(out, n);
  pack_tile_block(0, out, n);
  tile_regs_release();
  cb_push_back(out, n);
}}
"""
)


class Bench:
    """`cases` maps a name to the bodies of the reader, the compute kernel and the writer."""

    def __init__(self, folder, cases, grid=(1, 1), **config):
        self.folder, self.names = folder, list(cases)
        kernels = []
        for i, (name, head) in enumerate([("reader", _DM), ("compute", _COMPUTE), ("writer", _DM)]):
            arms = "".join(
                f"case {n}: {{ {bodies[i] if i < len(bodies) else ''} }} break;  // {case}\n"
                for n, (case, bodies) in enumerate(cases.items())
            )
            main = f"void kernel_main() {{\nswitch (int(get_common_arg_val<float>(0))) {{\n{arms}}}\n}}\n"
            (folder / f"{name}.cpp").write_text(head + main)
            kind = {"kind": "compute", **config} if head is _COMPUTE else {"kind": "dm"}
            arguments = {"tensors": [4, 0, 1, 2, 3], "compile_time_args": [2, 2048, 2, 4096]}
            kernels.append({"file": f"{name}.cpp", **kind, **arguments})
        tensors = [{"shape": [32, 128], "dtype": dtype} for dtype in _TENSORS]
        self.manifest = {
            "format": 1,
            "target": "ttmetal",
            "grid": list(grid),
            "tensors": [*tensors, {"shape": [], "dtype": "f32"}],
            "buffers": [
                {"index": i, "tiles": 4, "dtype": dtype, "name": name}
                for i, (name, dtype) in enumerate(_BUFFERS.items())
            ],
            "kernels": kernels,
        }
        (folder / "program.json").write_text(json.dumps(self.manifest))

    def run(self, case, values=0.0):
        """`values` fills both x and f."""
        values = np.broadcast_to(values, (32, 128))
        arrays = [round_to(np.zeros((32, 128)) if i % 2 else values, t) for i, t in enumerate(_TENSORS)]
        return load_folder(self.folder).run([*arrays, np.array(self.names.index(case), np.float32)], None)
