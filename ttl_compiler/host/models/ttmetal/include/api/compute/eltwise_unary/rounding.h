#pragma once

#include "tensix/sfpu_calls.h"

TTL_SFPU_INIT(rounding_op_tile_init)
#define TTL_ROUNDING_H
#include "tensix/unary_ops.inc"
#undef TTL_ROUNDING_H
