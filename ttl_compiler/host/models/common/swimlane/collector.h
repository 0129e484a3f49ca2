// The host's side of the protocol. It owns all memory, takes full buffers from the ready queues while the
// run goes on, copies their records out and returns them to the free queues.
#pragma once

#include <algorithm>
#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "layout.h"

namespace ttl::swimlane {

struct Config {
    Level level;
    uint32_t threads, cores;
    // Whether a scheduler that is out of buffers waits for the collector. Otherwise records are lost.
    bool blocking;
    // Once it has this many records, the collector recycles no more buffers and nobody waits for it.
    uint64_t record_limit = UINT64_MAX;

    // Each capacity is the smaller of this and what the layout has room for.
    uint32_t records_per_buffer = UINT32_MAX, free_slots = UINT32_MAX, ready_entries = UINT32_MAX;
};

// The account of one kind of record.
struct Tally {
    uint64_t total, collected, dropped;
    uint64_t unflushed;  // Pools whose buffer is still active, which is a bug.

    // Above zero, records that the slot guard refused. Below, records that were counted twice.
    int64_t silent_loss() const { return static_cast<int64_t>(total - collected - dropped); }
};

class Collector {
public:
    // Is given the records of each buffer, in the order of their pool.
    using Sink = std::function<void(Kind, uint32_t pool, const void* records, size_t bytes)>;

    Collector(const Config& config, Sink sink);
    ~Collector() { pause(); }

    // The collector's thread, which is paused at first.
    void resume();
    void pause();
    // One pass over all queues, by the caller. Only while the thread is paused.
    void collect();
    // Once every pool has been flushed and the last `collect` made.
    Tally reconcile(Kind kind) const;

    RootHeader& header() const { return *region_; }
    Pool& pool(Kind kind, uint32_t index) const;
    // Where a core finds its head, once its scheduler has started.
    std::atomic<const ActiveHead*>& head_slot(uint32_t core) { return head_table_[core]; }

    uint32_t ready_capacity() const { return ready_capacity_; }
    template <typename Record>
    uint32_t records_per_buffer() const {
        return std::min(Record::kPerBuffer, config_.records_per_buffer);
    }

    // Whether `condition` holds, after waiting for the collector to make it so if the run is blocking.
    template <typename Condition>
    bool await(Condition condition) {
        while (!condition()) {
            if (!may_wait_.load(std::memory_order_acquire)) return condition();
            wake_.notify_one();
            std::this_thread::yield();
        }
        return true;
    }

private:
    struct Unmap {
        size_t bytes;
        void operator()(void* memory) const;
    };
    // What the collector keeps for one pool.
    struct Stock {
        std::unique_ptr<std::byte, Unmap> memory;
        std::vector<uint64_t> spare;
        uint64_t collected = 0;
    };

    template <typename Record>
    void allocate(uint32_t pools);
    void drain(uint32_t thread);
    void refill();

    const Config config_;
    const Sink sink_;
    const uint32_t ready_capacity_;
    std::unique_ptr<RootHeader, Unmap> region_;
    std::vector<std::atomic<const ActiveHead*>> head_table_;
    std::vector<Stock> stocks_[kKinds];
    uint64_t collected_ = 0;

    std::thread thread_;
    std::mutex lock_;
    std::condition_variable wake_;
    bool running_ = false;
    std::atomic<bool> may_wait_{false};
};

}  // namespace ttl::swimlane
