#pragma once

#include "tensix/sfpu_calls.h"

TTL_SFPU_INIT(where_tile_init)
TTL_SFPU_ROW(where)

namespace ckernel {

template <DataFormat Format>
void where_tile(uint32_t mask, uint32_t if_set, uint32_t if_zero, uint32_t out, TTL_SITE) {
    ttl::tensix::sfpu(ttl::tensix::rows::where_row, "where_tile_init", {out, {mask, if_set, if_zero}}, site);
}

}  // namespace ckernel
