"""A program that launches the kernel on an Ascend device with `<<<...>>>`, and its build file."""

import math
from string import Template

from ttl_compiler.formats import FORMATS
from ttl_compiler.target import Package
from ttl_compiler.targets.ascendc.chips import ascend_chip
from ttl_compiler.targets.ascendc.emitter import host

_CMAKE = Template("""\
cmake_minimum_required(VERSION 3.16)

set(CMAKE_ASC_ARCHITECTURES "$architecture" CACHE STRING "NPU architecture")
find_package(ASC REQUIRED)
project(launch LANGUAGES ASC CXX)

add_executable(launch launch.asc)
target_link_libraries(launch PRIVATE tiling_api register platform m dl)
target_compile_options(launch PRIVATE $$<$$<COMPILE_LANGUAGE:ASC>:--npu-arch=$${CMAKE_ASC_ARCHITECTURES}>)
""")

_SOURCE = Template("""\
// Runs the kernels once on device 0. Usage: launch$usage
// Reads argN.bin for each argument that the kernel reads, and writes outN.bin for each that it writes.
// A file holds a tensor's elements in row-major order, or one float32 for a scalar.
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <vector>

#include "acl/acl.h"
#ifdef ASCENDC_CPU_DEBUG
#include "cpu_debug_launch.h"
#endif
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
  while (is_hex && count < bytes && std::fscanf(file, "%2hhx ", static_cast<uint8_t*>(data) + count) == 1) {
    ++count;
  }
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

static const Platform* FindPlatform() {
#ifdef ASCENDC_CPU_DEBUG
  return platform_ascendc::PlatformAscendCManager::GetInstance("$chip");  // There is no device to ask.
#else
  return platform_ascendc::PlatformAscendCManager::GetInstance();
#endif
}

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

_MEMBERS = {"Ascend910_93": "Ascend910_9362"}
"""The platform knows chips, and not their families."""
_PARSE_LENGTH = Template("""\
  char* end = nullptr;
  const long long length = argc == 2 ? std::strtoll(argv[1], &end, 10) : -1;
  if (length < 0 || length > $most || end == argv[1] || *end != '\\0') {
    std::fprintf(stderr, "usage: launch LENGTH ($meaning)\\n");
    return 2;
  }
""")


def files(package: Package) -> dict[str, str]:
    """launch.asc and its CMakeLists.txt. Its argument is the open size, or a flat kernel's length."""
    tensors, is_open = package.program.tensors, any(None in spec.shape for spec in package.program.signature)
    run = [host.new_call(package), "const Platform* platform = FindPlatform();"]
    run += host.plan(package, 'if (!call.Problem().empty()) Fail("cannot launch:", call.Problem().c_str());')
    if host.is_flat(package) and not is_open:
        run.append(f"const uint64_t length = {math.prod(package.fixed_sizes.values())};")
    run += [line for number in range(len(tensors)) for line in _declare(package, number)]
    run += ["DeviceTensor workspace(workspace_bytes);"] * host.has_workspace(package)
    run += host.launches(
        package,
        lambda number: f"arg{number}{'' if package.is_scalar(number) else '.Address()'}",
        "workspace.Address()",
        'Fail("there is no tiling for", "this length");',
    )
    run.append('Check(aclrtSynchronizeStream(stream), "aclrtSynchronizeStream");')
    written = (n for n, spec in enumerate(package.program.signature) if spec.access in ("write", "readwrite"))
    run += [f'arg{number}.Save("out{number}.bin");' for number in written]
    meaning = "the open size" if package.is_program else "the number of elements in each tensor"
    source = _SOURCE.substitute(
        usage=" LENGTH" * is_open,
        includes=host.includes(package),
        chip=_MEMBERS.get(package.chip, package.chip),
        length_parameter=", uint64_t length" * is_open,
        length_argument=", static_cast<uint64_t>(length)" * is_open,
        main_parameters="int argc, char** argv" * is_open,
        parse=_PARSE_LENGTH.substitute(most=host.most_size(package), meaning=meaning) * is_open,
        run=host.indented(run).rstrip(),
    )
    cmake = _CMAKE.substitute(architecture=ascend_chip(package.chip).architecture)
    return {"launch.asc": source, "CMakeLists.txt": cmake}


def _declare(package: Package, number: int) -> list[str]:
    (role, spec, _), name, stored = package.program.tensors[number], f"arg{number}", package.stored(number)
    if package.is_scalar(number):
        return [f"float {name};", f'ReadFile("{name}.bin", &{name}, sizeof({name}));']
    lines = (f"({factor} * length + {offset})" for factor, offset in spec.open)
    is_counted = None in spec.shape and not package.is_program
    sizes = ["length"] if is_counted else [next(lines) if size is None else size for size in spec.shape]
    size = " * ".join(map(str, (f"{FORMATS[stored].bytes}ULL", *sizes)))
    path = {"constant": f', "constants/tensor{number}.hex", true', "argument": f', "{name}.bin"'}.get(
        role, ""
    )
    return [
        f"DeviceTensor {name}({size}{path * (spec.access != 'none')});  // {package.names[number]}, {stored}"
    ]
