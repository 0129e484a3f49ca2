// The process that runs a model: it maps the tensors, shares the cores among workers and reports.
#include "ttl/runner.h"

#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <cstdlib>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <thread>

#include "../swimlane/session.h"
#include "report.h"
#include "ttl/usage.h"

namespace ttl {
namespace {

constexpr size_t kPageBytes = 4096;

// Hands out cores in rising order, so that the first fault in that order is known without running all.
class CoreQueue {
public:
    void reset(unsigned count) {
        next_ = 0;
        count_ = count;
    }

    bool take(unsigned& core) {
        const std::lock_guard guard(lock_);
        if (next_ >= count_) return false;
        active_.insert(core = next_++);
        return true;
    }

    void start_round(const std::vector<unsigned>& round) {
        const std::lock_guard guard(lock_);
        active_.insert(round.begin(), round.end());
    }

    // Returns how many cores have finished.
    size_t finish(unsigned core) {
        const std::lock_guard guard(lock_);
        active_.erase(core);
        changed_.notify_all();
        return next_ - active_.size();
    }

    TTL_COLD_CODE [[gnu::noinline]] void stop_at(unsigned core) {
        std::unique_lock guard(lock_);
        count_ = 0;
        changed_.wait(guard, [&] { return active_.empty() || *active_.begin() >= core; });
    }

private:
    std::mutex lock_;
    std::condition_variable changed_;
    std::set<unsigned> active_;
    unsigned next_ = 0, count_ = 0;
};

using Clock = std::chrono::steady_clock;

CoreQueue cores;
thread_local unsigned this_core;
unsigned worker_limit;
swimlane::Settings profile;
Clock::duration run_time;
std::mutex stats_lock;
std::map<std::string, uint64_t> stats;

using RunCore = std::function<void(unsigned)>;

// Runs a core, or the next part of one. `step` says whether the core has finished.
template <typename Step>
void run_part(swimlane::Scheduler* scheduler, unsigned core, Step step) {
    this_core = core;
    if (scheduler) scheduler->resume_core(core);
    if (step() && scheduler) scheduler->end_core();
    running = {};
}

// Lets the first worker hand each of the others its part of a round.
class Rounds {
public:
    explicit Rounds(unsigned workers) : parts_(workers), called_(workers) {}

    // Returns once all have done their parts. `own` is the first worker's.
    template <typename Run>
    void lead(const std::vector<unsigned>& round, Run run) {
        std::unique_lock guard(lock_);
        for (const unsigned core : round) parts_[worker_of(core)].push_back(core);
        for (size_t worker = 1; worker < parts_.size(); ++worker) {
            if (!parts_[worker].empty()) called_[worker].notify_one();
        }
        do_part(0, guard, run);
        const auto is_idle = [](const std::vector<unsigned>& part) { return part.empty(); };
        called_[0].wait(guard, [&] { return std::all_of(parts_.begin(), parts_.end(), is_idle); });
    }

    template <typename Run>
    void follow(unsigned worker, Run run) {
        for (std::unique_lock guard(lock_);; called_[0].notify_one()) {
            called_[worker].wait(guard, [&] { return is_over_ || !parts_[worker].empty(); });
            if (is_over_) return;
            do_part(worker, guard, run);
        }
    }

    void end() {
        const std::lock_guard guard(lock_);
        is_over_ = true;
        for (std::condition_variable& called : called_) called.notify_one();
    }

private:
    // Both a row and a column of a grid of 8 are shared out.
    unsigned worker_of(unsigned core) const { return (core + core / 8) % parts_.size(); }

    template <typename Run>
    void do_part(unsigned worker, std::unique_lock<std::mutex>& guard, Run run) {
        guard.unlock();
        for (const unsigned core : parts_[worker]) run(core);
        guard.lock();
        parts_[worker].clear();
    }

