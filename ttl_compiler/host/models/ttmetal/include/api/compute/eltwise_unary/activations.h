#pragma once

#include "tensix/sfpu_calls.h"

TTL_SFPU_UNARY(softsign)
TTL_SFPU_UNARY(hardsigmoid)
