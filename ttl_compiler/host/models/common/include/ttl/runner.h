// What a host model gets from the runner: its launch, worker threads for its cores, and statistics.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <vector>

#include "ttl/fault.h"

namespace ttl {

// Memory shared with the Python side. It starts on a multiple of 4096 bytes.
struct Region {
    std::byte* data;
    size_t size;
};

// The regions and arguments that were given to `launch` in host/process.py. Arguments are read in order.
class Launch {
public:
    explicit Launch(char** arguments);

    const char* text();
    int64_t number();
    // A count, then that many numbers.
    std::vector<uint32_t> words();

    std::vector<Region> regions;

private:
    char** next_;
};

// Each model defines this. The runner's `main` calls it once.
void run_model(Launch& launch);

// The address of an `extern "C"` symbol that a kernel's library exports.
void* find_symbol(const char* library, const char* name);

// Runs cores 0 to count - 1 on worker threads, one core at a time on each. Its time is `run_seconds`,
// which includes the profiler's work during the run, but not its set-up or its last collection.
void run_cores(unsigned count, const std::function<void(unsigned core)>& run_core);

// Runs cores that depend on each other's progress, in rounds. `plan` runs alone, and gives the cores of the
// next round in rising order, or none at the end. `step` runs a core as far as it can, and says whether it
// has finished. A core stays on one worker.
void run_in_rounds(unsigned count, const std::function<void(std::vector<unsigned>& cores)>& plan,
                   const std::function<bool(unsigned core)>& step);

// Gives each core that many lanes in a profile, up to 13, in place of 5. Comes before the cores run.
void use_lanes(unsigned count);

// Tells the user "`done` of `all` `what`", not more often than a person can read it.
void show_progress(const char* what, size_t done, size_t all);

// What this thread is running, for messages and crash reports. The texts must outlive the core's run.
struct Running {
    const char* kernel = nullptr;  // Its file, such as "reader.cpp".
    const char* core = nullptr;    // Such as "core (1, 0)".
};
extern thread_local Running running;

// A statistic that is summed over calls, and one that keeps its largest value. Both take a lock.
void add_stat(const char* name, uint64_t value);
void max_stat(const char* name, uint64_t value);

}  // namespace ttl
