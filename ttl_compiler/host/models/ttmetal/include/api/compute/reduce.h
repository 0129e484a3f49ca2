#pragma once

#include "api/compute/common.h"

namespace ckernel {

template <PoolType Pool, ReduceDim Dim>
void reduce_init(uint32_t cb, uint32_t /*scaler*/, uint32_t /*out*/, TTL_SITE) {
    static_assert(Pool != PoolType::MIN, "only sfpu_reduce has MIN");
    ttl::tensix::short_init({ttl::tensix::FpuMode::kReduce, {}, {}, {}, Pool, Dim}, cb, false, site);
}

template <PoolType Pool, ReduceDim Dim>
void reduce_tile(uint32_t cb, uint32_t scaler, uint32_t i, uint32_t j, uint32_t slot, TTL_SITE) {
    ttl::tensix::reduce({ttl::tensix::FpuMode::kReduce, {}, {}, {}, Pool, Dim}, cb, scaler, i, j, slot, site);
}

inline void reduce_uninit(uint32_t /*cb*/ = 0) { ttl::tensix::reduce_uninit(); }

}  // namespace ckernel
