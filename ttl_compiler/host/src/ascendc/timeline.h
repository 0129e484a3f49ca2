// The cycle model: a virtual clock for each pipe of one core.
#pragma once

#include <algorithm>
#include <cmath>
#include <deque>

#include "api/types.h"
#include "costs.h"

namespace ttl::ascend {

inline constexpr int kPipes = 4;

class Timeline {
public:
    explicit Timeline(double gm_bytes_per_cycle) : gm_bytes_per_cycle_(gm_bytes_per_cycle) {}

    // When all that was issued to `pipe` has finished.
    uint64_t done(pipe_t pipe) const { return std::max({free_[PIPE_S], free_[pipe], landed_[pipe]}); }
    uint64_t end() const { return std::max({done(PIPE_V), done(PIPE_MTE2), done(PIPE_MTE3)}); }

    // `pipe` starts nothing new before `time`.
    void hold(pipe_t pipe, uint64_t time) { free_[pipe] = std::max(free_[pipe], time); }

    void scalar(uint64_t cycles) { free_[PIPE_S] += cycles; }

    void vector(uint64_t cycles) {
        scalar(cost::kIssue);
        free_[PIPE_V] = done(PIPE_V) + cost::kVectorStart + cycles;
    }

    // Reads and writes share the core's bandwidth. They are priced in program order, which is not the
    // order in time, so a copy takes the earliest stretches that the other direction has left open.
    void transfer(pipe_t pipe, uint64_t bytes) {
        scalar(cost::kIssueCopy);
        std::deque<Stretch>& own = busy_[pipe == PIPE_MTE3];
        std::deque<Stretch>& other = busy_[pipe != PIPE_MTE3];
        uint64_t now = std::max(free_[pipe], free_[PIPE_S]);
        auto left = static_cast<uint64_t>(std::ceil(static_cast<double>(bytes) / gm_bytes_per_cycle_));
        while (left > 0) {
            if (!other.empty() && other.front().begin <= now) {
                now = std::max(now, other.front().end);
                other.pop_front();
                continue;
            }
            const uint64_t taken = other.empty() ? left : std::min(left, other.front().begin - now);
            own.push_back({now, now + taken});
            now += taken;
            left -= taken;
        }
        free_[pipe] = now;
        landed_[pipe] = now + cost::kMemoryLatency;
    }

private:
    struct Stretch {
        uint64_t begin;
        uint64_t end;
    };

    double gm_bytes_per_cycle_;
    uint64_t free_[kPipes] = {};
    uint64_t landed_[kPipes] = {};
    std::deque<Stretch> busy_[2];  // Of reads and of writes, until the other direction has passed them.
};

}  // namespace ttl::ascend
