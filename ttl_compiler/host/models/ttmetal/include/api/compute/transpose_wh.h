#pragma once

#include "api/compute/transpose.h"

namespace ckernel {

// Deprecated, and used by tt-lang.
inline void transpose_wh_init(uint32_t cb, uint32_t out, TTL_SITE) {
    ttl::tensix::full_init(cb, cb, out, {ttl::tensix::FpuMode::kTranspose}, site);
}

inline void transpose_wh_init_short(uint32_t cb, TTL_SITE) { transpose_init(cb, site); }

inline void transpose_wh_tile(uint32_t cb, uint32_t tile, uint32_t slot, TTL_SITE) {
    transpose_tile(cb, tile, slot, site);
}

}  // namespace ckernel
