// The product of two tiles, blocked so that its sums stay in vector registers.
#pragma once

#include "engine.h"

namespace ttl::tensix {

#ifdef __AVX__
using Lanes [[gnu::vector_size(32)]] = float;
#else
using Lanes [[gnu::vector_size(16)]] = float;
#endif

// The factors have at most 11 significant bits, so each product is exact and fusing it changes no sum.
#ifndef __clang__
[[gnu::optimize("O3", "fp-contract=fast")]]
#endif
inline void add_product(const Tile& a, const Tile& b, Tile& sum) {
#ifdef __clang__
#pragma clang fp contract(on)
#endif
    constexpr uint32_t kVectors = kFace * sizeof(float) / sizeof(Lanes), kRows = 8 / kVectors;
    for (uint32_t row = 0; row < kSide; row += kRows) {
        for (uint32_t column = 0; column < kSide; column += kFace) {
            // Rows of one face are adjacent, so a block of the sum is contiguous.
            Lanes* out = reinterpret_cast<Lanes*>(sum.values + Tile::at(row, column));
            Lanes block[kRows * kVectors];
            for (uint32_t i = 0; i < kRows * kVectors; ++i) block[i] = out[i];
            for (uint32_t half = 0; half < kSide; half += kFace) {
                const float* left = a.values + Tile::at(row, half);
                const Lanes* right = reinterpret_cast<const Lanes*>(b.values + Tile::at(half, column));
#pragma GCC unroll 2
                for (uint32_t k = 0; k < kFace; ++k) {
                    for (uint32_t i = 0; i < kRows * kVectors; ++i) {
                        block[i] += left[i / kVectors * kFace + k] * right[k * kVectors + i % kVectors];
                    }
                }
            }
            for (uint32_t i = 0; i < kRows * kVectors; ++i) out[i] = block[i];
        }
    }
}

}  // namespace ttl::tensix
