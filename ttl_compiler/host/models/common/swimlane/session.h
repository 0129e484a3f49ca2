// The profile of one launch, written to a file that host/recording.py reads.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <tuple>

#include "pools.h"
#include "ttl/recorder.h"

namespace ttl::swimlane {

struct Settings {
    Level level;
    bool wall_clock, blocking;
    uint64_t record_limit;
    int descriptor;
    unsigned lanes = kLanesPerThread;
};

class Session;

// The recorder of one worker thread. It plays both the scheduler and the cores of the protocol, with one task
// in flight on each lane. Its pools serve every core that the worker runs, so the grid's size costs
// little memory.
class Scheduler final : public Recorder {
public:
    Scheduler(Session& session, unsigned thread);

    // Its next events are of this core, from where that had got to.
    void resume_core(unsigned core);
    void end_core();
    void flush();
    uint64_t refusals() const;
    uint64_t failed_rotations() const;

    void begin(unsigned first, unsigned count) override;
    void suspend(unsigned first) override;
    void wait(unsigned lane, const Event&, uint64_t end, uint64_t resume, Handover awaited) override;
    Handover release(unsigned lane, const Event&, uint64_t now) override;
    void pass(unsigned first, const Event&, std::initializer_list<uint64_t> clocks) override;
    void dispatched(unsigned hits, unsigned misses) override;

private:
    struct Lane {
        Lane(Collector& collector, unsigned thread, unsigned index);

        CoreWriter<> writer;
        CorePool tasks;
        std::optional<OwnPool<AicpuTask>> dispatches;
    };
    // Where one core stands on a lane.
    struct Track {
        unsigned first = 0;  // The first lane of its kernel.
        uint64_t dispatch_time = 0, start_time = 0, suspended_at = 0;
        // Short joins that are not recorded yet: the first of them, its start, and their total length.
        Event join = {};
        uint64_t join_start = 0, join_length = 0;
    };
    struct Core {
        uint64_t number;
        Track tracks[kMaxLanesPerThread];
        Handover handovers = 0;
        uint32_t kernels = 0;
    };
    struct KnownEvent {
        Event event;
        uint32_t number;
    };

    void record_joins(unsigned lane);
    void end_task(unsigned lane, const Event&, uint64_t end, uint64_t resume, Handover);
    void end_phase(SchedPhase::Pass kind, unsigned tasks, unsigned hits, unsigned misses);
    uint32_t number_of(const Event&);

    Session& session_;
    const bool wall_clock_;
    std::vector<Lane> lanes_;
    std::optional<OwnPool<SchedPhase>> phases_;
    KnownEvent known_[512] = {};
    std::map<unsigned, Core> unfinished_;
    Core* core_ = nullptr;
    uint64_t phase_start_ = 0;
    uint32_t passes_ = 0;
};

// Is made and finished by the thread that launches, which is also worker 0.
class Session {
public:
    Session(const Settings& settings, unsigned threads);

    // Runs `work` on worker `thread`, with its scheduler as the thread's recorder.
    void record(unsigned thread, const std::function<void(Scheduler&)>& work);
    // The launch has been handed to the workers.
    void submitted();
    // After the workers have ended.
    void finish();

private:
    friend class Scheduler;
    using EventKey =
        std::tuple<Act, const char*, const char*, unsigned, int, const char*, unsigned, unsigned>;

    uint32_t number_of(const Event&);
    void write_chunk(uint32_t kind, uint32_t pool, const void* data, size_t bytes);

    const Settings settings_;
    const uint64_t start_time_;
    Collector collector_;
    std::optional<OwnPool<OrchPhase>> submits_;
    int write_error_ = 0;

    std::mutex lock_;  // Guards all below, which a task reaches only the first time that its event comes.
    std::map<EventKey, uint32_t> event_numbers_;
    std::string event_table_;
    uint64_t refusals_ = 0, failed_rotations_ = 0;
};

}  // namespace ttl::swimlane
