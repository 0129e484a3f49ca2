#pragma once

#include "api/compute/common_globals.h"

namespace ckernel {

inline void copy_tile_init(uint32_t cb, TTL_SITE) {
    ttl::tensix::short_init({ttl::tensix::FpuMode::kCopy}, cb, false, site);
}

inline void copy_tile_to_dst_init_short(uint32_t cb, TTL_SITE) { copy_tile_init(cb, site); }

inline void copy_tile(uint32_t cb, uint32_t tile, uint32_t slot, TTL_SITE) {
    ttl::tensix::load({ttl::tensix::FpuMode::kCopy}, cb, tile, slot, site);
}

inline void copy_block_matmul_partials(uint32_t cb, uint32_t tile, uint32_t slot, uint32_t tiles, TTL_SITE) {
    for (uint32_t i = 0; i < tiles; ++i) copy_tile(cb, tile + i, slot + i, site);
}

}  // namespace ckernel
