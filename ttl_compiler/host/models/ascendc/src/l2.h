// What the L2 cache holds: the blocks of 32 bytes that came in last, as many as fit.
//
// Cores only look at it while they run. One that misses stops until all have stopped, and then `admit` takes
// in all their copies together. So no price depends on which worker thread came first.
#pragma once

#include <vector>

#include "hazards.h"

namespace ttl::ascend {

struct Miss {
    int tensor;
    Strided bytes;
    double share;  // Of its missing blocks, the part that this copy is charged for.
};

class L2 {
public:
    void reset(uint64_t bytes) { *this = {}, capacity_ = bytes / kBlock; }
    void add_tensor(uint64_t bytes) { arrivals_.emplace_back(bytes / kBlock + 1); }

    // The part of these bytes that is not here, from 0 to 1.
    double missing(int tensor, const Strided& bytes) const {
        const auto [absent, all] = count(tensor, bytes);
        return static_cast<double>(absent) / all;
    }

    // Copies that miss the same blocks share the price of one trip to memory.
    void admit(const std::vector<Miss*>& misses) {
        uint64_t wanted = 0;
        for (const Miss* miss : misses) wanted += count(miss->tensor, miss->bytes).first;
        const uint32_t before = arrived_, evicted = last_evicted();
        for (const Miss* miss : misses) {
            each_block(arrivals_[miss->tensor].data(), miss->bytes, [&](uint32_t& arrival) {
                if (arrival <= evicted) arrival = ++arrived_;
            });
        }
        for (Miss* miss : misses) miss->share = static_cast<double>(arrived_ - before) / wanted;
    }

private:
    template <typename Arrival, typename Visit>
    static void each_block(Arrival* arrivals, const Strided& bytes, Visit visit) {
        for (uint64_t row = 0, start = bytes.begin; row < bytes.count; ++row, start += bytes.pitch) {
            const uint64_t end = (start + bytes.length + kBlock - 1) / kBlock;
            for (uint64_t block = start / kBlock; block < end; ++block) visit(arrivals[block]);
        }
    }

    std::pair<uint64_t, uint64_t> count(int tensor, const Strided& bytes) const {
        uint64_t absent = 0, all = 0;
        const uint32_t evicted = last_evicted();
        each_block(arrivals_[tensor].data(), bytes,
                   [&](uint32_t arrival) { absent += arrival <= evicted, ++all; });
        return {absent, all};
    }

    uint32_t last_evicted() const { return arrived_ - std::min(arrived_, capacity_); }

    uint32_t capacity_ = 0, arrived_ = 0;
    std::vector<std::vector<uint32_t>> arrivals_;  // For each block of each tensor, its number in that order.
};

}  // namespace ttl::ascend
