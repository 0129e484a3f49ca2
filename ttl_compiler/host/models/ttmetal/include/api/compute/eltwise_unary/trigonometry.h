#pragma once

#include "tensix/sfpu_calls.h"

TTL_SFPU_UNARY(sin)
TTL_SFPU_UNARY(cos)
TTL_SFPU_UNARY(tan)
TTL_SFPU_UNARY(asin)
TTL_SFPU_UNARY(acos)
TTL_SFPU_UNARY(atan)
