#pragma once

#include <stdint.h>

// By sign and magnitude, so NaN lies beyond the infinity of its sign, and -0 below +0.
inline bool float32_greater(uint32_t a, uint32_t b) {
    return (a ^ b) >> 31 ? b >> 31 : a >> 31 ? a < b : a > b;
}
