// Times a task of the swimlane protocol, with the counters on the head's cache line and on one of their own.
// The argument is the number of repeats. Each line printed has: threads, tile work, and the two times in ns.
#include <chrono>
#include <cstdio>
#include <cstdlib>

#include "swimlane/pools.h"

using namespace ttl::swimlane;

namespace {

struct SplitHead {
    alignas(64) std::atomic<uint64_t> current_buf_ptr;
    std::atomic<uint32_t> current_buf_seq;
    alignas(64) std::atomic<uint32_t> total_record_count;
    std::atomic<uint32_t> dropped_record_count;
};
static_assert(sizeof(SplitHead) == 2 * sizeof(ActiveHead));

struct alignas(64) Flag {
    std::atomic<uint32_t> value{0};

    void await_change_from(uint32_t old) const {
        for (unsigned spins = 1; value.load(std::memory_order_acquire) == old; ++spins) {
            if (spins % 4096 == 0) std::this_thread::yield();
        }
    }
};

alignas(64) float tile[3][1024];
Buffer<AicoreTask> buffers[AicoreTask::kBuffers];

[[gnu::noinline]] void multiply_add() {
    for (int i = 0; i < 1024; ++i) tile[0][i] = tile[0][i] * tile[1][i] + tile[2][i];
    asm volatile("" : : "r"(tile) : "memory");
}

// With two threads the core has its own, as on a chip. With one it shares the scheduler's, as in the runner.
template <typename Head>
double nanoseconds_per_task(int threads, bool has_work) {
    const uint32_t tasks = threads == 2 ? 200'000 : has_work ? 500'000 : 10'000'000;
    Head head{};
    alignas(64) std::atomic<const Head*> slot{&head};
    alignas(64) CoreWriter<Head> writer(slot, AicoreTask::kPerBuffer);
    Flag dispatched, completed;
    const auto run_task = [&writer, has_work](uint32_t id) {
        if (has_work) multiply_add();
        writer.write({id, id, id, id, 0});
    };
    std::thread core([&, run_task, count = threads == 2 ? tasks : 0] {
        for (uint32_t id = 0; id < count; ++id) {
            dispatched.await_change_from(id);
            run_task(id);
            completed.value.store(id + 1, std::memory_order_release);
        }
    });
    const auto start = std::chrono::steady_clock::now();
    for (uint32_t id = 0; id < tasks; ++id) {
        const uint32_t sequence = id / AicoreTask::kPerBuffer;
        if (id % AicoreTask::kPerBuffer == 0)
            publish(head, &buffers[sequence % std::size(buffers)], sequence);
        advance(head.total_record_count);
        if (threads == 1) {
            run_task(id);
            continue;
        }
        dispatched.value.store(id + 1, std::memory_order_release);
        completed.await_change_from(id);
    }
    const std::chrono::duration<double, std::nano> time = std::chrono::steady_clock::now() - start;
    core.join();
    if (writer.refusals() != 0) std::abort();
    return time.count() / tasks;
}

}  // namespace

int main(int, char** arguments) {
    for (int repeats = std::atoi(arguments[1]); repeats > 0; --repeats) {
        for (const int threads : {1, 2}) {
            for (const bool has_work : {false, true}) {
                // Not counted: the first run is the one that waits for its threads to be placed.
                nanoseconds_per_task<SplitHead>(threads, has_work);
                const double shared = nanoseconds_per_task<ActiveHead>(threads, has_work);
                const double apart = nanoseconds_per_task<SplitHead>(threads, has_work);
                std::printf("%d %d %f %f\n", threads, has_work, shared, apart);
            }
        }
    }
}
