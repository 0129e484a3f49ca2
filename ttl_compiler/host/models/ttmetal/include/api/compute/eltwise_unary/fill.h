#pragma once

#include "tensix/sfpu_calls.h"

TTL_SFPU_INIT(fill_tile_init)
TTL_SFPU_ROW(fill)
TTL_SFPU_ROW(fill_int)

namespace ckernel {

inline void fill_tile_bitcast(uint32_t slot, uint32_t bits, TTL_SITE) {
    ttl::tensix::sfpu(ttl::tensix::rows::fill_row, "fill_tile_init", {slot, {}, bits}, site);
}

inline void fill_tile(uint32_t slot, float value, TTL_SITE) {
    fill_tile_bitcast(slot, __builtin_bit_cast(uint32_t, value), site);
}

template <DataFormat>
void fill_tile_int(uint32_t slot, uint32_t value, TTL_SITE) {
    ttl::tensix::sfpu(ttl::tensix::rows::fill_int_row, "fill_tile_init", {slot, {}, value}, site);
}

}  // namespace ckernel
