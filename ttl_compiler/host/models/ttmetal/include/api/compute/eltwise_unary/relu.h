#pragma once

#include "tensix/sfpu_calls.h"

#define TTL_RELU_H
#include "tensix/unary_ops.inc"
#undef TTL_RELU_H
