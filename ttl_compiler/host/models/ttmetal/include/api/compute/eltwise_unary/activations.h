#pragma once

#include "tensix/sfpu_calls.h"

#define TTL_ACTIVATIONS_H
#include "tensix/unary_ops.inc"
#undef TTL_ACTIVATIONS_H
