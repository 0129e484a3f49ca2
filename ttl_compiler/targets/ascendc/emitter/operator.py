"""A package of registered CANN operators: op_host, op_kernel and their build files.

An operator has one kernel, so a program of several launches has an operator for each.
"""

import re
from collections import Counter
from collections.abc import Sequence
from string import Template
from typing import NamedTuple

from ttl_compiler.formats import FORMATS
from ttl_compiler.ir.launches import Launch
from ttl_compiler.target import Package
from ttl_compiler.targets.ascendc.chips import ascend_chip
from ttl_compiler.targets.ascendc.emitter import host
from ttl_compiler.targets.ascendc.emitter.kernel import NAMESPACE
from ttl_compiler.targets.cpp.text import Names
from ttl_compiler.tensors import scalar_type

_RESERVED = (
    "block_idx block_num data executor half size stream tiling workspace workspace_size kernel_name "
    "attr_desc dfx_id executor_space input_desc nnop_executor op_type output_desc tiling_id time_stamp"
)
"""Names that our entry, or the code that CANN generates around it, has a use for."""
_TASK_TYPES = {"vector": "AIV_ONLY", "cube": "AIC_ONLY", "mix_1_1": "MIX_AIC_1_1", "mix_1_2": "MIX_AIC_1_2"}
_MIXED = "mix_1_1", "mix_1_2"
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
set(definition $definitions)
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
$sources
npu_op_kernel_library(ascendc_kernels SRC_BASE $${CMAKE_CURRENT_SOURCE_DIR} TILING_LIBRARY cust_optiling)
npu_op_package_add($${package_name} LIBRARY ascendc_kernels)
""")

_TILING_STRUCT = Template("""\
// What the host hands to the kernel: the split, and the operator's numbers.
#pragma once

#include <cstdint>
$include
struct ${camel}Tiling {
  uint64_t blocks;
$fields\
};
""")

_KERNEL = Template("""\
#include "$body"
#include "${snake}_tiling.h"
$matmul_include
extern "C" __global__ __aicore__ void $snake(${addresses}GM_ADDR workspace, GM_ADDR tiling) {
  REGISTER_TILING_DEFAULT(${camel}Tiling);
  GET_TILING_DATA(data, tiling);
  KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_$task_type);
  if (data.blocks == 0) return;
  $function($arguments);
}
""")

_SHAPES = """\
// Between CANN's shapes and those of host.h.
#pragma once

#include <cstdio>

#include "host.h"
#include "register/op_def_registry.h"

namespace launch_host {

inline Sizes SizesOf(const gert::Shape* shape) {
  Sizes sizes;
  for (size_t axis = 0; axis < shape->GetDimNum(); ++axis) sizes.push_back(shape->GetDim(axis));
  return sizes;
}

inline Sizes SizesOf(const gert::StorageShape* shape) { return SizesOf(&shape->GetOriginShape()); }

inline void SetShape(gert::Shape* shape, const Sizes& sizes) {
  shape->SetDimNum(0);
  for (int64_t size : sizes) shape->AppendDim(size);
}

inline bool Refuses(const char* type, const Call& call) {
  if (!call.Problem().empty()) std::fprintf(stderr, "%s: %s\\n", type, call.Problem().c_str());
  return !call.Problem().empty();
}

}  // namespace launch_host
"""

_HOST = Template("""\
#include "../op_kernel/${snake}_tiling.h"
#include "shapes.h"
$include
namespace launch_host {
template <typename Context>
static Call Read$camel(Context* context) {
$read_inputs\
  return call;
}

static ge::graphStatus Tile$camel(gert::TilingContext* context) {
  Call call = Read$camel(context);
  const Platform facts(context->GetPlatformInfo());
  const Platform* platform = &facts;
  const uint32_t blocks = $blocks;
  ${camel}Tiling* tiling = context->GetTilingData<${camel}Tiling>();
  size_t* workspace = context->GetWorkspaceSizes(1);
  if (Refuses("$camel", call) || tiling == nullptr || workspace == nullptr) return ge::GRAPH_FAILED;
$fill_tiling\
  // A launch needs one block at least. For an empty tensor that block returns at once.
  context->SetBlockDim(tiling->blocks == 0 ? 1 : static_cast<uint32_t>(tiling->blocks));
  $workspace
  return ge::GRAPH_SUCCESS;
}

static ge::graphStatus Shape$camel(gert::InferShapeContext* context) {
  const Call call = Read$camel(context);
  if (Refuses("$camel", call)) return ge::GRAPH_FAILED;
$result_shapes\
  return ge::GRAPH_SUCCESS;
}

static ge::graphStatus Type$camel(gert::InferDataTypeContext* context) {
$result_types\
  return ge::GRAPH_SUCCESS;
}
}  // namespace launch_host

