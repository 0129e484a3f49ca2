// Conversions between f32 and the narrower formats, to nearest with ties to even.
// They have no branches, so loops over them become vector code.
#pragma once

#include <cstdint>

// A function of one element, which must be inlined for its loop to become vector code.
#define TTL_LANE [[gnu::always_inline]] inline

namespace ttl {

constexpr uint32_t bits_of(float value) { return __builtin_bit_cast(uint32_t, value); }
constexpr float float_of(uint32_t bits) { return __builtin_bit_cast(float, bits); }

// The nearest value with `Mantissa` stored mantissa bits and the exponent range of f32. NaN stays NaN.
template <int Mantissa>
constexpr float round_mantissa(float value) {
    constexpr int dropped = 23 - Mantissa;
    const uint32_t bits = bits_of(value);
    const uint32_t rounded = bits + ((1u << (dropped - 1)) - 1) + ((bits >> dropped) & 1);
    return float_of((value != value ? bits | 0x400000u : rounded) >> dropped << dropped);
}

constexpr float round_to_bf16(float value) { return round_mantissa<7>(value); }
constexpr uint16_t to_bf16(float value) { return static_cast<uint16_t>(bits_of(round_to_bf16(value)) >> 16); }
constexpr float from_bf16(uint16_t bits) { return float_of(uint32_t{bits} << 16); }

constexpr uint16_t to_f16(float value) {
    const uint32_t sign = (bits_of(value) >> 16) & 0x8000;
    const uint32_t size = bits_of(value) & 0x7FFFFFFF;
    const uint32_t normal = (size - (112u << 23) + 0xFFF + ((size >> 13) & 1)) >> 13;
    // An f32 beside 0.5 has the spacing of f16's subnormals, so the addition does the rounding.
    const uint32_t subnormal = bits_of(float_of(size) + 0.5f) - bits_of(0.5f);
    const uint32_t finite = size < bits_of(0x1p-14f) ? subnormal : normal;
    const uint32_t beyond = size > 0x7F800000 ? 0x7E00 : 0x7C00;
    return static_cast<uint16_t>(sign | (size < bits_of(65536.0f) ? finite : beyond));
}

constexpr float from_f16(uint16_t bits) {
    const uint32_t size = bits & 0x7FFFu;
    const uint32_t normal = (size << 13) + (size >= 0x7C00 ? 224u << 23 : 112u << 23);
    const uint32_t subnormal = bits_of(static_cast<float>(static_cast<int32_t>(size)) * 0x1p-24f);
    return float_of((bits & 0x8000u) << 16 | (size < 0x400 ? subnormal : normal));
}

}  // namespace ttl
