#pragma once

#include "api/compute/common.h"

namespace ckernel {

inline void unary_op_init_common(uint32_t in, uint32_t out, TTL_SITE) {
    ttl::tensix::full_init(in, in, out, {ttl::tensix::FpuMode::kCopy}, site);
}

inline void init_sfpu(uint32_t in, uint32_t out, TTL_SITE) { unary_op_init_common(in, out, site); }

}  // namespace ckernel
