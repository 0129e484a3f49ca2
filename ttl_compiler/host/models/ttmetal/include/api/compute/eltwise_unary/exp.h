#pragma once

#include "tensix/sfpu_calls.h"

TTL_SFPU_CHOICE(exp, false, fast_exp, exp)
