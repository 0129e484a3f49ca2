#pragma once

#include "api/compute/common.h"

namespace ckernel {

template <BroadcastType Dim>
void unary_bcast_init(uint32_t cb, uint32_t out, TTL_SITE) {
    ttl::tensix::full_init(cb, cb, out, {ttl::tensix::FpuMode::kBroadcast, {}, Dim}, site);
}

template <BroadcastType Dim>
void unary_bcast(uint32_t cb, uint32_t tile, uint32_t slot, TTL_SITE) {
    ttl::tensix::load({ttl::tensix::FpuMode::kBroadcast, {}, Dim}, cb, tile, slot, site);
}

template <BroadcastType Dim>
void unary_bcast_uninit(uint32_t cb, TTL_SITE) {
    ttl::tensix::short_init({}, cb, false, site);
}

template <EltwiseBinaryType Op, BroadcastType Dim>
void init_bcast(uint32_t a, uint32_t b, uint32_t out, TTL_SITE) {
    ttl::tensix::full_init(a, b, out, {ttl::tensix::FpuMode::kBinary, Op, Dim}, site);
}

#define TTL_BCAST_FORM(call, init, op, dim)                                                     \
    inline void init(uint32_t a, uint32_t, TTL_SITE) {                                          \
        ttl::tensix::short_init({ttl::tensix::FpuMode::kBinary, op, dim}, a, false, site);      \
    }                                                                                           \
    inline void call(uint32_t a, uint32_t b, uint32_t i, uint32_t j, uint32_t slot, TTL_SITE) { \
        ttl::tensix::binary({ttl::tensix::FpuMode::kBinary, op, dim}, a, b, i, j, slot, site);  \
    }

#define TTL_BCAST(name, op, scalar_init)                                                               \
    TTL_BCAST_FORM(name##_tiles_bcast_rows, name##_bcast_rows_init_short, op, BroadcastType::ROW)      \
    TTL_BCAST_FORM(name##_tiles_bcast_cols, name##_bcast_cols_init_short, op, BroadcastType::COL)      \
    TTL_BCAST_FORM(name##_tiles_bcast_scalar, scalar_init, op, BroadcastType::SCALAR)                  \
    template <BroadcastType Dim>                                                                       \
    void name##_tiles_bcast(uint32_t a, uint32_t b, uint32_t i, uint32_t j, uint32_t slot, TTL_SITE) { \
        ttl::tensix::binary({ttl::tensix::FpuMode::kBinary, op, Dim}, a, b, i, j, slot, site);         \
    }

TTL_BCAST(add, EltwiseBinaryType::ELWADD, add_bcast_scalar_init_short)
TTL_BCAST(sub, EltwiseBinaryType::ELWSUB, sub_tiles_bcast_scalar_init_short)
TTL_BCAST(mul, EltwiseBinaryType::ELWMUL, mul_tiles_bcast_scalar_init_short)

}  // namespace ckernel
