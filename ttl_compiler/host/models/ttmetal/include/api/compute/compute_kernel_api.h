#pragma once

#include "tensix/sfpu_calls.h"

#define TTL_COMPUTE_KERNEL_API_H
#include "tensix/unary_ops.inc"
#undef TTL_COMPUTE_KERNEL_API_H
TTL_SFPU_SCALAR(unary_max)
TTL_SFPU_SCALAR(unary_min)

namespace ckernel {

template <PoolType Pool, DataFormat Format>
void sfpu_reduce_init() {
    ttl::tensix::sfpu_reduce_init(Pool);
}

// Each row of `ct` tiles leaves its results in column 0 of its first tile. Columns leave theirs in row 0.
template <PoolType Pool, DataFormat Format, ReduceDim Dim = ReduceDim::REDUCE_COL>
void sfpu_reduce(uint32_t slot, uint32_t ct = 1, uint32_t rt = 1, TTL_SITE) {
    static_assert(Dim == ReduceDim::REDUCE_COL ||
                      (Dim == ReduceDim::REDUCE_ROW && (Pool == PoolType::SUM || Pool == PoolType::MAX)),
                  "sfpu_reduce takes columns, or the SUM or MAX of rows");
    ttl::tensix::sfpu_reduce(Pool, Format, Dim, slot, ct, rt, site);
}

}  // namespace ckernel
