// A core's own memories. The model lays them end to end, so that one number is an address in any of them.
#pragma once

#include "api/types.h"

namespace ttl::ascend {

using AscendC::Hardware;

inline constexpr uint32_t kBlock = 32;
inline constexpr uint32_t kUbBytes = 192 * 1024;
inline constexpr int kMemories = 6;

struct Memory {
    const char* name;
    uint32_t begin;
    uint32_t bytes;
    uint32_t alignment;  // Of the buffers that a TPipe gives out.
};

// In the order of `Hardware`.
inline constexpr Memory kMemoryTable[kMemories] = {
    {"UB", 0, kUbBytes, kBlock},         {"L1", 192 << 10, 512 << 10, kBlock},
    {"L0A", 704 << 10, 64 << 10, 512},   {"L0B", 768 << 10, 64 << 10, 512},
    {"L0C", 832 << 10, 128 << 10, 1024}, {"bias table", 960 << 10, 1024, 64}};
inline constexpr uint32_t kLocalBytes = 961 << 10;

constexpr const Memory& memory(Hardware which) { return kMemoryTable[static_cast<int>(which)]; }

}  // namespace ttl::ascend
