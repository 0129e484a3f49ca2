#pragma once

#include "tensix/sfpu_calls.h"

#define TTL_NEGATIVE_H
#include "tensix/unary_ops.inc"
#undef TTL_NEGATIVE_H
