// The split of a flat tensor over cores and tiles. The host fills it in and the kernel reads it.
#pragma once

#include <cstdint>

// The former cores come first, then the tail cores. Lengths count elements and are aligned to
// 32 bytes, so the kernel cuts the last core's share at totalLength.
struct TilingData {
  uint64_t totalLength;
  uint64_t blockDim;  // The cores to launch: none for an empty tensor.

  uint64_t formerNum;
  uint64_t formerLength;
  uint64_t formerTileNum;         // Full tiles in one core's share.
  uint64_t formerTileLength;      // 0 where there is no full tile.
  uint64_t formerLastTileLength;  // 0 where the full tiles leave nothing over.

  uint64_t tailNum;
  uint64_t tailLength;
  uint64_t tailTileNum;
  uint64_t tailTileLength;
  uint64_t tailLastTileLength;
};