    std::mutex lock_;
    std::vector<std::vector<unsigned>> parts_;
    std::vector<std::condition_variable> called_;
    bool is_over_ = false;
};

// Calls `each` with the numbers below `count`, 0 on this thread once the others have started.
void on_workers(unsigned count, const std::function<void(unsigned)>& each) {
    const auto start = Clock::now();
    std::vector<std::thread> others;
    for (unsigned worker = 1; worker < count; ++worker) others.emplace_back(each, worker);
    each(0);
    for (std::thread& worker : others) worker.join();
    run_time += Clock::now() - start;
}

unsigned workers_for(unsigned count) {
    const unsigned workers = std::clamp(count, 1u, worker_limit);
    return profile.level == swimlane::kOff ? workers : std::min(workers, swimlane::kMaxCores / profile.lanes);
}

// Each worker gets its scheduler, if the run is profiled.
void work(unsigned workers, const std::function<void(unsigned, swimlane::Scheduler*)>& each) {
    std::optional<swimlane::Session> session;
    if (profile.level != swimlane::kOff) session.emplace(profile, workers);
    on_workers(workers, [&](unsigned worker) {
        catch_crashes();
        if (!session) return each(worker, nullptr);
        if (worker == 0) session->submitted();
        session->record(worker, [&](swimlane::Scheduler& scheduler) { each(worker, &scheduler); });
    });
    if (session) session->finish();
}

// Python holds the other end of standard input, so a runner never outlives it, however it ends.
void exit_with_parent() {
    char byte;
    while (read(STDIN_FILENO, &byte, 1) > 0) {
    }
    _exit(1);
}

// Each page is touched here, so that `run_seconds` times the kernels and not the system's paging.
std::byte* map_shared(int descriptor, size_t size) {
    void* memory = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    TTL_REQUIRE(memory != MAP_FAILED, {}, "there is no room to map %zu bytes of tensors", size);
    volatile char* bytes = static_cast<char*>(memory);
    for (size_t at = 0; at < size; at += kPageBytes) bytes[at] = bytes[at];
    return static_cast<std::byte*>(memory);
}

void send_stats() {
    const auto nanoseconds = std::chrono::duration_cast<std::chrono::nanoseconds>(run_time).count();
    std::string line = "[\"done\",{\"run_seconds\":" + std::to_string(nanoseconds) + "e-9";
    for (const auto& [name, value] : stats) line += ",\"" + name + "\":" + std::to_string(value);
    send(line + "}]\n");
}

}  // namespace

Launch::Launch(char** arguments) : next_(arguments) {
    open_report(number());
    worker_limit = number();
    profile.level = static_cast<swimlane::Level>(number());
    if (profile.level != swimlane::kOff) {
        profile.wall_clock = number();
        profile.blocking = number();
        profile.record_limit = number();
        profile.descriptor = number();
    }
    const int descriptor = number();
    std::byte* memory = map_shared(descriptor, number());
    regions.resize(number());
    for (Region& region : regions) {
        region.data = memory + number();
        region.size = number();
    }
}

const char* Launch::text() {
    TTL_REQUIRE(*next_, {}, "the runner was given too few arguments");
    return *next_++;
}

int64_t Launch::number() { return std::strtoll(text(), nullptr, 10); }

std::vector<uint32_t> Launch::words() {
    std::vector<uint32_t> result(number());
    for (uint32_t& word : result) word = number();
    return result;
}

void* find_symbol(const char* library, const char* name) {
    void* handle = dlopen(library, RTLD_NOW | RTLD_LOCAL);
    void* symbol = handle ? dlsym(handle, name) : nullptr;
    TTL_REQUIRE(symbol, {}, "the kernel cannot be loaded: %s", dlerror());
    return symbol;
}

void run_cores(unsigned count, const RunCore& run_core) {
    cores.reset(count);
    work(workers_for(count), [&](unsigned, swimlane::Scheduler* scheduler) {
        for (unsigned core; cores.take(core); show_progress("cores done", cores.finish(core), count)) {
            run_part(scheduler, core, [&] { return run_core(core), true; });
        }
    });
}

void run_in_rounds(unsigned count, const std::function<void(std::vector<unsigned>&)>& plan,
                   const std::function<bool(unsigned)>& step) {
    Rounds rounds(workers_for(count));
    work(workers_for(count), [&](unsigned worker, swimlane::Scheduler* scheduler) {
        const auto run = [&](unsigned core) {
            run_part(scheduler, core, [&] { return step(core); });
            cores.finish(core);
        };
        if (worker > 0) return rounds.follow(worker, run);
        for (std::vector<unsigned> round; plan(round), !round.empty();) {
            cores.start_round(round);
            rounds.lead(round, run);
        }
        rounds.end();
    });
}

void use_lanes(unsigned count) { profile.lanes = count; }

void show_progress(const char* what, size_t done, size_t all) {
    thread_local auto reported = Clock::now();
    if (Clock::now() - reported < std::chrono::milliseconds(200)) return;
    reported = Clock::now();
    send("[\"progress\"," + std::to_string(done) + "," + std::to_string(all) + ",\"" + what + "\"]\n");
}

unsigned current_core() { return this_core; }

void wait_for_earlier_cores() { cores.stop_at(this_core); }

void add_stat(const char* name, uint64_t value) {
    const std::lock_guard guard(stats_lock);
    stats[name] += value;
}

void max_stat(const char* name, uint64_t value) {
    const std::lock_guard guard(stats_lock);
    stats[name] = std::max(stats[name], value);
}

}  // namespace ttl

int main(int, char** arguments) {
    ttl::Launch launch(arguments + 1);
    std::thread(ttl::exit_with_parent).detach();
    ttl::catch_crashes();
    ttl::run_model(launch);
    ttl::send_warnings();
    ttl::Usage::report();
    ttl::send_stats();
}