namespace ops {
class $camel : public OpDef {
 public:
  explicit $camel(const char* name) : OpDef(name) {
$declarations\
    this->SetInferShape(launch_host::Shape$camel).SetInferDataType(launch_host::Type$camel);
    this->AICore().SetTiling(launch_host::Tile$camel).AddConfig("$unit");
  }
};

OP_ADD($camel);
}  // namespace ops
""")

_WORKSPACE = """\
// CANN keeps the first part for itself, and hands the kernel the address of the rest.
  workspace[0] = platform->GetLibApiWorkSpaceSize() + uint64_t{{{}}};"""


class Operator(NamedTuple):
    words: Sequence[str]
    launch: Launch
    inputs: Sequence[int]
    outputs: Sequence[int]
    scalars: Sequence[int]
    takes_size: bool
    """Whether the open size is an attribute, for want of an input that shows it."""

    @property
    def snake(self) -> str:
        return "_".join(self.words)

    @property
    def camel(self) -> str:
        return "".join(map(str.capitalize, self.words))


def operators(package: Package) -> list[Operator]:
    """One for each launch, or none: each needs inputs, and outputs that it alone writes and does not read."""
    program, words, found = package.program, _words(package.name), list[Operator]()
    for place, launch in enumerate(program.launches):
        entries = zip(launch.arguments, package.kernels[launch.kernel].fields["tensors"], strict=True)
        uses = [(number, entry["access"]) for number, entry in entries if number is not None]
        outputs = sorted({number for number, access in uses if access in ("write", "readwrite")})
        taken = {number for number, access in uses if access != "write"}
        if len(program.launches) == 1:
            taken |= {number for number, held in enumerate(program.tensors) if held.role == "argument"}
        scalars = sorted(filter(package.is_scalar, taken))
        inputs = sorted(taken.difference(scalars))
        if not inputs or not outputs or not taken.isdisjoint(outputs):
            return []
        is_open = None in launch.arguments or any(program.tensors[number].spec.open for number in outputs)
        takes_size = is_open and not any(program.tensors[number].spec.open for number in inputs)
        step = [f"step{place}"] * (len(program.launches) > 1)
        found.append(Operator([*words, *step], launch, inputs, outputs, scalars, takes_size))
    writers = Counter(number for operator in found for number in operator.outputs)
    return found if set(writers.values()) == {1} else []


def parameter_names(package: Package) -> list[str]:
    names = Names(_RESERVED.split())
    return [names.fresh(name) for name in package.names]


def files(package: Package) -> dict[str, str]:
    """The operator/ folder. It has its own copy of all that it includes, so that it can be moved."""
    if not (found := operators(package)):
        return {}
    sources = (
        "npu_op_kernel_sources(ascendc_kernels OP_TYPE {0.camel} KERNEL_DIR . KERNEL_FILE {0.snake}.cpp)"
    )
    fields = {
        "snake": "_".join(_words(package.name)),
        "unit": ascend_chip(package.chip).unit,
        "definitions": " ".join(f"${{CMAKE_CURRENT_SOURCE_DIR}}/{each.snake}.cpp" for each in found),
        "sources": "\n".join(map(sources.format, found)),
    }
    folder = {
        "CMakeLists.txt": _TOP_CMAKE.substitute(fields),
        "op_host/CMakeLists.txt": _HOST_CMAKE.substitute(fields),
        "op_host/host.h": host.header(),
        "op_host/shapes.h": _SHAPES,
        "op_kernel/CMakeLists.txt": _KERNEL_CMAKE.substitute(fields),
    }
    for name, (_, own, _) in package.kernels.items():
        folder[f"op_kernel/{name or 'kernel'}_body.h"] = own.get("kernel_body.h") or _body(
            name, own["kernel.cpp"]
        )
        if "tiling.h" in own:
            folder["op_host/tiling.h"], folder["op_kernel/tiling_data.h"] = (
                own["tiling.h"],
                own["tiling_data.h"],
            )
            folder["op_host/tiling_data.h"] = '#include "../op_kernel/tiling_data.h"\n'
    names = parameter_names(package)
    for each in found:
        folder[f"op_host/{each.snake}.cpp"] = _host(package, each, names)
        folder |= _kernel(package, each, names)
    return {f"operator/{path}": text for path, text in folder.items()}


def _function(kernel: str) -> str:
    return f"{kernel.capitalize() or 'Kernel'}Body"


def _body(kernel: str, source: str) -> str:
    """The source with an inline function in the place of its entry."""
    classes, _, entry = source.rpartition('extern "C" __global__')
    parameters = entry[entry.index("(", entry.index(" void ")) :]
    return f"#pragma once\n{classes}__aicore__ inline void {_function(kernel)}{parameters}"


def _kernel(package: Package, operator: Operator, names: Sequence[str]) -> dict[str, str]:
    (kernel, numbers, _), is_flat = operator.launch, host.is_flat(package)
    own = package.kernels[kernel].fields
    arguments = [
        "data.size" if n is None else f"data.arg{n}" if n in operator.scalars else names[n] for n in numbers
    ]
    arguments += ["workspace"] * ("workspace" in own) + ["data.split"] * is_flat
    members = ["TilingData split;"] * is_flat + ["int32_t size;"] * (None in numbers)
    members += [f"{scalar_type(package.program.tensors[n].spec)} arg{n};" for n in operator.scalars]
    fields = {
        "snake": operator.snake,
        "camel": operator.camel,
        "include": '\n#include "tiling_data.h"\n' * is_flat,
        "fields": host.indented(members),
        "body": f"{kernel or 'kernel'}_body.h",
        "function": _function(kernel),
        "addresses": "".join(f"GM_ADDR {names[n]}, " for n in (*operator.inputs, *operator.outputs)),
        "arguments": ", ".join(arguments),
        "task_type": _TASK_TYPES[own.get("kernel_type", "vector")],
        "matmul_include": _MATMUL_INCLUDE * (own.get("kernel_type") in _MIXED),
    }
    return {
        f"op_kernel/{operator.snake}.cpp": _KERNEL.substitute(fields),
        f"op_kernel/{operator.snake}_tiling.h": _TILING_STRUCT.substitute(fields),
    }


def _host(package: Package, operator: Operator, names: Sequence[str]) -> str:
    kernel, numbers, _ = operator.launch
    own, attribute = package.kernels[kernel].fields, "*context->GetAttrs()->{}GetAttrPointer<{}>({})"
    read = [host.new_call(package)]
    read += [f"call.SetSize({attribute.format('template ', 'int64_t', 0)});"] * operator.takes_size
    read += [
        f'call.Match("{names[n]}", SizesOf(context->GetInputShape({slot})), {host.sizes(package, n)});'
        for slot, n in enumerate(operator.inputs)
    ]
    fill = ["tiling->blocks = blocks;"]
    if host.is_flat(package):
        fill = [
            "const int64_t length = context->GetInputShape(0)->GetOriginShape().GetShapeSize();",
            "if (!ComputeTilingFor(blocks, length, &tiling->split)) return ge::GRAPH_FAILED;",
            "tiling->blocks = tiling->split.blockDim;",
        ]
    fill += ["tiling->size = static_cast<int32_t>(call.Value(0));"] * (None in numbers)
    fill += [
        f"tiling->arg{n} = {attribute.format('', 'float', slot)};" for slot, n in enumerate(operator.scalars)
    ]
    types = {n: FORMATS[package.stored(n)].ge for n in (*operator.inputs, *operator.outputs)}
    declared = [
        f'{"Output" if n in operator.outputs else "Input"}("{names[n]}").ParamType(REQUIRED)'
        f".DataType({{{dtype}}}).Format({{ge::FORMAT_ND}}){'.AutoContiguous()' * (n in operator.inputs)}"
        for n, dtype in types.items()
    ]
    declared += [f'Attr("{names[n]}").AttrType(REQUIRED).Float()' for n in operator.scalars]
    declared += ['Attr("size").AttrType(REQUIRED).Int()'] * operator.takes_size
    has_workspace = "workspace" in own or own.get("kernel_type") in _MIXED
    return _HOST.substitute(
        snake=operator.snake,
        camel=operator.camel,
        unit=ascend_chip(package.chip).unit,
        include='#include "tiling.h"\n' * host.is_flat(package),
        read_inputs=host.indented(read),
        blocks=host.blocks(package, kernel),
        fill_tiling=host.indented(fill),
        workspace=_WORKSPACE.format(host.workspace(package, kernel, "blocks"))
        if has_workspace
        else "workspace[0] = 0;",
        result_shapes=host.indented(
            f"SetShape(context->GetOutputShape({slot}), call.Shape({host.sizes(package, n)}));"
            for slot, n in enumerate(operator.outputs)
        ),
        result_types=host.indented(
            f"context->SetOutputDataType({slot}, {types[n]});" for slot, n in enumerate(operator.outputs)
        ),
        declarations=host.indented(f"  this->{declaration};" for declaration in declared),
    )


def _words(name: str) -> list[str]:
    """The words of the operator's name. The first is ours, as no type may have the name of one of CANN's own.

    CANN finds the kernel by turning the CamelCase type back into snake_case, which restores only
    words that begin with a letter and have a second character.
    """
    words = ["ttl"]
    for word in name.split("_"):
        if re.match(r"[a-z].", word):
            words.append(word)
        else:
            words[-1] += word
    return [*words, "op"] if re.fullmatch(rf"{NAMESPACE}(_kernel\d+)?", "_".join(words)) else words
