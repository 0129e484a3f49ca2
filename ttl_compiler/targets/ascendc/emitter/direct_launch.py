"""A program that launches the kernel on an Ascend device with `<<<...>>>`, and its build file."""

import math
from collections.abc import Mapping, Sequence
from string import Template
from typing import Any

from ttl_compiler.formats import FORMATS
from ttl_compiler.ir.launches import Launches
from ttl_compiler.targets.ascendc.chips import ascend_chip
from ttl_compiler.tensors import TensorSpec

_CMAKE = Template("""\
cmake_minimum_required(VERSION 3.16)

set(CMAKE_ASC_ARCHITECTURES "$architecture" CACHE STRING "NPU architecture")
find_package(ASC REQUIRED)
project(launch LANGUAGES ASC CXX)

add_executable(launch launch.asc)
target_compile_options(launch PRIVATE $$<$$<COMPILE_LANGUAGE:ASC>:--npu-arch=$${CMAKE_ASC_ARCHITECTURES}>)
""")

_SOURCE = Template("""\
// Runs the kernel once on device 0. Usage: launch$usage
// Reads argN.bin for each argument that the kernel reads, and writes outN.bin for each that it writes.
// A file holds a tensor's elements in row-major order, or one float32 for a scalar.
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <vector>

#include "acl/acl.h"
$includes

namespace launch_host {

[[noreturn, gnu::cold]] static void Fail(const char* problem, const char* subject) {
  std::fprintf(stderr, "error: %s %s\\n", problem, subject);
  std::exit(1);
}

static void Check(aclError status, const char* call) {
  if (__builtin_expect(status != ACL_SUCCESS, 0)) {
    std::fprintf(stderr, "ACL status %d\\n", static_cast<int>(status));
    Fail("the runtime refused", call);
  }
}

static inline void ReadFile(const char* path, void* data, size_t bytes, bool is_hex = false) {
  std::FILE* file = std::fopen(path, "rb");
  if (file == nullptr) Fail("cannot open", path);
  size_t count = is_hex ? 0 : std::fread(data, 1, bytes, file);
  while (is_hex && count < bytes && std::fscanf(file, "%2hhx ", static_cast<uint8_t*>(data) + count) == 1) ++count;
  if (count != bytes || std::fgetc(file) != EOF) Fail("wrong size of", path);
  std::fclose(file);
}

class DeviceTensor {
 public:
  // Filled from the file at `path`, or with zeros.
  explicit DeviceTensor(size_t bytes, const char* path = nullptr, bool is_hex = false) : host_(bytes) {
    if (path != nullptr) ReadFile(path, host_.data(), bytes, is_hex);
    if (bytes == 0) return;
    Check(aclrtMalloc(&device_, bytes, ACL_MEM_MALLOC_HUGE_FIRST), "aclrtMalloc");
    Check(aclrtMemcpy(device_, bytes, host_.data(), bytes, ACL_MEMCPY_HOST_TO_DEVICE), "aclrtMemcpy");
  }
  DeviceTensor(const DeviceTensor&) = delete;
  ~DeviceTensor() {
    if (device_ != nullptr) Check(aclrtFree(device_), "aclrtFree");
  }

  uint8_t* Address() const { return static_cast<uint8_t*>(device_); }

  void Save(const char* path) {
    const size_t bytes = host_.size();
    if (bytes != 0) {
      Check(aclrtMemcpy(host_.data(), bytes, device_, bytes, ACL_MEMCPY_DEVICE_TO_HOST), "aclrtMemcpy");
    }
    std::FILE* file = std::fopen(path, "wb");
    if (file == nullptr || std::fwrite(host_.data(), 1, bytes, file) != bytes || std::fclose(file) != 0) {
      Fail("cannot write", path);
    }
  }

 private:
  std::vector<uint8_t> host_;
  void* device_ = nullptr;
};

static void Run(aclrtStream stream$length_parameter) {
$run
}

}  // namespace launch_host

int main($main_parameters) {
  using launch_host::Check;
$parse\
  Check(aclInit(nullptr), "aclInit");
  Check(aclrtSetDevice(0), "aclrtSetDevice");
  aclrtStream stream = nullptr;
  Check(aclrtCreateStream(&stream), "aclrtCreateStream");
  launch_host::Run(stream$length_argument);
  Check(aclrtDestroyStream(stream), "aclrtDestroyStream");
  Check(aclrtResetDevice(0), "aclrtResetDevice");
  Check(aclFinalize(), "aclFinalize");
  return 0;
}
""")

_SYNCHRONIZE = 'Check(aclrtSynchronizeStream(stream), "aclrtSynchronizeStream");'
_PARSE_LENGTH = Template("""\
  char* end = nullptr;
  const long long length = argc == 2 ? std::strtoll(argv[1], &end, 10) : -1;
  if (length < 0 || length > $most || end == argv[1] || *end != '\\0') {
    std::fprintf(stderr, "usage: launch LENGTH ($meaning)\\n");
    return 2;
  }
""")


