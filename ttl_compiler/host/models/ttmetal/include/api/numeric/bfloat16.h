#pragma once

#include <stdint.h>

// By sign and magnitude, so NaN lies beyond the infinity of its sign, and -0 below +0.
inline bool bfloat16_greater(uint16_t a, uint16_t b) {
    return (a ^ b) >> 15 ? b >> 15 : a >> 15 ? a < b : a > b;
}
