// A mock of CANN's operator registry: the names that an operator's host code uses, and a way to call it.
#pragma once

#include <cstdio>
#include <deque>
#include <string>
#include <utility>
#include <vector>

#include "device.h"

#define REGISTER_TILING_DEFAULT(Struct) using RegisteredTiling = Struct
#define GET_TILING_DATA(name, address) const auto name = *reinterpret_cast<RegisteredTiling*>(address)
#define OP_ADD(Class) Class the##Class(#Class)

namespace ge {
using graphStatus = uint32_t;
constexpr graphStatus GRAPH_SUCCESS = 0, GRAPH_FAILED = 0xFFFFFFFF;
enum DataType { DT_FLOAT = 0, DT_FLOAT16 = 1, DT_INT32 = 3, DT_UINT8 = 4, DT_BF16 = 27 };
enum Format { FORMAT_ND = 2 };
}  // namespace ge

namespace gert {

struct Shape {
    std::vector<int64_t> sizes;

    Shape(std::initializer_list<int64_t> given = {}) : sizes(given) {}
    size_t GetDimNum() const { return sizes.size(); }
    int64_t GetDim(size_t axis) const { return sizes.at(axis); }
    void SetDimNum(size_t rank) { sizes.resize(rank); }
    void AppendDim(int64_t size) { sizes.push_back(size); }
    int64_t GetShapeSize() const {
        int64_t product = 1;
        for (int64_t size : sizes) product *= size;
        return product;
    }
};

struct StorageShape : Shape {
    using Shape::Shape;
    const Shape& GetOriginShape() const { return *this; }
};

struct Context {
    std::vector<StorageShape> inputs;
    std::vector<float> attributes;
    std::vector<Shape> outputs = {};
    std::vector<ge::DataType> output_types = {};
    uint32_t blocks = 0;
    size_t workspace = 1;
    alignas(8) uint8_t tiling[256] = {};

    const StorageShape* GetInputShape(size_t slot) const { return &inputs.at(slot); }
    Shape* GetOutputShape(size_t slot) { return &outputs.at(slot); }
    void SetOutputDataType(size_t slot, ge::DataType type) { output_types.at(slot) = type; }
    void SetBlockDim(uint32_t count) { blocks = count; }
    size_t* GetWorkspaceSizes(size_t) { return &workspace; }
    const void* GetPlatformInfo() const { return this; }
    const Context* GetAttrs() const { return this; }
    template <typename T>
    const T* GetAttrPointer(size_t slot) const {
        return new T(static_cast<T>(attributes.at(slot)));
    }
    template <typename T>
    T* GetTilingData() {
        return reinterpret_cast<T*>(tiling);
    }
};
using TilingContext = Context;
using InferShapeContext = Context;
using InferDataTypeContext = Context;

}  // namespace gert

namespace ops {

enum Option { REQUIRED };

struct Parameter {
    std::string name;
    ge::DataType type = {};
    bool is_made_contiguous = false;

    Parameter& ParamType(Option) { return *this; }
    Parameter& AttrType(Option) { return *this; }
    Parameter& Format(std::vector<ge::Format>) { return *this; }
    Parameter& DataType(std::vector<ge::DataType> types) { return type = types.at(0), *this; }
    Parameter& Float() { return *this; }
    Parameter& Int() { return *this; }
    Parameter& AutoContiguous() { return is_made_contiguous = true, *this; }
};

struct OpDef {
    using Function = ge::graphStatus (*)(gert::Context*);

    std::string type, unit;
    std::deque<Parameter> inputs, outputs, attributes;
    Function infer_shape, infer_type, tile;

    explicit OpDef(const char* name) : type(name) {}
    Parameter& Input(const char* name) { return inputs.emplace_back(Parameter{name}); }
    Parameter& Output(const char* name) { return outputs.emplace_back(Parameter{name}); }
    Parameter& Attr(const char* name) { return attributes.emplace_back(Parameter{name}); }
    OpDef& SetInferShape(Function function) { return infer_shape = function, *this; }
    OpDef& SetInferDataType(Function function) { return infer_type = function, *this; }
    OpDef& AICore() { return *this; }
    OpDef& SetTiling(Function function) { return tile = function, *this; }
    OpDef& AddConfig(const char* name) { return unit = name, *this; }
};

}  // namespace ops

namespace mock {

template <typename Kernel, size_t... I>
void call(Kernel kernel, const std::vector<uint8_t*>& addresses, std::index_sequence<I...>) {
    kernel(addresses.at(I)...);
}

// Calls the operator as the framework would, on files named after its parameters. False if it refuses.
template <typename... Addresses>
bool execute(const ops::OpDef& op, void (*kernel)(Addresses...), gert::Context context) {
    context.outputs.resize(op.outputs.size());
    context.output_types.resize(op.outputs.size());
    if (op.tile(&context) || op.infer_shape(&context) || op.infer_type(&context)) return false;
    if (context.attributes.size() != op.attributes.size()) std::abort();

    std::vector<uint8_t*> addresses;
    const auto add = [&](const gert::Shape& shape, ge::DataType type) {
        addresses.push_back(allocate(shape.GetShapeSize() * (type == ge::DT_FLOAT || type == ge::DT_INT32 ? 4 : type == ge::DT_UINT8 ? 1 : 2)));
        return tensor_at(addresses.back());
    };
    for (size_t slot = 0; slot < op.inputs.size(); ++slot) {
        if (!op.inputs[slot].is_made_contiguous) std::abort();
        const auto tensor = add(context.inputs.at(slot), op.inputs[slot].type);
        std::FILE* file = std::fopen((op.inputs[slot].name + ".bin").c_str(), "rb");
        if (std::fread(tensor.data, 1, tensor.bytes + 1, file) != tensor.bytes) std::abort();
        std::fclose(file);
    }
    for (size_t slot = 0; slot < op.outputs.size(); ++slot) {
        if (context.output_types[slot] != op.outputs[slot].type) std::abort();
        add(context.outputs[slot], context.output_types[slot]);
    }
    addresses.insert(addresses.end(), {allocate(context.workspace) + kReservedWorkspace, context.tiling});
    launch(context.blocks, [&] { call(kernel, addresses, std::index_sequence_for<Addresses...>()); });
    for (size_t slot = 0; slot < op.outputs.size(); ++slot) {
        const auto& tensor = tensor_at(addresses[op.inputs.size() + slot]);
        std::FILE* file = std::fopen((op.outputs[slot].name + ".bin").c_str(), "wb");
        std::fwrite(tensor.data, 1, tensor.bytes, file);
        std::fclose(file);
    }
    return true;
}

}  // namespace mock
