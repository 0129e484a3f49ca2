#pragma once

#include "tensix/sfpu_calls.h"

TTL_SFPU_UNARY(exp2)
TTL_SFPU_UNARY(expm1)
TTL_SFPU_UNARY(log)
TTL_SFPU_UNARY(tanh)
TTL_SFPU_UNARY(sigmoid)
TTL_SFPU_UNARY(silu)
TTL_SFPU_UNARY(abs)
TTL_SFPU_UNARY(sign)
TTL_SFPU_UNARY(signbit)
TTL_SFPU_UNARY(square)
TTL_SFPU_SCALAR(unary_max)
TTL_SFPU_SCALAR(unary_min)
