"""The tiling rule of analysis/tiling.py as host C++, and as a table for the user."""

from string import Template

from ttl_compiler.analysis.tiling import MAX_LENGTH, compute_tiling
from ttl_compiler.diagnostics import plural
from ttl_compiler.targets.cpp import cold

HOST_TILING = {"file": "tiling.h", "struct": "TilingData", "function": "ComputeTiling"}
"""The "host_tiling" of program.json."""

_DATA = """\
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
"""

_HOST = Template("""\
// Host code that shares a flat tensor among the cores. Every element belongs to exactly one.
#pragma once

#include <cstdint>
#include <cstdio>

#include "tiling_data.h"

#pragma push_macro("TTL_COLD_CODE")
#undef TTL_COLD_CODE
#pragma push_macro("TTL_PREDICT_FALSE")
#undef TTL_PREDICT_FALSE
#pragma push_macro("TTL_PREDICT_TRUE")
#undef TTL_PREDICT_TRUE
$cold
TTL_COLD_CODE static bool RefuseTiling(const char* reason, uint64_t totalLength) {
  std::fprintf(stderr, "cannot tile %llu elements: %s\\n",
               static_cast<unsigned long long>(totalLength), reason);
  return false;
}

// Returns false, with the reason on stderr, if the arguments are unusable.
static inline bool ComputeTilingFor(uint64_t cores, uint64_t totalLength, TilingData* tiling) {
  constexpr uint64_t kAlign = $align;  // Elements in 32 bytes of the narrowest tensor.
  constexpr uint64_t kTileLength = $tile_length;  // The kernel's buffers hold this many elements.
  constexpr uint64_t kMaxLength = uint64_t{1} << $max_bits;  // Keeps byte offsets within int64_t.

  if (TTL_PREDICT_FALSE(tiling == nullptr)) return RefuseTiling("tiling is null", totalLength);
  if (TTL_PREDICT_FALSE(totalLength > kMaxLength)) {
    return RefuseTiling("the limit is 2^$max_bits", totalLength);
  }

  *tiling = TilingData{};
  if (totalLength == 0) return true;

  const uint64_t units = (totalLength + kAlign - 1) / kAlign;
  tiling->totalLength = totalLength;
  tiling->blockDim = units < cores ? units : cores;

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

// For the cores of the chip that the kernel was compiled for.
static inline bool ComputeTiling(uint64_t totalLength, TilingData* tiling) {
  return ComputeTilingFor($cores, totalLength, tiling);
}

#pragma pop_macro("TTL_COLD_CODE")
#pragma pop_macro("TTL_PREDICT_FALSE")
#pragma pop_macro("TTL_PREDICT_TRUE")
""")


def files(*, cores: int, align: int, tile_length: int) -> dict[str, str]:
    """tiling_data.h, which the host and the kernel share, and tiling.h, which is for the host alone."""
    host = _HOST.substitute(
        cold=cold.macros(),
        cores=cores,
        align=align,
        tile_length=tile_length,
        max_bits=MAX_LENGTH.bit_length() - 1,
    )
    return {"tiling_data.h": _DATA, "tiling.h": host}


def table(length: int | None, *, cores: int, align: int, tile_length: int, ub_used: int, ub_size: int) -> str:
    """A few lines on the split, with a row per group of cores where the length is known."""
    memory = f"UB: {ub_used} of {ub_size} bytes, for tiles of {tile_length} elements"
    if length is None:
        return (
            f"Length given at launch: up to {plural(cores, 'core')}, in units of {align} elements\n{memory}"
        )
    tiling = compute_tiling(length, cores=cores, align=align, tile_length=tile_length)
    lines = [f"Length {length}: {tiling.cores} of {plural(cores, 'core')}, in units of {align} elements"]
    rows = [
        (name, group.cores, group.length, group.tiles, group.last_tile_length)
        for name, group in (("former", tiling.former), ("tail", tiling.tail))
        if group.cores
    ]
    if rows:
        cells = [list(map(str, row)) for row in (("", "cores", "elements", "full tiles", "last tile"), *rows)]
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        lines += ["  " + "  ".join(map(str.rjust, row, widths)) for row in cells]
    if length % align:
        lines.append(f"  The last core is cut to {plural(tiling.span(tiling.cores - 1)[1], 'element')}")
    return "\n".join([*lines, memory])
