#pragma once

#include "tensix/sfpu_calls.h"

TTL_SFPU_INIT(rounding_op_tile_init)
TTL_SFPU_UNARY_WITH(floor, rounding_op_tile_init)
TTL_SFPU_UNARY_WITH(ceil, rounding_op_tile_init)
TTL_SFPU_UNARY_WITH(trunc, rounding_op_tile_init)
TTL_SFPU_UNARY_WITH(frac, rounding_op_tile_init)
