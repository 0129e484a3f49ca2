#pragma once

#include "tensix/sfpu_calls.h"

TTL_SFPU_CHOICE(recip, true, legacy_recip, recip)
