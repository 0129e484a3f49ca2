#pragma once

#include "tensix/sfpu_calls.h"

TTL_SFPU_INIT(binop_with_scalar_tile_init)
TTL_SFPU_SCALAR_WITH(add_unary, binop_with_scalar_tile_init)
TTL_SFPU_SCALAR_WITH(sub_unary, binop_with_scalar_tile_init)
TTL_SFPU_SCALAR_WITH(rsub_unary, binop_with_scalar_tile_init)
TTL_SFPU_SCALAR_WITH(mul_unary, binop_with_scalar_tile_init)
TTL_SFPU_SCALAR_WITH(div_unary, binop_with_scalar_tile_init)
