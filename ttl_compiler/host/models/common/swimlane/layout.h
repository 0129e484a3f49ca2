// The memory that cores, schedulers and the collector share. Its layout is that of the L2 swimlane profiler
// of github.com/hw-native-sys/simpler (l2_swimlane_profiling.h), whose AICPU is our scheduler.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

namespace ttl::swimlane {

enum Kind : uint32_t { kAicpuTask, kSchedPhase, kOrchPhase, kAicoreTask, kKinds };

// Each level adds one kind of record to those below it.
enum Level : uint32_t { kOff, kTasks, kDispatches, kPhases, kSubmits };

// Only the scheduler that owns the pool writes this.
struct alignas(64) ActiveHead {
    std::atomic<uint64_t> current_buf_ptr;  // 0 for none.
    std::atomic<uint32_t> current_buf_seq;
    std::atomic<uint32_t> total_record_count;
    std::atomic<uint32_t> dropped_record_count;
};

constexpr uint32_t kFreeSlots = 4;

// The collector pushes at `tail` and the scheduler pops at `head`. Both run freely.
struct alignas(64) FreeQueue {
    uint64_t buffer_ptrs[kFreeSlots];
    std::atomic<uint32_t> head;
    std::atomic<uint32_t> tail;
    std::byte padding[88];
};

struct Pool {
    ActiveHead active;
    FreeQueue free;
};

struct alignas(32) ReadyQueueEntry {
    uint32_t core_index;  // The pool's index among those of its kind.
    Kind kind;
    uint64_t buffer_ptr;
    uint32_t buffer_seq;
};

struct alignas(32) AicoreTask {
    static constexpr Kind kKind = kAicoreTask;
    static constexpr Level kLevel = kTasks;
    static constexpr uint32_t kPerBuffer = 1024, kBuffers = 4;

    uint64_t start_time, end_time;
    uint64_t task_token_raw;
    uint32_t reg_task_id;
    uint32_t receive_to_start_cycles;
};

struct alignas(32) AicpuTask {
    static constexpr Kind kKind = kAicpuTask;
    static constexpr Level kLevel = kDispatches;
    static constexpr uint32_t kPerBuffer = 1000, kBuffers = 8;

    uint64_t dispatch_time, finish_time;
    uint32_t reg_task_id;
};

struct SchedPhase {
    static constexpr Kind kKind = kSchedPhase;
    static constexpr Level kLevel = kPhases;
    static constexpr uint32_t kPerBuffer = 16384, kBuffers = 16;
    enum Pass : uint32_t { kComplete, kDispatch };

    uint64_t start_time, end_time;
    uint32_t loop_iter;
    Pass kind;
    uint32_t tasks_processed, pop_hit, pop_miss;
};

struct OrchPhase {
    static constexpr Kind kKind = kOrchPhase;
    static constexpr Level kLevel = kSubmits;
    static constexpr uint32_t kPerBuffer = 16384, kBuffers = 16;

    uint64_t start_time, end_time, task_id;
    uint32_t submit_idx;
};

// `count` lies at another offset for each kind, so a buffer is only ever reached through its own type.
template <typename Record>
struct alignas(64) Buffer {
    static Buffer* at(uint64_t address) { return reinterpret_cast<Buffer*>(address); }

