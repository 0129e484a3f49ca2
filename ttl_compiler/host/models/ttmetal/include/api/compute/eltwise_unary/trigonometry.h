#pragma once

#include "tensix/sfpu_calls.h"

#define TTL_TRIGONOMETRY_H
#include "tensix/unary_ops.inc"
#undef TTL_TRIGONOMETRY_H
