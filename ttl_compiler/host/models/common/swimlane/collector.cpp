#include "collector.h"

#include <sys/mman.h>

#include <chrono>
#include <new>

#include "ttl/cold.h"

namespace ttl::swimlane {
namespace {

constexpr auto kPollInterval = std::chrono::milliseconds(2);

// Zeroed, and of no cost until it is touched.
void* map_zeros(size_t bytes) {
    void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
    if (TTL_PREDICT_FALSE(memory == MAP_FAILED)) throw std::bad_alloc();
    return memory;
}

// Calls `use` with the buffer as its own type.
template <typename Use>
void with_buffer(Kind kind, uint64_t address, Use use) {
    switch (kind) {
        case kAicpuTask: return use(*Buffer<AicpuTask>::at(address));
        case kSchedPhase: return use(*Buffer<SchedPhase>::at(address));
        case kOrchPhase: return use(*Buffer<OrchPhase>::at(address));
        default: return use(*Buffer<AicoreTask>::at(address));
    }
}

}  // namespace

void Collector::Unmap::operator()(void* memory) const { munmap(memory, bytes); }

Collector::Collector(const Config& config, Sink sink)
    : config_(config),
      sink_(std::move(sink)),
      ready_capacity_(std::min(config.ready_entries, buffer_count(config.threads, config.cores))),
      head_table_(config.cores) {
    const size_t bytes = sizeof(RootHeader) + 2 * (config.cores + kMaxThreads) * sizeof(Pool);
    region_ = {static_cast<RootHeader*>(map_zeros(bytes)), Unmap{bytes}};
    region_->num_cores = config.cores;
    region_->l2_swimlane_level = config.level;
    std::fill_n(region_->core_to_thread, kMaxCores, -1);
    allocate<AicoreTask>(config.cores);
    allocate<AicpuTask>(config.cores);
    allocate<SchedPhase>(config.threads);
    allocate<OrchPhase>(1);
    refill();
}

template <typename Record>
void Collector::allocate(uint32_t pools) {
    if (config_.level < Record::kLevel) return;
    constexpr size_t kBytes = Record::kBuffers * sizeof(Buffer<Record>);
    stocks_[Record::kKind].resize(pools);
    for (Stock& stock : stocks_[Record::kKind]) {
        stock.memory = {static_cast<std::byte*>(map_zeros(kBytes)), Unmap{kBytes}};
        // Paging these in now keeps that out of the tasks which would be the first to touch them.
        if (Record::kKind == kAicoreTask) std::fill_n(stock.memory.get(), kBytes, std::byte{});
        for (size_t at = 0; at < kBytes; at += sizeof(Buffer<Record>)) {
            stock.spare.push_back(reinterpret_cast<uint64_t>(stock.memory.get() + at));
        }
    }
}

Pool& Collector::pool(Kind kind, uint32_t index) const {
    const uint32_t cores = config_.cores;
    const uint32_t first[kKinds] = {0, 2 * cores, 2 * cores + kMaxThreads, cores};
    return reinterpret_cast<Pool*>(region_.get() + 1)[first[kind] + index];
}

// Returns once the thread sleeps, so that the system does not count its processor as taken when it places
// the workers.
void Collector::resume() {
    may_wait_.store(config_.blocking, std::memory_order_release);
    thread_ = std::thread([this] {
        std::unique_lock guard(lock_);
        running_ = true;
        wake_.notify_all();
        while (running_ && collected_ < config_.record_limit) {
            wake_.wait_for(guard, kPollInterval);
            collect();
        }
        may_wait_.store(false, std::memory_order_release);
    });
    std::unique_lock guard(lock_);
    wake_.wait(guard, [this] { return running_; });
}

void Collector::pause() {
    if (!thread_.joinable()) return;
    {
        const std::lock_guard guard(lock_);
        running_ = false;
    }
    wake_.notify_one();
    thread_.join();
}

void Collector::collect() {
    for (uint32_t thread = 0; thread < config_.threads; ++thread) drain(thread);
    refill();
}

void Collector::drain(uint32_t thread) {
    std::atomic<uint32_t>& head = region_->queue_heads[thread];
    const uint32_t tail = region_->queue_tails[thread].load(std::memory_order_acquire);
    for (uint32_t at = head.load(std::memory_order_relaxed); at != tail;) {
        const ReadyQueueEntry entry = region_->queues[thread][at];
        head.store(at = (at + 1) % ready_capacity_, std::memory_order_release);
        Stock& stock = stocks_[entry.kind][entry.core_index];
        with_buffer(entry.kind, entry.buffer_ptr, [&](const auto& buffer) {
            sink_(entry.kind, entry.core_index, buffer.records, buffer.count * sizeof buffer.records[0]);
            stock.collected += buffer.count;
            collected_ += buffer.count;
        });
        stock.spare.push_back(entry.buffer_ptr);
    }
}

void Collector::refill() {
    const uint32_t slots = std::min(kFreeSlots, config_.free_slots);
    for (const Kind kind : {kAicpuTask, kSchedPhase, kOrchPhase, kAicoreTask}) {
        for (uint32_t index = 0; index < stocks_[kind].size(); ++index) {
            std::vector<uint64_t>& spare = stocks_[kind][index].spare;
            FreeQueue& queue = pool(kind, index).free;
            uint32_t tail = queue.tail.load(std::memory_order_relaxed);
            while (!spare.empty() && tail - queue.head.load(std::memory_order_acquire) < slots) {
                queue.buffer_ptrs[tail % kFreeSlots] = spare.back();
                spare.pop_back();
                queue.tail.store(++tail, std::memory_order_release);
            }
        }
    }
}

Tally Collector::reconcile(Kind kind) const {
    Tally tally{};
    for (uint32_t index = 0; index < stocks_[kind].size(); ++index) {
        const ActiveHead& head = pool(kind, index).active;
        const uint64_t collected = stocks_[kind][index].collected;
        const uint32_t dropped = head.dropped_record_count.load(std::memory_order_relaxed);
        // The head's counters wrap at 2^32, so the remainder is taken before the pools are summed.
        const uint32_t total = head.total_record_count.load(std::memory_order_relaxed);
        tally.total += collected + dropped + static_cast<int32_t>(total - collected - dropped);
        tally.collected += collected;
        tally.dropped += dropped;
        tally.unflushed += head.current_buf_ptr.load(std::memory_order_relaxed) != 0;
    }
    return tally;
}

}  // namespace ttl::swimlane
