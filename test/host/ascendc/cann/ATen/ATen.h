// A mock of the little of PyTorch that a binding uses. Tensors are on the host model, and never change type.
#pragma once

#include <iostream>
#include <tuple>
#include <vector>

#include "device.h"

#define TORCH_CHECK(condition, ...) \
    if (!(condition)) at::complain(__VA_ARGS__)

namespace at {

enum ScalarType { kByte = 1, kBFloat16 = 2, kFloat = 4 };  // Each is its size.
using Device = int;

struct TensorOptions {
    ScalarType type = kFloat;
    TensorOptions device(Device) const { return *this; }
    TensorOptions dtype(ScalarType other) const { return {other}; }
};

struct Tensor {
    std::vector<int64_t> shape;
    ScalarType type = kFloat;
    uint8_t* address = nullptr;
    bool is_strided = false;

    Device device() const { return 0; }
    ScalarType scalar_type() const { return type; }
    const Tensor& sizes() const { return *this; }
    std::vector<int64_t> vec() const { return shape; }
    Tensor to(ScalarType other) const { return other == type ? *this : Tensor{}; }
    Tensor contiguous() const { return {shape, type, address}; }
    void* data_ptr() const { return is_strided ? nullptr : address; }
};

inline Tensor empty(std::vector<int64_t> shape, TensorOptions options) {
    size_t bytes = options.type;
    for (int64_t size : shape) bytes *= size;
    return {shape, options.type, mock::allocate(bytes)};
}

template <typename... Parts>
void complain(const Parts&... parts) {
    (std::cerr << ... << parts) << std::endl;
    AscendC::Trap();
}

}  // namespace at

namespace c10 {
struct DeviceGuard {
    explicit DeviceGuard(at::Device) {}
};
}  // namespace c10
