"""Stands in for ttnn: a launch is rebuilt from its descriptors alone, and runs on the host model.

MOCK_TTNN is a JSON object of settings: `arch`, `grid`, a `fault` to show, and a `log` file for what it saw.
"""

import copy
import enum
import json
import os
import shutil
import struct
import tempfile
import time
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import numpy as np

import ttl_compiler
from ttl_compiler.formats import FORMATS

SETTINGS = json.loads(os.environ.get("MOCK_TTNN", "{}"))
FAULT = SETTINGS.get("fault")
if FAULT == "import":
    raise ImportError("libtt_metal.so: cannot open shared object file")

Arch = enum.Enum("Arch", "WORMHOLE_B0 BLACKHOLE QUASAR")
MathFidelity = enum.Enum("MathFidelity", "LoFi HiFi2 HiFi3 HiFi4")
UnpackToDestMode = enum.Enum("UnpackToDestMode", "Default UnpackToDestFp32")
KernelDescriptor = CBDescriptor = CBFormatDescriptor = SimpleNamespace
ReaderConfigDescriptor = WriterConfigDescriptor = dict
CoreRangeSet = Shape = list
bfloat16, float32, bfloat8_b, bfloat4_b = "bf16", "f32", "bfp8", "bfp4"
int32, uint32, uint16, uint8 = "i32", "u32", "u16", "u8"
TILE_LAYOUT, DRAM_MEMORY_CONFIG, L1_MEMORY_CONFIG = "tiled", "dram", "l1"
TensorMemoryLayout = enum.Enum("TensorMemoryLayout", "HEIGHT_SHARDED WIDTH_SHARDED BLOCK_SHARDED")
BufferType, ShardOrientation = SimpleNamespace(L1="l1"), SimpleNamespace(ROW_MAJOR="rows")
ARCH = Arch[SETTINGS.get("arch", "WORMHOLE_B0")]
PAGE_BYTES = {
    "bf16": 2048,
    "f32": 4096,
    "bfp8": 1088,
    "bfp4": 576,
    "i32": 4096,
    "u32": 4096,
    "u16": 2048,
    "u8": 1024,
}
_global_semaphores = []
_calls = Counter()


def log(**facts):
    if "log" in SETTINGS:
        with open(SETTINGS["log"], "a") as file:
            print(json.dumps(facts), file=file)


def thrown(message):
    return RuntimeError(
        f"TT_FATAL @ /project/tt_metal/a.cpp:1: false\ninfo:\n{message}\nbacktrace:\n --- f()\n"
    )


def CoreCoord(x, y):
    return SimpleNamespace(x=x, y=y)


def CoreRange(start, end):
    assert (start.x, start.y) == (0, 0)
    return [end.x + 1, end.y + 1]


def ProgramDescriptor(*, kernels, cbs, semaphores):
    _calls["ProgramDescriptor"] += 1
    return SimpleNamespace(kernels=copy.deepcopy(kernels), cbs=cbs, semaphores=semaphores)


def ComputeConfigDescriptor():
    return SimpleNamespace(unpack_to_dest_mode=[])


def open_device(*, device_id):
    print("a line of ttnn's log", flush=True)
    if FAULT == "open":
        raise thrown("No chips detected in the cluster")
    log(environment={key: value for key, value in os.environ.items() if key.startswith("TT_METAL")})
    grid = CoreCoord(*SETTINGS.get("grid", (8, 8)))
    return SimpleNamespace(
        arch=lambda: ARCH, compute_with_storage_grid_size=lambda: grid, id=lambda: device_id
    )


def close_device(device):
    log(closed=True)


