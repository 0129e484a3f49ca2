// Functions over arrays of f32, correct to a few units in the last place. `out` may be `in`.
#pragma once

#include <cstddef>

namespace ttl::math {

using Function = void(const float* in, float* out, size_t count);

Function exp, exp2, expm1, log, tanh, sigmoid, silu, erf, sin, cos, tan, asin, acos, atan;
// x times the normal distribution function of x: the exact form, not the one with tanh.
Function gelu;

}  // namespace ttl::math
