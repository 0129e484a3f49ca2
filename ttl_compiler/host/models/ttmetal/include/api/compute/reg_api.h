#pragma once

#include "api/compute/common_globals.h"

namespace ckernel {

inline void tile_regs_acquire(TTL_SITE) { ttl::tensix::acquire_dst(site); }
inline void tile_regs_commit(TTL_SITE) { ttl::tensix::commit_dst(site); }
inline void tile_regs_wait(TTL_SITE) { ttl::tensix::wait_dst(site); }
inline void tile_regs_release(TTL_SITE) { ttl::tensix::release_dst(site); }
// In ckernel.h, which every compute header includes. A full init is charged for the wait.
inline void tensix_sync() { ttl::tensix::drain_queues(); }

}  // namespace ckernel
