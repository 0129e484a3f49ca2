// The FPU's arithmetic, bit for bit. Operands are tiles as the source registers hold them, and results go
// to tiles of DST, at its width and the kernel's fidelity.
//
// It is not IEEE 754. Denormals count as zero, and infinity and NaN as numbers from 2^128 up. A result is
// never denormal, NaN or -0. See FloatBitPatterns.md and SrcASrcB.md in tt-isa-documentation.
#pragma once

#include "engine.h"

namespace ttl::tensix::fpu {

// Without `accumulate`, these two ignore what `dst` holds.
void add(const Tile& src_a, const Tile& src_b, Tile& dst, bool accumulate);
void multiply(const Tile& src_a, const Tile& src_b, Tile& dst, bool accumulate);

// dst += src_b @ src_a
void matmul(const Tile& src_a, const Tile& src_b, Tile& dst);

// Adds each column of a face in `port`, times a factor in the other register, to one of 16 sums.
void sum_columns(Port port, const float* face, float factor, float* sums);

}  // namespace ttl::tensix::fpu
