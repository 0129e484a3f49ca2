// Drives the swimlane protocol without a model. The argument names a scenario, which prints its account.
#include <chrono>
#include <cstdio>
#include <set>
#include <string>

#include "swimlane/pools.h"

using namespace ttl::swimlane;

namespace {

Config small(Level level = kTasks) {
    Config config{level, 1, 1, false};
    config.records_per_buffer = 4;
    return config;
}

// One core and its scheduler. The collector is paused until a scenario says otherwise.
struct Rig {
    explicit Rig(const Config& config)
        : collector(config,
                    [this](Kind kind, uint32_t, const void* data, size_t size) { keep(kind, data, size); }),
          writer(collector.head_slot(0), collector.records_per_buffer<AicoreTask>()) {}

    void keep(Kind kind, const void* data, size_t size) {
        std::this_thread::sleep_for(collector_delay);
        const auto* tasks = static_cast<const AicoreTask*>(data);
        for (size_t i = 0; kind == kAicoreTask && i < size / sizeof *tasks; ++i)
            ids.insert(tasks[i].reg_task_id);
    }

    void run(CorePool& pool, int tasks) {
        while (tasks-- > 0) writer.write({0, 0, 0, pool.dispatch(), 0});
    }

    void print(Kind kind = kAicoreTask) {
        collector.pause();
        collector.collect();
        const Tally tally = collector.reconcile(kind);
        for (const int64_t number : std::initializer_list<int64_t>{
                 int64_t(tally.total), int64_t(tally.collected), int64_t(tally.dropped), tally.silent_loss(),
                 int64_t(writer.refusals()), int64_t(ids.size()), int64_t(tally.unflushed)}) {
            std::printf("%lld ", static_cast<long long>(number));
        }
    }

    std::set<uint32_t> ids;
    std::chrono::microseconds collector_delay{0};
    Collector collector;
    CoreWriter<> writer;
};

void no_failure(uint32_t more) {
    Rig rig(small());
    CorePool pool(rig.collector, 0, 0);
    rig.run(pool, 8);
    pool.flush();
    // As if that many more had been dropped, which takes the total past 2^32.
    ActiveHead& head = rig.collector.pool(kAicoreTask, 0).active;
    advance(head.total_record_count, more);
    advance(head.dropped_record_count, more);
    rig.print();
}

void free_queue_empty(bool recovers) {
    Config config = small();
    config.free_slots = 1;
    Rig rig(config);
    CorePool pool(rig.collector, 0, 0);
    rig.run(pool, 6);
    for (int task = 6; recovers && task < 26; ++task) {
        rig.collector.collect();
        rig.run(pool, 1);
    }
    pool.flush();
    rig.print();
}

void ready_queue_full(bool at_flush) {
    Config config = small(kSubmits);
    config.ready_entries = 2;
    Rig rig(config);
    OwnPool<OrchPhase> filler(rig.collector, 0, 0);
    filler.write({});
    filler.flush();
    CorePool pool(rig.collector, 0, 0);
    rig.run(pool, 6);
    if (!at_flush) rig.collector.collect();
    pool.flush();
    rig.print();
}

void head_comes_late() {
    Rig rig(small());
    rig.writer.write({});
    CorePool pool(rig.collector, 0, 0);
    rig.run(pool, 3);
    pool.flush();
    rig.print();
}

// Ten records with no help from the collector, then one after it has been round.
template <typename Record>
void own_pool(uint32_t free_slots, uint32_t ready_entries) {
    Config config = small(kSubmits);
    config.free_slots = free_slots;
    config.ready_entries = ready_entries;
    Rig rig(config);
    OwnPool<Record> pool(rig.collector, 0, 0);
    for (int i = 0; i < 10; ++i) pool.write({});
    rig.collector.collect();
    pool.write({});
    pool.flush();
    rig.print(Record::kKind);
}

// The scheduler, the core and a slow collector, each on a thread of its own.
void three_threads(bool blocking) {
    constexpr uint32_t kCount = 20001;
    Config config = small(kDispatches);
    config.records_per_buffer = 64;
    config.blocking = blocking;
    Rig rig(config);
    rig.collector_delay = std::chrono::microseconds(blocking ? 100 : 5000);
    std::atomic<uint32_t> dispatched{0}, completed{0};
    std::thread core([&] {
        for (uint32_t id = 0; id < kCount; ++id) {
            while (dispatched.load(std::memory_order_acquire) == id) std::this_thread::yield();
            rig.writer.write({0, 0, 0, id, 0});
            completed.store(id + 1, std::memory_order_release);
        }
    });
    rig.collector.resume();
    CorePool pool(rig.collector, 0, 0);
    OwnPool<AicpuTask> dispatches(rig.collector, 0, 0);
    for (uint32_t task = 0; task < kCount; ++task) {
        const uint32_t id = pool.dispatch();
        dispatched.store(id + 1, std::memory_order_release);
        while (completed.load(std::memory_order_acquire) == id) std::this_thread::yield();
        dispatches.write({0, 0, id});
    }
    core.join();
    pool.flush();
    dispatches.flush();
    rig.print();
}

// The core learns of each buffer from the head alone: the relaxed counters here order nothing. It must never
// see a number before its pointer, or a pointer before what the scheduler wrote to the buffer.
void poll_head() {
    constexpr uint32_t kCount = 256;
    ActiveHead head{};
    std::atomic<const ActiveHead*> slot{&head};
    std::vector<Buffer<AicoreTask>> buffers(kCount + 1);
    std::atomic<uint32_t> seen{0};
    uint32_t wrong = 0;
    std::thread core([&] {
        CoreWriter<> writer(slot, 1);
        for (uint32_t sequence = 1; sequence <= kCount; ++sequence) {
            for (uint64_t before = writer.refusals();; ++before) {
                writer.write({0, 0, 0, sequence, 0});
                if (writer.refusals() == before) break;
                std::this_thread::yield();
            }
            wrong +=
                buffers[sequence].count != sequence || buffers[sequence].records[0].reg_task_id != sequence;
            seen.store(sequence, std::memory_order_relaxed);
        }
    });
    for (uint32_t sequence = 1; sequence <= kCount; ++sequence) {
        buffers[sequence].count = sequence;
        publish(head, &buffers[sequence], sequence);
        while (seen.load(std::memory_order_relaxed) != sequence) std::this_thread::yield();
    }
    core.join();
    std::printf("%u %u", seen.load(), wrong);
}

}  // namespace

int main(int, char** arguments) {
    const std::pair<std::string, void (*)()> scenarios[] = {
        {"no_failure", [] { no_failure(0); }},
        {"counters_wrap", [] { no_failure(UINT32_MAX - 2); }},
        {"free_queue_stays_empty", [] { free_queue_empty(false); }},
        {"first_rotation_fails", [] { free_queue_empty(true); }},
        {"ready_queue_full_at_rotation", [] { ready_queue_full(false); }},
        {"ready_queue_full_at_both", [] { ready_queue_full(true); }},
        {"head_comes_late", head_comes_late},
        {"task_pool_without_buffers", [] { own_pool<AicpuTask>(1, 100); }},
        {"phase_pool_without_buffers", [] { own_pool<SchedPhase>(1, 100); }},
        {"phase_pool_with_a_full_queue", [] { own_pool<OrchPhase>(4, 2); }},
        {"lossy_threads", [] { three_threads(false); }},
        {"blocking_threads", [] { three_threads(true); }},
        {"poll_head", poll_head},
    };
    for (const auto& [name, run] : scenarios) {
        if (name == arguments[1]) run();
    }
}
