#pragma once

#include "api/compute/common.h"

namespace ckernel {

inline void transpose_init(uint32_t cb, TTL_SITE) {
    ttl::tensix::short_init({ttl::tensix::FpuMode::kTranspose}, cb, false, site);
}

inline void transpose_tile(uint32_t cb, uint32_t tile, uint32_t slot, TTL_SITE) {
    ttl::tensix::load({ttl::tensix::FpuMode::kTranspose}, cb, tile, slot, site);
}

}  // namespace ckernel
