#pragma once

#include "api/compute/common.h"

namespace ckernel {

#define TTL_MATMUL_MODE {ttl::tensix::FpuMode::kMatmul, {}, {}, {}, {}, {}, transpose != 0, ct, rt, kt}

inline void matmul_block_init(uint32_t a, uint32_t, uint32_t transpose = 0, uint32_t ct = 1, uint32_t rt = 1,
                              uint32_t kt = 1, TTL_SITE) {
    ttl::tensix::short_init(TTL_MATMUL_MODE, a, false, site);
}

// One step of K. `kt` is only the row stride of `a`.
inline void matmul_block(uint32_t a, uint32_t b, uint32_t i, uint32_t j, uint32_t slot, uint32_t transpose,
                         uint32_t ct, uint32_t rt, uint32_t kt, TTL_SITE) {
    ttl::tensix::matmul(TTL_MATMUL_MODE, a, b, i, j, slot, site);
}

inline void matmul_init(uint32_t a, uint32_t b, uint32_t transpose = 0, TTL_SITE) {
    matmul_block_init(a, b, transpose, 1, 1, 1, site);
}

inline void matmul_tiles(uint32_t a, uint32_t b, uint32_t i, uint32_t j, uint32_t slot, TTL_SITE) {
    ttl::tensix::matmul_tile(a, b, i, j, slot, site);
}

// The deprecated full inits.
inline void mm_block_init(uint32_t a, uint32_t b, uint32_t out, uint32_t transpose = 0, uint32_t ct = 1,
                          uint32_t rt = 1, uint32_t kt = 1, TTL_SITE) {
    ttl::tensix::full_init(b, a, out, TTL_MATMUL_MODE, site);
}

inline void mm_init(uint32_t a, uint32_t b, uint32_t out, uint32_t transpose = 0, TTL_SITE) {
    mm_block_init(a, b, out, transpose, 1, 1, 1, site);
}

}  // namespace ckernel
