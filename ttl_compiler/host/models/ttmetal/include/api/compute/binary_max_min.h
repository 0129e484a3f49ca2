#pragma once

#include "tensix/sfpu_calls.h"

TTL_SFPU_BINARY(binary_max)
TTL_SFPU_BINARY(binary_min)
TTL_SFPU_BINARY(binary_max_int32)
TTL_SFPU_BINARY(binary_min_int32)
