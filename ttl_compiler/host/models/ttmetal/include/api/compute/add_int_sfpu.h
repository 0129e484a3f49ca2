#pragma once

#include "tensix/sfpu_calls.h"

TTL_SFPU_INTEGER(add_int)
TTL_SFPU_INIT(add_int_tile_init)
