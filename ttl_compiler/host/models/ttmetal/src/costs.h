// The constants of the cycle model. None was measured on a device by this project.
//
// ISA is github.com/tenstorrent/tt-isa-documentation (WormholeB0/), NPE is github.com/tenstorrent/tt-npe
// (device_models/), and TR is tech_reports/ in github.com/tenstorrent/tt-metal.
#pragma once

#include <cstdint>

namespace ttl::tensix {

using Cycles = uint64_t;

namespace cost {

// Assumptions: no published figure was found.
constexpr Cycles kCall = 20;   // A buffer call that does not block, an idle barrier, a DST hand-over.
constexpr Cycles kIssue = 30;  // Starting a transfer, or building a TensorAccessor.
constexpr Cycles kDramLatency = 500;
constexpr Cycles kShortInit = 30;  // Also a format switch.
constexpr Cycles kFullInit = 100;
constexpr Cycles kCopy = 8;  // Moving a tile from a source register to DST, priced as an add.
constexpr Cycles kSimpleSfpu = 150;
constexpr Cycles kOtherSfpu = 800;

// Peaks for one tile and, in the second line, one fidelity phase: TR/matrix_engine and TR/GEMM_FLOPS.
constexpr Cycles kAdd = 8, kReduceMax = 4;
constexpr Cycles kMultiply = 8, kReduceSum = 4, kMatmul = 16;

// Peak bytes a cycle through one unpacker, both, and the packer: ISA/TensixTile/L1.md. Blackhole is
// assumed to have the same.
constexpr Cycles kUnpackRate = 64, kDualUnpackRate = 80, kPackRate = 64;

}  // namespace cost

struct Chip {
    const char* name;
    unsigned column;               // In the table of SFPU ops.
    unsigned dram_read_alignment;  // noc_parameters.h
    double noc_rate;               // Bytes a cycle for 2 KiB transfers of a worker: NPE.
    Cycles local_latency;          // A NoC read within one core: NPE.
    double dram_rate;              // Bytes a cycle: 288 GB/s at 1 GHz, and 512 GB/s at 1.35 GHz.
    bool has_accumulator_fault;    // The docstring of ttnn.matmul.
};

constexpr Chip kChips[] = {{"wormhole", 0, 32, 28.1, 70, 288, true},
                           {"blackhole", 1, 64, 57.7, 65, 512 / 1.35, false}};

}  // namespace ttl::tensix
