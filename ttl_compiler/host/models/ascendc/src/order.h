// Which work of one pipe is sure to have finished before another pipe's begins.
//
// A pipe's work is cut into epochs by the flags it sets and by its barriers. Each pipe keeps a vector
// clock: the newest epoch of every pipe that it has waited for, directly or through others.
// The pipes of the other cores of its group, its members, count among them.
#pragma once

#include <array>

#include "timeline.h"

namespace ttl::ascend {

inline constexpr const char* kPipeNames[kPipes] = {"S", "V", "MTE2", "MTE3", "MTE1", "M", "FIX"};
inline constexpr int kMembers = 3;

class Order {
public:
    using Clock = std::array<uint32_t, kMembers * kPipes>;

    explicit Order(int member) : member_(member) {}

    uint32_t epoch(pipe_t pipe) const { return closed_[pipe] + 1; }
    // The newest epoch of `earlier` that precedes whatever is issued to `pipe` from now on.
    uint32_t known(pipe_t pipe, pipe_t earlier) const { return known(pipe, earlier, member_); }
    uint32_t known(pipe_t pipe, pipe_t earlier, int member) const {
        return clocks_[pipe][member * kPipes + earlier];
    }

    // What a waiter learns once all that was issued to `pipe` has finished.
    Clock signal(pipe_t pipe) {
        Clock clock = clocks_[pipe];
        clock[member_ * kPipes + pipe] = ++closed_[pipe];
        return clock;
    }

    // The scalar pipe issues to the others, so they all wait when it does.
    void wait(pipe_t pipe, const Clock signalled) {
        for (int waiter = 0; waiter < kPipes; ++waiter) {
            if (waiter != pipe && pipe != PIPE_S) continue;
            for (int other = 0; other < kMembers * kPipes; ++other) {
                clocks_[waiter][other] = std::max(clocks_[waiter][other], signalled[other]);
            }
        }
    }

private:
    const int member_;
    uint32_t closed_[kPipes] = {};
    std::array<Clock, kPipes> clocks_ = {};
};

}  // namespace ttl::ascend