def files(
    entry: str,
    tensors: Sequence[TensorSpec],
    parameters: Sequence[int],
    block_dim: int | None,
    chip: str | None = None,
    workspace: int = 0,
) -> dict[str, str]:
    """launch.asc and CMakeLists.txt for the function `entry` of kernel.cpp.

    `parameters` lists the tensors that it takes, and a `workspace` of so many bytes follows them. With no
    `block_dim`, tiling.h gives the number of blocks and a last argument.
    """
    used = {index: tensors[index] for index in sorted(parameters)}
    known = [size for spec in used.values() if spec.shape and (size := _elements(spec)) is not None]
    at_launch = any(None in spec.shape for spec in used.values())
    arguments = [f"arg{index}.Address()" if tensors[index].shape else f"arg{index}" for index in parameters]

    run = [line for index, spec in used.items() for line in _declare(index, spec)]
    if workspace:
        run.append(f"DeviceTensor workspace({workspace}ULL);")
        arguments.append("workspace.Address()")
    if block_dim is None:
        length = "length" if at_launch else max(known, default=0)
        run += [
            "TilingData tiling;",
            f'if (!ComputeTiling({length}, &tiling)) Fail("there is no tiling for", "this length");',
            "if (tiling.blockDim != 0) {",
            f"  {entry}<<<tiling.blockDim, 0, stream>>>({', '.join([*arguments, 'tiling'])});",
            "}",
        ]
    else:
        run.append(f"{entry}<<<{block_dim}, 0, stream>>>({', '.join(arguments)});")
    run.append(_SYNCHRONIZE)
    run += [
        f'arg{index}.Save("out{index}.bin");'
        for index, spec in used.items()
        if spec.access in ("write", "readwrite")
    ]
    includes = '#include "kernel.cpp"' + ('\n#include "tiling.h"' if block_dim is None else "")
    parse = _PARSE_LENGTH.substitute(most="(1LL << 40)", meaning="the number of elements in each tensor")
    return _files(run, includes, parse * at_launch, chip)


def program_files(program: Launches, kernels: Mapping[str, Mapping[str, Any]]) -> dict[str, str]:
    """The same for a tensor program. Its argument is the open size, if it has one."""
    run, saves = list[str](), list[str]()
    for number, (role, spec, _) in enumerate(program.tensors):
        lines = iter(spec.open)
        sizes = (
            f"({' * length + '.join(map(str, next(lines)))})" if size is None else size for size in spec.shape
        )
        size = " * ".join(map(str, (f"{FORMATS[spec.stored].bytes}ULL", *sizes)))
        path = {
            "constant": f', "constants/tensor{number}.hex", true',
            "argument": f', "arg{number}.bin"',
        }.get(role, "")
        run.append(f"DeviceTensor arg{number}({size}{path * (spec.access != 'none')});  // {spec.stored}")
        saves += [f'arg{number}.Save("out{number}.bin");'] * (role == "result")
    # Launches on one stream run one after another, and so can share this.
    if workspace := max((fields.get("workspace", 0) for fields in kernels.values()), default=0):
        run.append(f"DeviceTensor workspace({workspace}ULL);")
    for name, numbers, _ in program.launches:
        arguments = ["static_cast<int32_t>(length)" if n is None else f"arg{n}.Address()" for n in numbers]
        arguments += ["workspace.Address()"] * ("workspace" in kernels[name])
        entry, blocks = kernels[name]["kernels"][0]["entry"], kernels[name]["block_dim"]
        run.append(f"{entry}<<<{blocks}, 0, stream>>>({', '.join(arguments)});")
    includes = "\n".join(f'#include "{name}/kernel.cpp"' for name in kernels)
    parse = _PARSE_LENGTH.substitute(most=program.most, meaning="the open size")
    chip = next((fields["chip"] for fields in kernels.values()), None)
    return _files(
        [*run, _SYNCHRONIZE, *saves], includes, parse * any(s.open for s in program.signature), chip
    )


def _files(run: Sequence[str], includes: str, parse: str, chip: str | None) -> dict[str, str]:
    """`parse` reads the length, if the program takes one."""
    source = _SOURCE.substitute(
        usage=" LENGTH" if parse else "",
        includes=includes,
        length_parameter=", uint64_t length" if parse else "",
        length_argument=", static_cast<uint64_t>(length)" if parse else "",
        main_parameters="int argc, char** argv" if parse else "",
        parse=parse,
        run="\n".join(f"  {line}" for line in run),
    )
    cmake = _CMAKE.substitute(architecture=ascend_chip(chip).architecture)
    return {"launch.asc": source, "CMakeLists.txt": cmake}


def _elements(spec: TensorSpec) -> int | None:
    return None if None in spec.shape else math.prod(size or 0 for size in spec.shape)


def _declare(index: int, spec: TensorSpec) -> list[str]:
    name = f"arg{index}"
    if not spec.shape:
        return [f"float {name};", f'ReadFile("{name}.bin", &{name}, sizeof({name}));']
    elements = _elements(spec)
    size = f"{'length' if elements is None else f'{elements}ULL'} * {FORMATS[spec.dtype].bytes}"
    path = "" if spec.access in ("write", "none") else f', "{name}.bin"'
    return [f"DeviceTensor {name}({size}{path});  // {spec.dtype}"]
