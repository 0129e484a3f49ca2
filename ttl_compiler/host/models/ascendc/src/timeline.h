// The cycle model: a virtual clock for each pipe of one core.
#pragma once

#include <algorithm>
#include <cmath>
#include <deque>

#include "api/types.h"
#include "costs.h"
#include "ttl/recorder.h"

namespace ttl::ascend {

using swimlane::Act, swimlane::Event, swimlane::recorder;

// A pipe's number is also its lane in a profile.
inline constexpr int kPipes = 4;

// When a pipe finishes what it had been given at some point.
struct Signal {
    uint64_t time;
    swimlane::Handover handover = 0;
};

class Timeline {
public:
    explicit Timeline(double gm_bytes_per_cycle) : gm_bytes_per_cycle_(gm_bytes_per_cycle) {}

    // When all that was issued to `pipe` has finished.
    uint64_t done(pipe_t pipe) const { return std::max({free_[PIPE_S], free_[pipe], landed_[pipe]}); }
    uint64_t end() const { return std::max({done(PIPE_V), done(PIPE_MTE2), done(PIPE_MTE3)}); }

    // `pipe` starts nothing new before the signal.
    void hold(pipe_t pipe, Signal signal, const Event& event) {
        const uint64_t resume = std::max(free_[pipe], signal.time);
        if (recorder) recorder->wait(pipe, event, free_[pipe], resume, signal.handover);
        free_[pipe] = resume;
    }

    // The same, where only a stall is worth a record. The event names the pipe that is waited for.
    void join(pipe_t pipe, uint64_t time, const Event& event) {
        if (time > free_[pipe]) hold(pipe, {time}, event);
    }

    Signal signal(pipe_t pipe, const Event& event) {
        await_issue(pipe, event.site);
        return {done(pipe), recorder ? recorder->release(pipe, event, free_[pipe]) : 0};
    }

    // An event that every pipe passes once it has started all that came before.
    void pass(const Event& event) const {
        if (recorder) recorder->pass(0, event, {free_[0], free_[1], free_[2], free_[3]});
    }

    void scalar(uint64_t cycles) { free_[PIPE_S] += cycles; }

    void vector(uint64_t cycles, Site site) {
        scalar(cost::kIssue);
        await_issue(PIPE_V, site);
        free_[PIPE_V] += cost::kVectorStart + cycles;
    }

    // Reads and writes share the core's bandwidth. They are priced in program order, which is not the
    // order in time, so a copy takes the earliest stretches that the other direction has left open.
    void transfer(pipe_t pipe, uint64_t bytes, Site site) {
        scalar(cost::kIssueCopy);
        await_issue(pipe, site);
        std::deque<Stretch>& own = busy_[pipe == PIPE_MTE3];
        std::deque<Stretch>& other = busy_[pipe != PIPE_MTE3];
        uint64_t now = free_[pipe];
        auto left = static_cast<uint64_t>(std::ceil(static_cast<double>(bytes) / gm_bytes_per_cycle_));
        const uint64_t length = left;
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
        const pipe_t rival = pipe == PIPE_MTE3 ? PIPE_MTE2 : PIPE_MTE3;
        join(pipe, now - length, {Act::kTransfer, "wait for the link", site, -1, {}, rival});
        free_[pipe] = now;
        landed_[pipe] = now + cost::kMemoryLatency;
    }

private:
    struct Stretch {
        uint64_t begin;
        uint64_t end;
    };

    void await_issue(pipe_t pipe, Site site) {
        join(pipe, free_[PIPE_S], {Act::kJoin, "wait for the next call", site, -1, {}, PIPE_S});
    }

    double gm_bytes_per_cycle_;
    uint64_t free_[kPipes] = {};
    uint64_t landed_[kPipes] = {};
    std::deque<Stretch> busy_[2];  // Of reads and of writes, until the other direction has passed them.
};

}  // namespace ttl::ascend