    Record records[Record::kPerBuffer];
    uint32_t count;
};

constexpr uint32_t buffer_count(uint32_t threads, uint32_t cores) {
    return cores * (AicpuTask::kBuffers + AicoreTask::kBuffers) +
           threads * (SchedPhase::kBuffers + OrchPhase::kBuffers);
}

// The pools follow it: AicpuTask and AicoreTask for each core, then kThreads of each kind of phase.
template <uint32_t kThreads, uint32_t kCores>
struct alignas(64) BasicRootHeader {
    ReadyQueueEntry queues[kThreads][buffer_count(kThreads, kCores)];
    std::atomic<uint32_t> queue_heads[kThreads];  // The collector's.
    std::atomic<uint32_t> queue_tails[kThreads];  // Each scheduler's.
    uint32_t num_cores;
    Level l2_swimlane_level;
    uint32_t num_sched_phase_threads, num_orch_phase_threads, num_phase_cores;  // 0 for no phase data.
    int8_t core_to_thread[kCores];                                              // -1 for none.
};

// A "core" of the protocol is one lane: a thread or pipe of the modelled core that a scheduler is running.
constexpr uint32_t kMaxThreads = 64, kLanesPerThread = 5, kMaxCores = kMaxThreads * kLanesPerThread;
// A launch may ask for more lanes on fewer threads.
constexpr uint32_t kMaxLanesPerThread = 13;
using RootHeader = BasicRootHeader<kMaxThreads, kMaxCores>;

#define TTL_PIN_SIZE(Type, size, alignment) static_assert(sizeof(Type) == size && alignof(Type) == alignment)
#define TTL_PIN_FIELD(Type, field, offset) static_assert(offsetof(Type, field) == offset)

static_assert(std::atomic<uint64_t>::is_always_lock_free);

TTL_PIN_SIZE(ActiveHead, 64, 64);
TTL_PIN_FIELD(ActiveHead, current_buf_ptr, 0);
TTL_PIN_FIELD(ActiveHead, current_buf_seq, 8);
TTL_PIN_FIELD(ActiveHead, total_record_count, 12);
TTL_PIN_FIELD(ActiveHead, dropped_record_count, 16);

TTL_PIN_SIZE(FreeQueue, 128, 64);
TTL_PIN_FIELD(FreeQueue, buffer_ptrs, 0);
TTL_PIN_FIELD(FreeQueue, head, 32);
TTL_PIN_FIELD(FreeQueue, tail, 36);

TTL_PIN_SIZE(Pool, 192, 64);
TTL_PIN_FIELD(Pool, active, 0);
TTL_PIN_FIELD(Pool, free, 64);

TTL_PIN_SIZE(ReadyQueueEntry, 32, 32);
TTL_PIN_FIELD(ReadyQueueEntry, core_index, 0);
TTL_PIN_FIELD(ReadyQueueEntry, kind, 4);
TTL_PIN_FIELD(ReadyQueueEntry, buffer_ptr, 8);
TTL_PIN_FIELD(ReadyQueueEntry, buffer_seq, 16);

TTL_PIN_SIZE(AicoreTask, 32, 32);
TTL_PIN_FIELD(AicoreTask, start_time, 0);
TTL_PIN_FIELD(AicoreTask, end_time, 8);
TTL_PIN_FIELD(AicoreTask, task_token_raw, 16);
TTL_PIN_FIELD(AicoreTask, reg_task_id, 24);
TTL_PIN_FIELD(AicoreTask, receive_to_start_cycles, 28);

TTL_PIN_SIZE(AicpuTask, 32, 32);
TTL_PIN_FIELD(AicpuTask, dispatch_time, 0);
TTL_PIN_FIELD(AicpuTask, finish_time, 8);
TTL_PIN_FIELD(AicpuTask, reg_task_id, 16);

TTL_PIN_SIZE(SchedPhase, 40, 8);
TTL_PIN_FIELD(SchedPhase, start_time, 0);
TTL_PIN_FIELD(SchedPhase, end_time, 8);
TTL_PIN_FIELD(SchedPhase, loop_iter, 16);
TTL_PIN_FIELD(SchedPhase, kind, 20);
TTL_PIN_FIELD(SchedPhase, tasks_processed, 24);
TTL_PIN_FIELD(SchedPhase, pop_hit, 28);
TTL_PIN_FIELD(SchedPhase, pop_miss, 32);

TTL_PIN_SIZE(OrchPhase, 32, 8);
TTL_PIN_FIELD(OrchPhase, start_time, 0);
TTL_PIN_FIELD(OrchPhase, end_time, 8);
TTL_PIN_FIELD(OrchPhase, task_id, 16);
TTL_PIN_FIELD(OrchPhase, submit_idx, 24);

TTL_PIN_SIZE(Buffer<AicpuTask>, 32064, 64);
TTL_PIN_SIZE(Buffer<SchedPhase>, 655424, 64);
TTL_PIN_SIZE(Buffer<OrchPhase>, 524352, 64);
TTL_PIN_SIZE(Buffer<AicoreTask>, 32832, 64);
TTL_PIN_FIELD(Buffer<AicpuTask>, count, 32000);
TTL_PIN_FIELD(Buffer<SchedPhase>, count, 655360);
TTL_PIN_FIELD(Buffer<OrchPhase>, count, 524288);
TTL_PIN_FIELD(Buffer<AicoreTask>, count, 32768);

// With the limits of an Ascend chip, the header is the original's to the byte.
using ChipRootHeader = BasicRootHeader<4, 72>;
TTL_PIN_SIZE(ChipRootHeader, 127104, 64);
TTL_PIN_FIELD(ChipRootHeader, queues, 0);
TTL_PIN_FIELD(ChipRootHeader, queue_heads, 126976);
TTL_PIN_FIELD(ChipRootHeader, queue_tails, 126992);
TTL_PIN_FIELD(ChipRootHeader, num_cores, 127008);
TTL_PIN_FIELD(ChipRootHeader, l2_swimlane_level, 127012);
TTL_PIN_FIELD(ChipRootHeader, num_sched_phase_threads, 127016);
TTL_PIN_FIELD(ChipRootHeader, num_orch_phase_threads, 127020);
TTL_PIN_FIELD(ChipRootHeader, num_phase_cores, 127024);
TTL_PIN_FIELD(ChipRootHeader, core_to_thread, 127028);

#undef TTL_PIN_SIZE
#undef TTL_PIN_FIELD

}  // namespace ttl::swimlane
