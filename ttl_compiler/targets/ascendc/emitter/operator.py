"""A kernel as a registered CANN operator: op_host, op_kernel and their build files."""

import re
from collections.abc import Iterable, Mapping, Sequence
from string import Template

from ttl_compiler.formats import FORMATS
from ttl_compiler.targets.ascendc.chips import ascend_chip
from ttl_compiler.targets.ascendc.emitter.kernel import NAMESPACE
from ttl_compiler.tensors import TensorSpec

_MAX_NAME = 64
_TASK_TYPES = {"vector": "AIV_ONLY", "cube": "AIC_ONLY", "mix_1_1": "MIX_AIC_1_1"}
_MATMUL_INCLUDE = """\
// CANN wraps a mixed kernel in an entry that calls matmul::clearWorkspace.
#include "lib/matmul_intf.h"
"""

_TOP_CMAKE = Template("""\
cmake_minimum_required(VERSION 3.16)
project($snake)

set(ASCEND_COMPUTE_UNIT $unit)
find_package(ASC REQUIRED)

set(package_name $snake)
npu_op_package($${package_name} TYPE RUN CONFIG INSTALL_PATH $${CMAKE_BINARY_DIR})
add_subdirectory(op_host)
add_subdirectory(op_kernel)
""")

_HOST_CMAKE = Template("""\
set(definition $${CMAKE_CURRENT_SOURCE_DIR}/$snake.cpp)
npu_op_code_gen(SRC $${definition} PACKAGE $${package_name} OUT_DIR $${ASCEND_AUTOGEN_PATH})

file(GLOB aclnn_sources $${ASCEND_AUTOGEN_PATH}/aclnn_*.cpp)
file(GLOB proto_sources $${ASCEND_AUTOGEN_PATH}/op_proto.cc)
set_source_files_properties($${aclnn_sources} $${proto_sources} PROPERTIES GENERATED TRUE)

npu_op_library(cust_optiling TILING $${definition})
npu_op_library(cust_opapi ACLNN $${aclnn_sources})
npu_op_library(cust_op_proto GRAPH $${definition} $${proto_sources})
npu_op_package_add($${package_name} LIBRARY cust_optiling cust_opapi cust_op_proto)
""")

_KERNEL_CMAKE = Template("""\
npu_op_kernel_sources(ascendc_kernels OP_TYPE $camel KERNEL_DIR . KERNEL_FILE $snake.cpp)
npu_op_kernel_library(ascendc_kernels SRC_BASE $${CMAKE_CURRENT_SOURCE_DIR} TILING_LIBRARY cust_optiling)
npu_op_package_add($${package_name} LIBRARY ascendc_kernels)
""")

_TILING_STRUCT = Template("""\
// What the host hands to the kernel: the split, and the operator's attributes.
#pragma once

#include "tiling_data.h"

struct ${camel}Tiling {
  TilingData split;
$fields\
};
""")

_KERNEL = Template("""\
#include "kernel_body.h"
#include "${snake}_tiling.h"
$matmul_include
extern "C" __global__ __aicore__ void $snake(${addresses}GM_ADDR workspace, GM_ADDR tiling) {
  REGISTER_TILING_DEFAULT(${camel}Tiling);
  GET_TILING_DATA(data, tiling);
  KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_$task_type);
  if (data.split.blockDim == 0) return;
  KernelBody(${arguments}data.split);
}
""")

_HOST = Template("""\
#include "../op_kernel/${snake}_tiling.h"
#include "register/op_def_registry.h"
#include "tiling.h"
#include "tiling/platform/platform_ascendc.h"

namespace optiling {
static ge::graphStatus TilingFunc(gert::TilingContext* context) {
  const gert::Shape& shape = context->GetInputShape(0)->GetOriginShape();
$shape_checks\
  ${camel}Tiling* tiling = context->GetTilingData<${camel}Tiling>();
  size_t* workspace = context->GetWorkspaceSizes(1);
  const int64_t length = shape.GetShapeSize();
  if (tiling == nullptr || workspace == nullptr || length < 0) return ge::GRAPH_FAILED;
  if (!ComputeTiling(static_cast<uint64_t>(length), &tiling->split)) return ge::GRAPH_FAILED;
$read_attributes\
  // A launch needs one block at least. For an empty tensor that block returns at once.
  context->SetBlockDim(tiling->split.blockDim == 0 ? 1 : static_cast<uint32_t>(tiling->split.blockDim));
  $workspace
  return ge::GRAPH_SUCCESS;
}
}  // namespace optiling

namespace ge {
static graphStatus InferShape(gert::InferShapeContext* context) {
$result_shapes\
  return GRAPH_SUCCESS;
}

static graphStatus InferDataType(gert::InferDataTypeContext* context) {
$result_types\
  return GRAPH_SUCCESS;
}
}  // namespace ge

namespace ops {
class $camel : public OpDef {
 public:
  explicit $camel(const char* name) : OpDef(name) {
$declarations\
    this->SetInferShape(ge::InferShape).SetInferDataType(ge::InferDataType);
    this->AICore().SetTiling(optiling::TilingFunc).AddConfig("$unit");
  }
};

OP_ADD($camel);
}  // namespace ops
""")

_WORKSPACE = Template("""\
// CANN keeps the first part for itself, and hands the kernel the address of the rest.
  auto platform = platform_ascendc::PlatformAscendC(context->GetPlatformInfo());
  workspace[0] = platform.GetLibApiWorkSpaceSize() + tiling->split.blockDim * $bytes;""")


