#pragma once

#include "tensix/sfpu_calls.h"

TTL_SFPU_INTEGER(sub_int)
TTL_SFPU_INIT(sub_int_tile_init)
