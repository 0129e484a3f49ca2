#pragma once

#include "tensix/sfpu_calls.h"

TTL_SFPU_BINARY(add_binary)
TTL_SFPU_BINARY(sub_binary)
TTL_SFPU_BINARY(rsub_binary)
TTL_SFPU_BINARY(mul_binary)
TTL_SFPU_BINARY(div_binary)
TTL_SFPU_BINARY(power_binary)
TTL_SFPU_BINARY(eq_binary)
TTL_SFPU_BINARY(ne_binary)
TTL_SFPU_BINARY(lt_binary)
TTL_SFPU_BINARY(le_binary)
TTL_SFPU_BINARY(gt_binary)
TTL_SFPU_BINARY(ge_binary)
