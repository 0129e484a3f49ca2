#pragma once

#include "tensix/sfpu_calls.h"

TTL_SFPU_BINARY(binary_max)
TTL_SFPU_BINARY(binary_min)
