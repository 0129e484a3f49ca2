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

inline constexpr int kPipes = PIPE_ALL;

// A pipe's lane among those of its core in a profile, or -1 if that kind of core lacks the pipe.
inline constexpr int kVectorLane[kPipes] = {0, 1, 2, 3, -1, -1, -1}, kVectorLanes = 4;
inline constexpr int kCubeLane[kPipes] = {0, -1, 1, -1, 2, 3, 4}, kCubeLanes = 5;

// When a pipe finishes what it had been given at some point.
struct Signal {
    uint64_t time;
    swimlane::Handover handover = 0;
};

class Timeline {
public:
    Timeline(bool is_cube, unsigned first_lane) : is_cube_(is_cube), first_lane_(first_lane) {}

    bool has(pipe_t pipe) const { return (is_cube_ ? kCubeLane : kVectorLane)[pipe] >= 0; }

    void begin() const {
        if (recorder) recorder->begin(first_lane_, is_cube_ ? kCubeLanes : kVectorLanes);
    }

    void suspend() const {
        if (recorder) recorder->suspend(first_lane_);
    }

    // When `pipe` can start something new.
    uint64_t free(pipe_t pipe) const { return free_[pipe]; }
    // When all that was issued to `pipe` has finished.
    uint64_t done(pipe_t pipe) const { return std::max({free_[PIPE_S], free_[pipe], landed_[pipe]}); }
    uint64_t end() const {
        return std::max(*std::max_element(free_, free_ + kPipes),
                        *std::max_element(landed_, landed_ + kPipes));
    }

    // `pipe` starts nothing new before the signal.
    void hold(pipe_t pipe, Signal signal, const Event& event) {
        const uint64_t resume = std::max(free_[pipe], signal.time);
        if (recorder) recorder->wait(lane(pipe), event, free_[pipe], resume, signal.handover);
        free_[pipe] = resume;
    }

    // The same, where only a stall is worth a record. The event names the pipe that is waited for.
    void join(pipe_t pipe, uint64_t time, Event event) {
        if (time <= free_[pipe]) return;
        event.other = lane(event.other);
        hold(pipe, {time}, event);
    }

    Signal signal(pipe_t pipe, const Event& event) {
        await_issue(pipe, event.site);
        return {done(pipe), recorder ? recorder->release(lane(pipe), event, free_[pipe]) : 0};
    }

    // An event that every pipe passes once it has started all that came before.
    void pass(const Event& event) const {
        if (!recorder) return;
        if (!is_cube_) return recorder->pass(first_lane_, event, {free_[0], free_[1], free_[2], free_[3]});
        recorder->pass(first_lane_, event,
                       {free_[PIPE_S], free_[PIPE_MTE2], free_[PIPE_MTE1], free_[PIPE_M], free_[PIPE_FIX]});
    }

    void scalar(uint64_t cycles) { free_[PIPE_S] += cycles; }

    void work(pipe_t pipe, uint64_t cycles, Site site) {
        scalar(cost::kIssue);
        await_issue(pipe, site);
        free_[pipe] += cycles;
    }

    // Reads and writes share the core's bandwidth. They are priced in program order, which is not the
    // order in time, so a copy takes the earliest stretches that the other direction has left open.
    void transfer(pipe_t pipe, uint64_t length, Site site) {
        scalar(cost::kIssueCopy);
        await_issue(pipe, site);
        std::deque<Stretch>& own = busy_[pipe != PIPE_MTE2];
        std::deque<Stretch>& other = busy_[pipe == PIPE_MTE2];
        uint64_t now = free_[pipe];
        uint64_t left = length;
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
        const pipe_t rival = pipe != PIPE_MTE2 ? PIPE_MTE2 : is_cube_ ? PIPE_FIX : PIPE_MTE3;
        join(pipe, now - length, {Act::kTransfer, "wait for the link", site, -1, {}, rival});
        free_[pipe] = now;
        landed_[pipe] = now + cost::kMemoryLatency;
    }

private:
    struct Stretch {
        uint64_t begin;
        uint64_t end;
    };

    unsigned lane(unsigned pipe) const { return first_lane_ + (is_cube_ ? kCubeLane : kVectorLane)[pipe]; }

    void await_issue(pipe_t pipe, Site site) {
        join(pipe, free_[PIPE_S], {Act::kJoin, "wait for the next call", site, -1, {}, PIPE_S});
    }

    const bool is_cube_;
    const unsigned first_lane_;
    uint64_t free_[kPipes] = {};
    uint64_t landed_[kPipes] = {};
    std::deque<Stretch> busy_[2];  // Of reads and of writes, until the other direction has passed them.
};

}  // namespace ttl::ascend
