// The cycle model's prices. None was measured on a device: each cites the vendor or is an assumption.
#pragma once

#include <cstdint>

namespace ttl::ascend::cost {

// Scalar pipe. Assumptions; the first two equal their counterparts in the Tensix model.
inline constexpr uint64_t kQueueCall = 20;
inline constexpr uint64_t kIssueCopy = 30;
inline constexpr uint64_t kIssue = 4;
inline constexpr uint64_t kScalarAccess = 10;

// Vector pipe. From asc-devkit 9.1.0, docs/zh/api/附录/Vector指令理论性能汇总.md:
inline constexpr uint64_t kVectorBytesPerCycle = 256;
inline constexpr uint64_t kSlowElementsPerCycle = 32;  // Exp, Ln, Sqrt, Div
// Assumptions:
inline constexpr uint64_t kVectorStart = 16;  // Includes the barrier between dependent calls.
inline constexpr uint64_t kGatherElementsPerCycle = 8;
inline constexpr uint64_t kReduceRepeat = 7;

// Global memory. The chip's rate is the one in the examples of asc-devkit's
// docs/zh/guide/算子实践参考/SIMD算子性能优化/内存访问/L2-Cache切分.md.
inline constexpr double kChipBytesPerSecond = 1.6e12;
// `ddr_rate` in the CANN runtime's platform_config files; that it is per core and cycle is an assumption.
inline constexpr double kCoreBytesPerCycle = 32;
// An assumption, as in the Tensix model. Copies in flight overlap it.
inline constexpr uint64_t kMemoryLatency = 500;

// With a cube core. The rates are those that asc-devkit's sample matmul_basic_api_high_performance reckons
// with: 5 TB/s from L2, and for each of 24 cube cores at 1850 MHz its part of that and of 1.8 TB/s.
inline constexpr double kL2BytesPerSecond = 5e12;
inline constexpr double kCubeL2BytesPerCycle = 113;
inline constexpr double kCubeBytesPerCycle = 41;
// The worst case that the guide's chapter 内存访问 gives for addresses off 512 bytes.
inline constexpr uint64_t kGmLine = 512;
inline constexpr double kOffLineRate = 0.7;
// From docs/zh/api/附录/Cube指令理论性能汇总.md:
inline constexpr uint64_t kL0aBytesPerCycle = 256, kL0bBytesPerCycle = 128, kBiasBytesPerCycle = 32;
// From the timings in UnitFlag.md: 8 calls of 512 cycles take 4225.
inline constexpr uint64_t kMmadStart = 16;
// Assumptions:
inline constexpr uint64_t kLoadStart = 30;
inline constexpr uint64_t kFixpipeBytesPerCycle = 128;
inline constexpr uint64_t kCrossCoreLatency = 500;

constexpr uint64_t load(uint64_t bytes, bool to_l0a) {
    return kLoadStart + bytes / (to_l0a ? kL0aBytesPerCycle : kL0bBytesPerCycle);
}

// By the same table, a fractal of A times one of B takes one cycle, or two in float.
constexpr uint64_t mmad(uint64_t products, bool in_float) {
    return kMmadStart + products * (in_float ? 2 : 1);
}

constexpr uint64_t vector_pass(uint64_t bytes) {
    return (bytes + kVectorBytesPerCycle - 1) / kVectorBytesPerCycle;
}

}  // namespace ttl::ascend::cost
