"""The kernels as a PyTorch operator for torch_npu, registered with `TORCH_LIBRARY`."""

from string import Template

from ttl_compiler.limits import MAX_I64
from ttl_compiler.target import Package
from ttl_compiler.targets.ascendc.chips import ascend_chip
from ttl_compiler.targets.ascendc.emitter import host
from ttl_compiler.tensors import scalar_type

_TYPES = {
    "bf16": "BFloat16",
    "f16": "Half",
    "f32": "Float",
    "i32": "Int",
    "u32": "UInt32",
    "u16": "UInt16",
    "u8": "Byte",
    "bool": "Bool",
    "i8": "Char",
    "i16": "Short",
    "i64": "Long",
}

_CMAKE = Template("""\
cmake_minimum_required(VERSION 3.16)

set(CMAKE_ASC_ARCHITECTURES "$architecture" CACHE STRING "NPU architecture")
find_package(ASC REQUIRED)
project(binding LANGUAGES ASC CXX)
set(CMAKE_CXX_STANDARD 17)

find_package(Python3 COMPONENTS Interpreter REQUIRED)
function(ask_python variable code)
  execute_process(
    COMMAND $${CMAKE_COMMAND} -E env ASCEND_SLOG_PRINT_TO_STDOUT=0 $${Python3_EXECUTABLE} -c "$${code}"
    OUTPUT_VARIABLE answer OUTPUT_STRIP_TRAILING_WHITESPACE RESULT_VARIABLE status)
  if(NOT status EQUAL 0)
    message(FATAL_ERROR "The binding needs torch and torch_npu in $${Python3_EXECUTABLE}")
  endif()
  set($${variable} "$${answer}" PARENT_SCOPE)
endfunction()
ask_python(torch_cmake "import torch; print(torch.utils.cmake_prefix_path)")
ask_python(torch_npu_root "import torch_npu; print(torch_npu.__path__[0])")
find_package(Torch REQUIRED HINTS $${torch_cmake})

# bisheng must use the C++ library of the host's compiler, as PyTorch does.
execute_process(COMMAND $${CMAKE_CXX_COMPILER} -print-libgcc-file-name
  OUTPUT_VARIABLE libgcc OUTPUT_STRIP_TRAILING_WHITESPACE)
get_filename_component(libgcc "$${libgcc}" REALPATH)
string(REGEX REPLACE "/lib(64)?/gcc/.*" "" gcc_root "$${libgcc}")

add_library(binding SHARED binding.asc)
target_include_directories(binding PRIVATE $${TORCH_INCLUDE_DIRS} $${torch_npu_root}/include)
target_link_directories(binding PRIVATE $${torch_npu_root}/lib)
target_link_libraries(binding PRIVATE $${TORCH_LIBRARIES} torch_npu tiling_api register platform m dl)
target_link_options(binding PRIVATE --gcc-toolchain=$${gcc_root})
target_compile_options(binding PRIVATE $${TORCH_CXX_FLAGS}
  $$<$$<COMPILE_LANGUAGE:ASC>:--npu-arch=$${CMAKE_ASC_ARCHITECTURES} --gcc-toolchain=$${gcc_root}>)
""")

_SOURCE = Template("""\
// Defines torch.ops.ttl.$name, for tensors on an NPU.
#include <ATen/ATen.h>
#include <torch/library.h>

#include "torch_npu/csrc/core/npu/NPUStream.h"

$includes

namespace launch_host {

static void Take(Call& call, const char* name, const at::Tensor& tensor, at::Device device,
                 at::ScalarType type, const std::vector<Size>& sizes) {
  TORCH_CHECK(tensor.device() == device, name, " is on ", tensor.device(), ", but must be on ", device);
  TORCH_CHECK(tensor.scalar_type() == type, name, " has the type ", tensor.scalar_type(),
              ", but must have ", type);
  call.Match(name, tensor.sizes().vec(), sizes);
}

static inline uint8_t* Address(const at::Tensor& tensor) { return static_cast<uint8_t*>(tensor.data_ptr()); }

static $returns Forward($parameters) {
$body\
}

}  // namespace launch_host

TORCH_LIBRARY_FRAGMENT(ttl, library) { library.def("$name($schema) -> $results"); }
TORCH_LIBRARY_IMPL(ttl, PrivateUse1, library) { library.impl("$name", TORCH_FN(launch_host::Forward)); }
""")

