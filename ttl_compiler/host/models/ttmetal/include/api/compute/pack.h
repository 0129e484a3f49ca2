#pragma once

#include "api/compute/common_globals.h"

namespace ckernel {

// `tile` counts only when OutOfOrder is true.
template <bool OutOfOrder = false>
void pack_tile(uint32_t slot, uint32_t cb, uint32_t tile = 0, TTL_SITE) {
    ttl::tensix::pack(slot, cb, !OutOfOrder, tile, site);
}

inline void pack_tile_block(uint32_t slot, uint32_t cb, uint32_t tiles, TTL_SITE) {
    for (uint32_t i = 0; i < tiles; ++i) pack_tile(slot + i, cb, 0, site);
}

inline void pack_reconfig_l1_acc(uint32_t on) { ttl::tensix::set_l1_accumulation(on); }
inline void llk_pack_reconfig_l1_acc(uint32_t on) { pack_reconfig_l1_acc(on); }

}  // namespace ckernel
