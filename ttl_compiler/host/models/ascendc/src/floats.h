// Runs float code over elements that may be half.
#pragma once

#include <cmath>

#include "call.h"
#include "ttl/math.h"

namespace ttl::ascend {

// Between float and half or bfloat16_t, to nearest. The two arrays lie apart.
void widen(Type from, float* dst, const uint16_t* src, size_t count);
void narrow(Type to, uint16_t* dst, const float* src, size_t count);

// How many elements are converted at a time.
inline constexpr size_t kChunk = 256;

inline float load(Type type, const void* data, size_t index = 0) {
    if (type == Type::Float) return static_cast<const float*>(data)[index];
    return from_f16(static_cast<const uint16_t*>(data)[index]);
}

inline void store(Type type, void* data, size_t index, float value) {
    if (type == Type::Float) {
        static_cast<float*>(data)[index] = value;
    } else {
        static_cast<uint16_t*>(data)[index] = to_f16(value);
    }
}

// dst[i] = function(a[i], b[i]), where dst may be a or b.
template <typename T, typename Function>
void zip(T* dst, const T* a, const T* b, size_t count, Function function) {
#pragma GCC ivdep
    for (size_t i = 0; i < count; ++i) dst[i] = function(a[i], b[i]);
}

// The same for float or half. A half result is the float result rounded once.
template <typename Function>
void zip(Type type, void* dst, const void* a, const void* b, size_t count, Function function) {
    if (type == Type::Float) {
        return zip(static_cast<float*>(dst), static_cast<const float*>(a), static_cast<const float*>(b),
                   count, function);
    }
    float x[kChunk], y[kChunk];
    for (size_t done = 0; done < count; done += kChunk) {
        const size_t size = std::min(kChunk, count - done);
        widen(type, x, static_cast<const uint16_t*>(a) + done, size);
        if (b != a) widen(type, y, static_cast<const uint16_t*>(b) + done, size);
        zip(x, x, b != a ? y : x, size, function);
        narrow(type, static_cast<uint16_t*>(dst) + done, x, size);
    }
}

// dst = function(src) for float or half, where dst may be src.
void map(Type, void* dst, const void* src, size_t count, math::Function* function);

// Makes a function of arrays from one of elements.
template <float (*function)(float)>
void each(const float* in, float* out, size_t count) {
    zip(out, in, in, count, [](float x, float) { return function(x); });
}

// These give NaN if either side is one, and take -0 to be less than +0.
template <typename T>
T maximum(T a, T b) {
    return (a > b) | (a != a) | ((a == b) & std::signbit(b)) ? a : b;
}

template <typename T>
T minimum(T a, T b) {
    return (a < b) | (a != a) | ((a == b) & std::signbit(a)) ? a : b;
}

}  // namespace ttl::ascend