def ShardSpec(cores, shape, orientation):
    return cores[0], [size // 32 for size in shape]


def MemoryConfig(layout, buffer, shards):
    return layout.name.lower(), *shards


def SemaphoreDescriptor(number, *, core_ranges, initial_value):
    assert number < 16
    return initial_value


def create_global_semaphore(device, cores, value):
    _global_semaphores.append(value)
    return len(_global_semaphores)


def get_global_semaphore_address(semaphore):
    return semaphore


def synchronize_device(device):
    _global_semaphores.clear()


def to_device(tensor, device, *, memory_config):
    _calls["to_device"] += 1
    tensor.device, tensor.memory = lambda: device, memory_config
    return tensor


def allocate_tensor_on_device(shape, dtype, layout, device, memory_config):
    values = np.zeros(shape, FORMATS[dtype].array)
    tensor = Tensor(tensor=values, data_type=dtype, layout=layout, device=device, mem_config=memory_config)
    tensor.padded[...] = 85 if dtype[0] in "iu" else np.nan
    return tensor


class Tensor:
    def __init__(self, *, tensor, data_type, layout, device=None, mem_config="dram"):
        assert tensor.dtype.kind == data_type[0] if data_type[0] in "iu" else tensor.dtype == np.float32
        self.dtype, self.shape, self.layout = data_type, tensor.shape, layout
        self.device, self.memory, self.tile = lambda: device, mem_config, SimpleNamespace(tile_shape=[32, 32])
        matrices = np.atleast_2d(tensor)
        margins = [(0, 0)] * (matrices.ndim - 2) + [(0, -size % 32) for size in matrices.shape[-2:]]
        self.padded, self._logical = np.pad(matrices, margins), tuple(map(slice, matrices.shape))
        self.padded_shape = self.padded.shape

    def buffer_address(self):
        return id(self)

    def is_sharded(self):
        return isinstance(self.memory, tuple)

    def cpu(self):
        return self

    def to_numpy(self):
        return self.padded[self._logical].reshape(self.shape)


def to_dtype(tensor, dtype):
    return tensor


def TensorAccessorArgs(tensor):
    words = [2 * (tensor.memory == "dram"), PAGE_BYTES[tensor.dtype]]
    if isinstance(tensor.memory, tuple):
        _, (columns, rows), shard = tensor.memory
        shape, banks = [size // 32 for size in tensor.padded_shape], columns * rows
        words = [1, words[1], len(shape), banks, *shape, *shard, *[0] * -(-banks // 2)]
    return SimpleNamespace(get_compile_time_args=lambda: words)


def generic_op(tensors, program):
    if FAULT == "launch":
        raise thrown("Out of Memory")
    if FAULT == "exit":
        os._exit(1)
    if FAULT == "crash":
        os.abort()
    if FAULT == "hang":
        log(hanging=os.getpid())
        time.sleep(100)
    assert len(tensors) >= 2
    source = Path(program.kernels[0].kernel_source).parent
    flat = json.loads((source / "program.json").read_text()).get("flat", False)
    end = -flat - len(_global_semaphores) or None
    words = sorted({word for k in program.kernels for word in k.common_runtime_args[:end]})
    by_address = {tensor.buffer_address(): tensor for tensor in tensors}
    arguments = [by_address.get(word) for word in words]
    arrays = [
        np.float32(*struct.unpack("f", struct.pack("I", word))) if tensor is None else tensor.padded
        for word, tensor in zip(words, arguments, strict=True)
    ]
    description = {
        "format": 1,
        "target": "ttmetal",
        "chip": ARCH.name.lower().removesuffix("_b0"),
        "grid": program.kernels[0].core_ranges[0],
        "flat": flat,
        "tensors": [
            {"shape": array.shape, "dtype": tensor.dtype if tensor else float32}
            for array, tensor in zip(arrays, arguments, strict=True)
        ],
        "buffers": [
            {"index": form.buffer_index, "dtype": form.data_format, "tiles": cb.total_size // form.page_size}
            for cb in program.cbs
            for form in cb.format_descriptors
        ],
        "kernels": [described(kernel, words, end) for kernel in program.kernels],
    }
    description |= {"semaphores": program.semaphores + _global_semaphores} if program.semaphores else {}
    log(program=description)
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(source, folder, dirs_exist_ok=True)
        Path(folder, "program.json").write_text(json.dumps(description))
        for key, values in ttl_compiler.run(folder, arrays).outputs.items():
            arguments[int(key.removeprefix("arg"))].padded = values


def described(kernel, words, end):
    entry = {
        "file": Path(kernel.kernel_source).name,
        "kind": "dm",
        "tensors": [words.index(word) for word in kernel.common_runtime_args[:end]],
        "compile_time_args": kernel.compile_time_args,
    }
    if isinstance(config := kernel.config, dict):
        return entry
    direct = [i for i, mode in enumerate(config.unpack_to_dest_mode) if mode != UnpackToDestMode.Default]
    return entry | {
        "kind": "compute",
        "math_fidelity": config.math_fidelity.name,
        "fp32_dest_acc_en": config.fp32_dest_acc_en,
        "dst_full_sync_en": config.dst_full_sync_en,
        "unpack_to_dest_fp32": direct,
    }
