#pragma once

#include "tensix/sfpu_calls.h"

#define TTL_SQRT_H
#include "tensix/unary_ops.inc"
#undef TTL_SQRT_H
