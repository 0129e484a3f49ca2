// What a core moves and multiplies, for the roofline and the advice of a profile. host/recording.py reads it.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <unordered_map>
#include <utility>

#include "ttl/fault.h"

namespace ttl {

// A model feeds it only while the run is profiled.
class Usage {
public:
    // `rows` runs of `length` bytes of a tensor, `pitch` apart.
    void transfer(unsigned tensor, bool writes, Site site, uint64_t begin, uint64_t length,
                  uint64_t pitch = 0, uint64_t rows = 1);
    // `cycles` is what the matrix unit takes for them at its peak.
    void multiply(uint64_t macs, uint64_t cycles) { macs_ += macs, matrix_cycles_ += cycles; }
    // Adds it to that of the launch, when the core has finished.
    void conclude();
    // Sends that of the launch.
    static void report();

private:
    // A bit for each 32 bytes, in pages.
    using Touched = std::unordered_map<uint64_t, std::array<uint64_t, 32>>;
    static uint64_t bytes_of(const Touched& touched);

    struct Flow {
        Site site;
        uint64_t bytes = 0;
        Touched touched;
        uint64_t own_bytes = 0, most_bytes = 0;  // Of a launch: see `Flow` in recording.py.
    };

    std::map<std::pair<unsigned, bool>, Flow> flows_;
    uint64_t macs_ = 0, matrix_cycles_ = 0;
};

}  // namespace ttl
