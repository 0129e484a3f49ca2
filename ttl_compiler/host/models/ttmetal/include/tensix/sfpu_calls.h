// The shapes of SFPU calls. `row` is a row of the table in sfpu.cpp.
#pragma once

#include "api/compute/common_globals.h"

#define TTL_SFPU_ROW(row)          \
    namespace ttl::tensix::rows {  \
    extern const SfpuOp row##_row; \
    }

#define TTL_SFPU_INIT(init)                               \
    namespace ckernel {                                   \
    inline void init() { ttl::tensix::sfpu_init(#init); } \
    }

// `parameters` is in brackets and ends with TTL_SITE. The rest makes the SfpuOperands.
#define TTL_SFPU_CALL(row, init, parameters, ...)                                    \
    TTL_SFPU_ROW(row)                                                                \
    namespace ckernel {                                                              \
    inline void row##_tile parameters {                                              \
        ttl::tensix::sfpu(ttl::tensix::rows::row##_row, #init, {__VA_ARGS__}, site); \
    }                                                                                \
    }

#define TTL_SFPU_UNARY_WITH(row, init) TTL_SFPU_CALL(row, init, (uint32_t d, TTL_SITE), d, {d})
#define TTL_SFPU_UNARY(row)        \
    TTL_SFPU_INIT(row##_tile_init) \
    TTL_SFPU_UNARY_WITH(row, row##_tile_init)

// For unary_ops.inc.
#define TTL_UNARY(row, ...) TTL_SFPU_UNARY(row)
#define TTL_UNARY_BY_WIDTH(row, ...) TTL_SFPU_UNARY(row)
#define TTL_ROUNDING(row, ...) TTL_SFPU_UNARY_WITH(row, rounding_op_tile_init)

#define TTL_SFPU_SCALAR_WITH(row, init) \
    TTL_SFPU_CALL(row, init, (uint32_t d, uint32_t bits, TTL_SITE), d, {d}, bits)
#define TTL_SFPU_SCALAR(row)       \
    TTL_SFPU_INIT(row##_tile_init) \
    TTL_SFPU_SCALAR_WITH(row, row##_tile_init)

#define TTL_SFPU_BINARY(row)       \
    TTL_SFPU_INIT(row##_tile_init) \
    TTL_SFPU_CALL(row, row##_tile_init, (uint32_t a, uint32_t b, uint32_t out, TTL_SITE), out, {a, b})

// An op with two routines, chosen by a template argument that its init must share.
#define TTL_SFPU_CHOICE(name, by_default, if_true, if_false)                                    \
    TTL_SFPU_ROW(if_true)                                                                       \
    TTL_SFPU_ROW(if_false)                                                                      \
    namespace ckernel {                                                                         \
    template <bool Choice = by_default>                                                         \
    void name##_tile_init() {                                                                   \
        ttl::tensix::sfpu_init(Choice ? #name "_tile_init<true>" : #name "_tile_init<false>");  \
    }                                                                                           \
    template <bool Choice = by_default>                                                         \
    void name##_tile(uint32_t d, TTL_SITE) {                                                    \
        using namespace ttl::tensix::rows;                                                      \
        const char* init = Choice ? #name "_tile_init<true>" : #name "_tile_init<false>";       \
        ttl::tensix::sfpu(Choice ? if_true##_row : if_false##_row, init, {d, {d}}, site);       \
    }                                                                                           \
    }

// An op on two tiles of integers, whose format is a template argument.
#define TTL_SFPU_INTEGER(row)                                                                             \
    TTL_SFPU_ROW(row)                                                                                     \
    namespace ckernel {                                                                                   \
    template <DataFormat format>                                                                          \
    void row##_tile(uint32_t a, uint32_t b, uint32_t out, TTL_SITE) {                                     \
        static_assert(format == DataFormat::Int32 || format == DataFormat::UInt32, "it takes 32 bits");   \
        ttl::tensix::sfpu(ttl::tensix::rows::row##_row, #row "_tile_init", {out, {a, b}}, site);          \
    }                                                                                                     \
    }
