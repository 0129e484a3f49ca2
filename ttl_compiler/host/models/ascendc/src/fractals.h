// What the calls of a cube core share.
#pragma once

#include "api/cube.h"
#include "call.h"

namespace ttl::ascend {

// A fractal is 16 lines of 32 bytes. In L0C a line is 16 floats.
inline constexpr uint32_t kLines = 16, kFractal = kLines * kBlock;
inline constexpr uint32_t kResultLine = kLines * sizeof(float), kResultFractal = kLines * kResultLine;

constexpr uint32_t groups_of(uint32_t count, uint32_t unit) { return (count + unit - 1) / unit; }

// In `Cube::runs`: a fractal that its load put after the start of a row of fractals.
inline constexpr uint16_t kInsideRow = UINT16_MAX;

class CubeCall : public Call {
public:
    CubeCall(const char* name, Site where) : Call(name, where) { require_cube(true); }

    // The entries of `Cube::runs` from this place in L0A or L0B on.
    uint16_t* runs(Local view) const {
        return core.cube.runs + (view.begin - memory(Hardware::L0A).begin) / kFractal;
    }
};

// DataCopy from L1 to the bias table, of `bytes` bytes of the source.
void load_bias(Type to, Type from, Local dst, Local src, uint32_t rows, uint64_t bytes, Site);

}  // namespace ttl::ascend
