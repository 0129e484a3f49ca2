#pragma once

#include "tensix/sfpu_calls.h"

TTL_SFPU_INTEGER(mul_int)

namespace ckernel {

template <DataFormat>
void mul_int_tile_init() {
    ttl::tensix::sfpu_init("mul_int_tile_init");
}

}  // namespace ckernel