_REFUSE = "TORCH_CHECK(call.Problem().empty(), call.Problem());"


def files(package: Package) -> dict[str, str]:
    """pytorch/. It takes the arguments and then the constants, and returns the results.

    PyTorch picks the device by the tensors of a call, so a kernel that takes none gets no binding.
    """
    tensors, names = package.program.tensors, package.names
    taken = [n for n, held in enumerate(tensors) if held.role in ("argument", "constant")]
    given = [n for n in taken if not package.is_scalar(n)]
    results = [n for n, held in enumerate(tensors) if held.role == "result"]
    updated = [n for n in given if tensors[n].spec.access == "readwrite"]
    if not given:
        return {}

    def own(n: int) -> str:
        return f"at::k{_TYPES[tensors[n].spec.dtype]}"

    def stored(n: int) -> str:
        return f"at::k{_TYPES[package.stored(n)]}"

    def argument(n: int) -> str:
        return (
            f"static_cast<{scalar_type(tensors[n].spec)}>(arg{n})"
            if package.is_scalar(n)
            else f"Address(held{n})"
        )

    body = [f"const at::Device device = arg{given[0]}.device();", "const c10::DeviceGuard guard(device);"]
    body.append(host.new_call(package))
    body += [f'Take(call, "{names[n]}", arg{n}, device, {own(n)}, {host.sizes(package, n)});' for n in given]
    body.append("const Platform* platform = platform_ascendc::PlatformAscendCManager::GetInstance();")
    body += host.plan(package, _REFUSE)
    body += [
        f"TORCH_CHECK(arg{n}.clamp(-{MAX_I64}, {MAX_I64}).equal(arg{n}), "
        f'"{names[n]} has values beyond {MAX_I64} in magnitude, the limit for i64 on a chip");'
        for n in given
        if (tensors[n].spec.dtype, tensors[n].spec.access) == ("i64", "read")
    ]
    length = f"arg{given[0]}.numel()" if host.is_flat(package) else "call.Value(0)"
    body.append(f"[[maybe_unused]] const int64_t length = {length};")
    body.append("[[maybe_unused]] const auto options = at::TensorOptions().device(device);")
    for n in (n for n in range(len(tensors)) if not package.is_scalar(n)):
        # Threads need not write all of a tensor.
        make = "empty" if package.is_function else "zeros"
        made = f"at::{make}(call.Shape({host.sizes(package, n)}), options.dtype({stored(n)}))"
        body.append(
            f"const at::Tensor held{n} = {f'arg{n}.to({stored(n)}).contiguous()' if n in given else made};"
        )
    if host.has_workspace(package):
        size = "{static_cast<int64_t>(workspace_bytes)}"
        body.append(f"const at::Tensor workspace = at::empty({size}, options.dtype(at::kByte));")
    body.append("// `true` first hands the stream what torch_npu has queued, such as the copies above.")
    body.append("[[maybe_unused]] const auto stream = c10_npu::getCurrentNPUStream().stream(true);")
    no_tiling = 'TORCH_CHECK(false, "there is no tiling for ", length, " elements");'
    body += host.launches(package, argument, "Address(workspace)", no_tiling)
    body += [f"if (!arg{n}.is_contiguous()) arg{n}.copy_(held{n});" for n in updated]
    values = ", ".join(f"held{n}.to({own(n)})" for n in results)
    body += [f"return {{{values}}};" if results[1:] else f"return {values};"] * bool(results)

    kinds = {n: "Tensor" if n in given else "float" for n in taken} | {n: f"Tensor(a{n}!)" for n in updated}
    each = ", ".join(["at::Tensor"] * len(results))
    source = _SOURCE.substitute(
        name=package.name,
        includes=host.includes(package, "../"),
        returns=f"std::tuple<{each}>" if results[1:] else each or "void",
        parameters=", ".join(f"{'const at::Tensor&' if n in given else 'double'} arg{n}" for n in taken),
        body=host.indented(body),
        schema=", ".join(f"{kinds[n]} {names[n]}" for n in taken),
        results="Tensor" if len(results) == 1 else f"({each.replace('at::', '')})",
    )
    cmake = _CMAKE.substitute(architecture=ascend_chip(package.chip).architecture)
    return {"pytorch/binding.asc": source, "pytorch/CMakeLists.txt": cmake}
