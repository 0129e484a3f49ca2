#pragma once

#include "tensix/sfpu_calls.h"

TTL_SFPU_UNARY(eqz)
TTL_SFPU_UNARY(nez)
TTL_SFPU_UNARY(gtz)
TTL_SFPU_UNARY(gez)
TTL_SFPU_UNARY(ltz)
TTL_SFPU_UNARY(lez)
TTL_SFPU_SCALAR(unary_eq)
TTL_SFPU_SCALAR(unary_ne)
TTL_SFPU_SCALAR(unary_gt)
TTL_SFPU_SCALAR(unary_ge)
TTL_SFPU_SCALAR(unary_lt)
TTL_SFPU_SCALAR(unary_le)
