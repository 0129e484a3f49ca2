#pragma once

#include "tensix/sfpu_calls.h"

#define TTL_RSQRT_H
#include "tensix/unary_ops.inc"
#undef TTL_RSQRT_H
