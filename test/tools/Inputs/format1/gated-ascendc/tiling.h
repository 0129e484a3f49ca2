// Host code that shares a flat tensor among the cores. Every element belongs to exactly one.
#pragma once

#include <cstdint>
#include <cstdio>

#include "tiling_data.h"

#if (defined(__GNUC__) || defined(__clang__)) && !defined(TTL_NO_COLD_CODE)
#define TTL_COLD_CODE [[gnu::cold]]
#else
#define TTL_COLD_CODE
#endif

#if (defined(__GNUC__) || defined(__clang__)) && !defined(TTL_NO_PREDICT)
#define TTL_PREDICT_FALSE(condition) (__builtin_expect(static_cast<bool>(condition), 0))
#define TTL_PREDICT_TRUE(condition) (__builtin_expect(static_cast<bool>(condition), 1))
#else
#define TTL_PREDICT_FALSE(condition) (static_cast<bool>(condition))
#define TTL_PREDICT_TRUE(condition) (static_cast<bool>(condition))
#endif

TTL_COLD_CODE static bool RefuseTiling(const char* reason, uint64_t totalLength) {
  std::fprintf(stderr, "cannot tile %llu elements: %s\n",
               static_cast<unsigned long long>(totalLength), reason);
  return false;
}

// Returns false, with the reason on stderr, if the arguments are unusable.
static inline bool ComputeTiling(uint64_t totalLength, TilingData* tiling) {
  constexpr uint64_t kCores = 48;
  constexpr uint64_t kAlign = 8;  // Elements in 32 bytes of the narrowest tensor.
  constexpr uint64_t kTileLength = 5760;  // The kernel's buffers hold this many elements.
  constexpr uint64_t kMaxLength = uint64_t{1} << 60;  // Keeps byte offsets within int64_t.

  if (TTL_PREDICT_FALSE(tiling == nullptr)) return RefuseTiling("tiling is null", totalLength);
  if (TTL_PREDICT_FALSE(totalLength > kMaxLength)) {
    return RefuseTiling("the limit is 2^60", totalLength);
  }

  *tiling = TilingData{};
  if (totalLength == 0) return true;

  const uint64_t units = (totalLength + kAlign - 1) / kAlign;
  tiling->totalLength = totalLength;
  tiling->blockDim = units < kCores ? units : kCores;

  tiling->tailNum = tiling->blockDim - units % tiling->blockDim;
  tiling->tailLength = units / tiling->blockDim * kAlign;
  tiling->tailTileNum = tiling->tailLength / kTileLength;
  tiling->tailTileLength = tiling->tailTileNum == 0 ? 0 : kTileLength;
  tiling->tailLastTileLength = tiling->tailLength % kTileLength;

  tiling->formerNum = tiling->blockDim - tiling->tailNum;
  tiling->formerLength = tiling->tailLength + kAlign;
  tiling->formerTileNum = tiling->formerLength / kTileLength;
  tiling->formerTileLength = tiling->formerTileNum == 0 ? 0 : kTileLength;
  tiling->formerLastTileLength = tiling->formerLength % kTileLength;
  return true;
}

#undef TILING_COLD
#undef TTL_PREDICT_FALSE
