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

constexpr uint64_t vector_pass(uint64_t bytes) {
    return (bytes + kVectorBytesPerCycle - 1) / kVectorBytesPerCycle;
}

}  // namespace ttl::ascend::cost
