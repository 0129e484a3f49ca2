// What the units of a Tensix core do to single numbers. None has a branch, so loops become vector code.
#pragma once

#include <algorithm>
#include <cmath>

#include "ttl/floats.h"

namespace ttl::tensix {

constexpr uint32_t kSignBit = 0x80000000, kExponentBits = 0x7F800000, kMantissaBits = 0x7FFFFF;

TTL_LANE float truncated(float x, int mantissa) { return float_of(bits_of(x) & ~0u << (23 - mantissa)); }

// A denormal becomes a zero of its sign, or, in the second, +0 as -0 does.
TTL_LANE float flushed(float x) {
    return float_of(bits_of(x) & (bits_of(x) & kExponentBits ? ~0u : kSignBit));
}
TTL_LANE float flushed_to_plus(float x) { return bits_of(x) & kExponentBits ? x : 0; }

// The same, and NaN becomes the infinity of its sign.
TTL_LANE float saturated(float x) { return x != x ? truncated(x, 0) : flushed_to_plus(x); }

// How the packer and the SFPU's rounding instruction narrow: ties go away from zero.
TTL_LANE float nearest_bf16(float x) { return truncated(float_of(bits_of(saturated(x)) + 0x8000), 7); }

// Maxima and minima compare signs and magnitudes: -NaN < -infinity < -0 < +0 < infinity < NaN.
TTL_LANE int32_t rank(float x) {
    const int32_t bits = static_cast<int32_t>(bits_of(x));
    return bits ^ (bits >> 31 & 0x7FFFFFFF);
}
// `rank` is its own inverse. A choice between the floats would become a branch, where one is a constant.
TTL_LANE float unranked(int32_t rank_of) { return float_of(rank(float_of(rank_of))); }
TTL_LANE float larger(float a, float b) { return unranked(std::max(rank(a), rank(b))); }
TTL_LANE float smaller(float a, float b) { return unranked(std::min(rank(a), rank(b))); }

// The SFPU's sum and product. They round as IEEE 754 does, but have no denormals and no -0. The sign of a
// NaN, which decides a maximum, is the chip's and not this processor's.
TTL_LANE float sum(float a, float b) {
    const float result = flushed(a) + flushed(b);
    return result != result ? std::copysign(NAN, (b != b) & (a == a) ? b : a) : flushed_to_plus(result);
}
TTL_LANE float product(float a, float b) {
    const float result = flushed(a) * flushed(b);
    return result != result ? std::copysign(NAN, float_of(bits_of(a) ^ bits_of(b))) : flushed_to_plus(result);
}

}  // namespace ttl::tensix
