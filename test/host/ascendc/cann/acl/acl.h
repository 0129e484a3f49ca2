// A mock of the CANN runtime that checks the order of calls. Its device is the Ascend C host model.
#pragma once

#include "device.h"

using aclError = int;
using aclrtStream = void*;
constexpr aclError ACL_SUCCESS = 0;
enum aclrtMemMallocPolicy { ACL_MEM_MALLOC_HUGE_FIRST };
enum aclrtMemcpyKind { ACL_MEMCPY_HOST_TO_DEVICE = 1, ACL_MEMCPY_DEVICE_TO_HOST };

namespace mock {

enum Stage { Off, Initialised, HasDevice, HasStream };
inline Stage stage = Off;
inline int allocations = 0;
inline bool unsynchronised = false;

inline aclError step(Stage from, Stage to) {
    if (stage != from || unsynchronised) return 1;
    stage = to;
    return ACL_SUCCESS;
}

// `kernel<<<blocks, 0, stream>>>(...)` is rewritten to `mock::launcher(kernel, blocks, 0, stream)(...)`.
template <typename Kernel>
auto launcher(Kernel kernel, uint32_t blocks, int, aclrtStream stream) {
    if (stream != &stage) std::abort();
    unsynchronised = true;
    return [=](auto... arguments) { launch(blocks, [&] { kernel(arguments...); }); };
}

}  // namespace mock

inline aclError aclInit(const char*) { return mock::step(mock::Off, mock::Initialised); }
inline aclError aclrtSetDevice(int32_t) { return mock::step(mock::Initialised, mock::HasDevice); }
inline aclError aclrtDestroyStream(aclrtStream) { return mock::step(mock::HasStream, mock::HasDevice); }
inline aclError aclrtResetDevice(int32_t) {
    return mock::allocations + mock::step(mock::HasDevice, mock::Initialised);
}
inline aclError aclFinalize() { return mock::step(mock::Initialised, mock::Off); }

inline aclError aclrtCreateStream(aclrtStream* stream) {
    *stream = &mock::stage;
    return mock::step(mock::HasDevice, mock::HasStream);
}

inline aclError aclrtSynchronizeStream(aclrtStream) {
    mock::unsynchronised = false;
    return mock::step(mock::HasStream, mock::HasStream);
}

inline aclError aclrtMalloc(void** address, size_t bytes, aclrtMemMallocPolicy) {
    *address = mock::allocate(bytes);
    ++mock::allocations;
    return bytes == 0 || mock::stage < mock::HasDevice;
}

inline aclError aclrtFree(void*) { return --mock::allocations < 0 || mock::unsynchronised; }

inline aclError aclrtMemcpy(void* dst, size_t room, const void* src, size_t bytes, aclrtMemcpyKind kind) {
    const bool inward = kind == ACL_MEMCPY_HOST_TO_DEVICE;
    const ttl::ascend::Tensor& tensor = mock::tensor_at(inward ? dst : src);
    if (bytes > room || bytes > tensor.bytes || mock::unsynchronised) return 1;
    std::memcpy(inward ? tensor.data : dst, inward ? src : tensor.data, bytes);
    return ACL_SUCCESS;
}
