#pragma once

#include "tensix/sfpu_calls.h"

TTL_SFPU_CHOICE(gelu, true, fast_gelu, gelu)
