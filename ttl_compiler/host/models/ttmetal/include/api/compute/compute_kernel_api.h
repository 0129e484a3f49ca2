#pragma once

#include "tensix/sfpu_calls.h"

TTL_SFPU_UNARY(exp2)
TTL_SFPU_UNARY(expm1)
TTL_SFPU_UNARY(log)
TTL_SFPU_UNARY(tanh)
TTL_SFPU_UNARY(sigmoid)
TTL_SFPU_UNARY(silu)
TTL_SFPU_UNARY(abs)
TTL_SFPU_UNARY(sign)
TTL_SFPU_UNARY(signbit)
TTL_SFPU_UNARY(square)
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
