// How an SFPU op is described: as a row of the table in sfpu.cpp or in sfpu_functions.cpp.
#pragma once

#include "engine.h"

namespace ttl::tensix {

struct SfpuOp {
    using Apply = void (*)(const float* const in[3], float scalar, float* out);

    const char* name;
    uint32_t operands;
    std::array<Cycles, 2> cycles;  // By chip.
    Apply wide, narrow = wide;     // By DST's width. A 16-bit DST truncates what the op has not rounded.
    bool on_integers = false, makes_integers = on_integers;
};

}  // namespace ttl::tensix

// An expression in the elements x, y and z of the operands and in the scalar s.
#define TTL_APPLY(...)                                                                 \
    [](const float* const in[3], [[maybe_unused]] float s, float* __restrict out) {    \
        const float *xs = in[0], *ys = in[1], *zs = in[2];                             \
        for (uint32_t i = 0; i < kTileElements; ++i) {                                 \
            [[maybe_unused]] const float x = xs[i], y = ys[i], z = zs[i];              \
            out[i] = __VA_ARGS__;                                                      \
        }                                                                              \
    }

#define TTL_ROW(name, operands, cycles, expression) \
    extern const SfpuOp name##_row{#name, operands, cycles, TTL_APPLY(expression)};
#define TTL_ROW_BY_WIDTH(name, operands, cycles, wide, narrow) \
    extern const SfpuOp name##_row{#name, operands, cycles, TTL_APPLY(wide), TTL_APPLY(narrow)};
// An expression in the bits of x, y and s, as the unsigned a, b and c.
#define TTL_INTEGER_ROW(name, operands, cycles, expression)                                    \
    TTL_LANE uint32_t name##_of([[maybe_unused]] uint32_t a, [[maybe_unused]] uint32_t b,      \
                                [[maybe_unused]] uint32_t c) {                                 \
        return expression;                                                                     \
    }                                                                                          \
    extern const SfpuOp name##_row{#name, operands, cycles,                                    \
                                   TTL_APPLY(float_of(name##_of(bits_of(x), bits_of(y), bits_of(s)))), \
                                   nullptr, true};
// A cast of x, to integers or from them. Floats only carry an integer's bits.
#define TTL_CAST_ROW(name, to_ints, expression) \
    extern const SfpuOp name##_row{#name, 1, SIMPLE, TTL_APPLY(expression), nullptr, !to_ints, to_ints};

// Cycles for a tile on Wormhole and on Blackhole. The numbers were measured in tt-metal's pull requests
// 48925 (Wormhole), 49926 and 57292 (Blackhole). The two names are assumptions.
#define CYCLES(wormhole, blackhole) (std::array<Cycles, 2>{wormhole, blackhole})
#define SIMPLE CYCLES(cost::kSimpleSfpu, cost::kSimpleSfpu)
#define OTHER CYCLES(cost::kOtherSfpu, cost::kOtherSfpu)
