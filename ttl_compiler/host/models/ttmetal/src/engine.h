// The compute engine of a core: DST, and what the inits have left in the unpacker, the math unit and
// the packer.
#pragma once

#include <optional>

#include "core.h"
#include "numbers.h"

namespace ttl::tensix {

constexpr uint32_t kSide = 32, kFace = 16;

// Four faces of 16x16, as in L1.
struct alignas(64) Tile {
    float values[kTileElements];

    static constexpr uint32_t at(uint32_t row, uint32_t column) {
        return row / kFace * 512 + column / kFace * 256 + row % kFace * kFace + column % kFace;
    }
    float& operator[](uint32_t i) { return values[i]; }
    float operator[](uint32_t i) const { return values[i]; }
};

struct Slot {
    Tile tile;
    bool defined;
    bool is_integer;                            // The floats only carry its bits.
    bool crossed_init;                          // It was live at a full init.
    std::optional<ckernel::ReduceDim> reduced;  // Only the result of this reduction means anything.
};

struct Engine {
    enum class Phase { kFree, kAcquired, kCommitted, kPacking };

    struct Settings {
        Phase phase = Phase::kFree;
        Site acquired_at;
        Format formats[3] = {};  // By Port.
        bool integer_math = false, unsigned_a = false;  // Left alone by a plain switch of formats.
        FpuMode mode;
        bool accumulates = false, loads_directly = false;
        const char* sfpu_init = "no SFPU init";
        std::optional<ckernel::ReduceDim> mask;
        bool adds_to_l1 = false;
        uint32_t queued = 0;  // What PACK's queue may hold since the last sync: see packer_setting.
        Cycles section_free[2] = {}, math_started = 0;
    } state;
    bool wide;
    uint32_t capacity, phases;
    Slot slots[16];
};

inline Engine& engine() { return *this_core->engine; }

// A slot that MATH is about to use, between acquire and commit.
Slot& math_slot(uint32_t index, Site site);
// The same, for an op that reads it. A cleared slot is given the value `cleared`.
Slot& accumulator(uint32_t index, float cleared, Site site);
void check_survived(const Slot& slot, uint32_t index, Site site);

// A slot that the SFPU reads, which must hold a value.
const Slot& sfpu_operand(const char* op, uint32_t index, Site site);

// Faults unless `port` is configured for the buffer.
void check_format(Port port, const Buffer& cb, Site site);
void check_mode(const FpuMode& wanted, Site site);

// Sets every element of a slot to `element(i)`.
template <typename Element>
void store(Slot& slot, Element element) {
    for (uint32_t i = 0; i < kTileElements; ++i) slot.tile[i] = element(i);
    slot.defined = true;
    slot.crossed_init = slot.is_integer = false;
}

// What the SFPU's store leaves in DST.
TTL_LANE float stored(float value, bool wide) { return truncated(flushed(value), wide ? 23 : 7); }

}  // namespace ttl::tensix
