#pragma once

#include "api/compute/common.h"

namespace ckernel {

inline void binary_op_init_common(uint32_t a, uint32_t b, uint32_t out, TTL_SITE) {
    ttl::tensix::full_init(a, b, out, {}, site);
}

#define TTL_FPU_BINARY(name, op)                                                                        \
    inline void name##_tiles_init(uint32_t a, uint32_t, bool acc_to_dest = false, TTL_SITE) {           \
        ttl::tensix::short_init({ttl::tensix::FpuMode::kBinary, op}, a, acc_to_dest, site);             \
    }                                                                                                   \
    inline void name##_tiles(uint32_t a, uint32_t b, uint32_t i, uint32_t j, uint32_t slot, TTL_SITE) { \
        ttl::tensix::binary({ttl::tensix::FpuMode::kBinary, op}, a, b, i, j, slot, site);               \
    }

TTL_FPU_BINARY(add, EltwiseBinaryType::ELWADD)
TTL_FPU_BINARY(sub, EltwiseBinaryType::ELWSUB)
TTL_FPU_BINARY(mul, EltwiseBinaryType::ELWMUL)

template <EltwiseBinaryType Op, EltwiseBinaryReuseDestType Reuse>
void binary_dest_reuse_tiles_init(uint32_t cb, TTL_SITE) {
    ttl::tensix::short_init({ttl::tensix::FpuMode::kBinary, Op, {}, Reuse}, cb, false, site);
}

template <EltwiseBinaryType Op, EltwiseBinaryReuseDestType Reuse>
void binary_dest_reuse_tiles(uint32_t cb, uint32_t tile, uint32_t slot, TTL_SITE) {
    static_assert(Reuse != EltwiseBinaryReuseDestType::NONE, "say which operand comes from DST");
    ttl::tensix::binary_with_dst({ttl::tensix::FpuMode::kBinary, Op, {}, Reuse}, cb, tile, slot, site);
}

}  // namespace ckernel
