#pragma once

#include "tensix/sfpu_calls.h"

#ifdef INP_FLOAT32
TTL_SFPU_CHOICE(erf, true, fast_erf, erf)
#else
TTL_SFPU_CHOICE(erf, true, fast_bf16_erf, bf16_erf)
#endif
