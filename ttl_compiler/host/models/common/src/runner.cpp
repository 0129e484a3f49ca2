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
#include <set>
#include <thread>

#include "../swimlane/session.h"
#include "report.h"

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

void work(unsigned count, const RunCore& run_core) {
    catch_crashes();
    for (auto reported = Clock::now(); cores.take(this_core);) {
        run_core(this_core);
        running = {};
        const size_t finished = cores.finish(this_core);
        if (Clock::now() - reported < std::chrono::milliseconds(200)) continue;
        reported = Clock::now();
        send("[\"progress\"," + std::to_string(finished) + "," + std::to_string(count) + "]\n");
    }
}

// Calls `each` with the numbers below `count`, 0 on this thread once the others have started.
void on_workers(unsigned count, const std::function<void(unsigned)>& each) {
    const auto start = Clock::now();
    std::vector<std::thread> others;
    for (unsigned worker = 1; worker < count; ++worker) others.emplace_back(each, worker);
    each(0);
    for (std::thread& worker : others) worker.join();
    run_time += Clock::now() - start;
}

void work_profiled(unsigned workers, unsigned count, const RunCore& run_core) {
    swimlane::Session session(profile, workers);
    on_workers(workers, [&](unsigned worker) {
        if (worker == 0) session.submitted();
        session.record(worker, [&](swimlane::Scheduler& scheduler) {
            work(count, [&](unsigned core) {
                scheduler.begin_core(core);
                run_core(core);
                scheduler.end_core();
            });
        });
    });
    session.finish();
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
    const unsigned workers = std::clamp(count, 1u, worker_limit);
    if (profile.level == swimlane::kOff) {
        on_workers(workers, [&](unsigned) { work(count, run_core); });
    } else {
        work_profiled(std::min(workers, swimlane::kMaxThreads), count, run_core);
    }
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
    ttl::send_stats();
}
