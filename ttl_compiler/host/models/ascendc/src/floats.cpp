#include "floats.h"

namespace ttl::ascend {

void widen(Type from, float* __restrict dst, const uint16_t* src, size_t count) {
    for (size_t i = 0; i < count; ++i) dst[i] = from == Type::Half ? from_f16(src[i]) : from_bf16(src[i]);
}

void narrow(Type to, uint16_t* __restrict dst, const float* src, size_t count) {
    for (size_t i = 0; i < count; ++i) dst[i] = to == Type::Half ? to_f16(src[i]) : to_bf16(src[i]);
}

void map(Type type, void* dst, const void* src, size_t count, math::Function* function) {
    if (type == Type::Float) return function(static_cast<const float*>(src), static_cast<float*>(dst), count);
    float chunk[kChunk];
    for (size_t done = 0; done < count; done += kChunk) {
        const size_t size = std::min(kChunk, count - done);
        widen(type, chunk, static_cast<const uint16_t*>(src) + done, size);
        function(chunk, chunk, size);
        narrow(type, static_cast<uint16_t*>(dst) + done, chunk, size);
    }
}

}  // namespace ttl::ascend
