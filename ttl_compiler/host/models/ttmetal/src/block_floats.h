// bfp8 and bfp4. A tile is 64 exponents, each for one row of a face, and then a sign and a magnitude for each
// element (tt-isa-documentation, FloatBitPatterns.md and Packers/FormatConversion.md).
#pragma once

#include "engine.h"

namespace ttl::tensix {

constexpr uint32_t kExponents = kTileElements / kFace;

inline float block_float(const uint8_t* page, Format format, uint32_t i) {
    const uint32_t datum = format == Format::kBfp8 ? page[kExponents + i]
                                                   : (page[kExponents + i / 2] >> i % 2 * 4 & 15) << 4;
    const float size = flushed((datum & 127) / 64.0f * float_of(uint32_t{page[i / kFace]} << 23));
    return datum & 128 ? -size : size;
}

// It rounds to 6 bits of mantissa and again to the shared exponent, ties away from zero. bfp4 is then cut.
inline void pack_blocks(const Tile& tile, Format format, uint8_t* page) {
    for (uint32_t row = 0; row < kExponents; ++row) {
        uint32_t bits[kFace], exponent = 0;
        for (uint32_t i = 0; i < kFace; ++i) {
            bits[i] = bits_of(saturated(tile[row * kFace + i])) + (1 << 16);
            exponent = std::max(exponent, bits[i] >> 23 & 255);
        }
        page[row] = exponent;
        for (uint32_t i = 0, at = row * kFace; i < kFace; ++i, ++at) {
            const uint32_t own = bits[i] >> 23 & 255, shift = std::min(exponent - own, 8u);
            const uint32_t size = own ? (((bits[i] >> 17 & 63) | 64) + (1 << shift >> 1)) >> shift : 0;
            const uint32_t datum = size ? size | (bits[i] >> 24 & 128) : 0;
            if (format == Format::kBfp8) {
                page[kExponents + at] = datum;
            } else {
                uint8_t& pair = page[kExponents + at / 2];
                pair = at % 2 ? pair | (datum & 0xF0) : datum >> 4;
            }
        }
    }
}

}  // namespace ttl::tensix
