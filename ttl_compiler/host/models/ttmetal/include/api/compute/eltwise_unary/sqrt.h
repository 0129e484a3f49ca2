#pragma once

#include "tensix/sfpu_calls.h"

TTL_SFPU_UNARY(sqrt)