def files(
    name: str,
    tensors: Sequence[TensorSpec],
    chip: str,
    headers: Mapping[str, str],
    workspace: int = 0,
    kernel_type: str = "vector",
    *,
    is_flat: bool = True,
) -> dict[str, str]:
    """The operator/ folder for the kernel `name`, with its own copies of the three shared `headers`.

    An operator has inputs and outputs, and no tensor that is both: any other kernel gets none. Each block of
    the launch needs `workspace` bytes.
    """
    scalars = [index for index, spec in enumerate(tensors) if not spec.shape]
    inputs = [index for index, spec in enumerate(tensors) if spec.shape and spec.access != "write"]
    results = [index for index, spec in enumerate(tensors) if spec.shape and spec.access == "write"]
    if not inputs or not results or any(spec.access == "readwrite" for spec in tensors):
        return {}
    words = _words(name)
    snake, is_mixed = "_".join(words), kernel_type == "mix_1_1"
    mismatches = _mismatches(tensors, len(inputs)) if is_flat else _unlike([tensors[i] for i in inputs])
    fields = {
        "snake": snake,
        "camel": "".join(map(str.capitalize, words)),
        "unit": ascend_chip(chip).unit,
        "fields": _lines(f"float arg{index};" for index in scalars),
        "addresses": "".join(f"GM_ADDR arg{index}, " for index in inputs + results),
        "arguments": "".join(f"data.arg{i}, " if i in scalars else f"arg{i}, " for i in range(len(tensors)))
        + ("workspace, " if workspace else ""),
        "task_type": _TASK_TYPES[kernel_type],
        "matmul_include": _MATMUL_INCLUDE * is_mixed,
        "workspace": _WORKSPACE.substitute(bytes=workspace) if workspace or is_mixed else "workspace[0] = 0;",
        "shape_checks": _lines(f"if ({mismatch}) return ge::GRAPH_FAILED;" for mismatch in mismatches),
        "read_attributes": _lines(
            f"tiling->arg{index} = *context->GetAttrs()->GetAttrPointer<float>({slot});"
            for slot, index in enumerate(scalars)
        ),
        "result_shapes": _lines(
            f"*context->GetOutputShape({slot}) = "
            f"{'*context->GetInputShape(0)' if is_flat else _shape(tensors[index])};"
            for slot, index in enumerate(results)
        ),
        "result_types": _lines(
            f"context->SetOutputDataType({slot}, {FORMATS[tensors[index].dtype].ge});"
            for slot, index in enumerate(results)
        ),
        "declarations": _lines(
            f"  this->{_declaration(index, tensors[index])};" for index in inputs + results + scalars
        ),
    }
    folder = {
        "CMakeLists.txt": _TOP_CMAKE.substitute(fields),
        "op_host/CMakeLists.txt": _HOST_CMAKE.substitute(fields),
        f"op_host/{snake}.cpp": _HOST.substitute(fields),
        "op_host/tiling.h": headers["tiling.h"],
        "op_host/tiling_data.h": '#include "../op_kernel/tiling_data.h"\n',
        "op_kernel/CMakeLists.txt": _KERNEL_CMAKE.substitute(fields),
        f"op_kernel/{snake}.cpp": _KERNEL.substitute(fields),
        f"op_kernel/{snake}_tiling.h": _TILING_STRUCT.substitute(fields),
        "op_kernel/kernel_body.h": headers["kernel_body.h"],
        "op_kernel/tiling_data.h": headers["tiling_data.h"],
    }
    return {f"operator/{path}": text for path, text in folder.items()}


def _words(name: str) -> list[str]:
    """The words of the operator's name. The first is ours, to keep clear of CANN's own operators.

    CANN finds the kernel by turning the CamelCase type back into snake_case, which restores only
    words that begin with a letter and have a second character.
    """
    words = ["ttl"]
    for word in re.findall(r"[a-z0-9]+", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name[:_MAX_NAME]).lower()):
        if re.match(r"[a-z].", word):
            words.append(word)
        else:
            words[-1] += word
    return [*words, "op"] if "_".join(words) in ("ttl", NAMESPACE) else words


def _mismatches(tensors: Sequence[TensorSpec], inputs: int) -> list[str]:
    """Conditions under which the inputs do not all have one shape that the function's types allow."""
    shapes = [spec.shape for spec in tensors if spec.shape]
    fixed = {(axis, size) for shape in shapes for axis, size in enumerate(shape) if size is not None}
    return [
        f"shape.GetDimNum() != {len(shapes[0])}",
        *(f"shape.GetDim({axis}) != {size}" for axis, size in sorted(fixed)),
        *(f"context->GetInputShape({slot})->GetOriginShape() != shape" for slot in range(1, inputs)),
    ]


def _unlike(inputs: Sequence[TensorSpec]) -> list[str]:
    """The same for inputs that each have a fixed shape of their own."""
    return [
        f"context->GetInputShape({slot})->GetOriginShape() != {_shape(spec)}"
        for slot, spec in enumerate(inputs)
    ]


def _shape(spec: TensorSpec) -> str:
    return f"gert::Shape({{{', '.join(map(str, spec.shape))}}})"


def _declaration(index: int, spec: TensorSpec) -> str:
    if not spec.shape:
        return f'Attr("arg{index}").AttrType(REQUIRED).Float()'
    kind = "Output" if spec.access == "write" else "Input"
    layout = f"DataType({{{FORMATS[spec.dtype].ge}}}).Format({{ge::FORMAT_ND}})"
    return f'{kind}("arg{index}").ParamType(REQUIRED).{layout}'


def _lines(statements: Iterable[str]) -> str:
    return "".join(f"  {statement}\n" for statement in statements)
