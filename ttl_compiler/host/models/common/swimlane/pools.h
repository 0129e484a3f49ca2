// The two users of a pool: the core that fills its buffers, and the scheduler that rotates them.
#pragma once

#include "collector.h"
#include "ttl/cold.h"

namespace ttl::swimlane {

// A core only reads its head, and never waits on it.
template <typename Head = ActiveHead>
class CoreWriter {
public:
    // The slot may still be empty: it is read at the first task.
    CoreWriter(const std::atomic<const Head*>& head_slot, uint32_t capacity)
        : head_slot_(head_slot), capacity_(capacity) {}

    void write(const AicoreTask& record) {
        if (!head_) head_ = head_slot_.load(std::memory_order_acquire);
        if (TTL_PREDICT_TRUE(head_)) follow_head();
        // The slot guard: after a failed rotation the full buffer stays as it is.
        if (TTL_PREDICT_FALSE(!buffer_ || slot_ >= capacity_)) {
            ++refusals_;
            return;
        }
        buffer_->records[slot_++] = record;
    }

    // Counted apart from the protocol, as a check on its reconciliation.
    uint64_t refusals() const { return refusals_; }

private:
    void follow_head() {
        const uint32_t sequence = head_->current_buf_seq.load(std::memory_order_acquire);
        if (sequence == sequence_) return;
        sequence_ = sequence;
        buffer_ = Buffer<AicoreTask>::at(head_->current_buf_ptr.load(std::memory_order_relaxed));
        slot_ = 0;
    }

    const std::atomic<const Head*>& head_slot_;
    const uint32_t capacity_;
    const Head* head_ = nullptr;
    Buffer<AicoreTask>* buffer_ = nullptr;
    uint32_t sequence_ = UINT32_MAX;  // So that the first buffer, number 0, is a change.
    uint32_t slot_ = 0;
    uint64_t refusals_ = 0;
};

// Adds to a counter that has a single writer, and returns what it held.
inline uint32_t advance(std::atomic<uint32_t>& counter, uint32_t amount = 1) {
    const uint32_t before = counter.load(std::memory_order_relaxed);
    counter.store(before + amount, std::memory_order_relaxed);
    return before;
}

// The pointer goes first. A core that saw the new number beside the old pointer would start again at the
// top of a buffer that the collector is reading.
template <typename Head>
void publish(Head& head, void* buffer, uint32_t sequence) {
    head.current_buf_ptr.store(reinterpret_cast<uint64_t>(buffer), std::memory_order_relaxed);
    head.current_buf_seq.store(sequence, std::memory_order_release);
}

// What a scheduler does with a pool of any kind. `thread` names its ready queue.
template <typename Record>
class PoolOwner {
public:
    uint64_t failed_rotations() const { return failed_rotations_; }

protected:
    PoolOwner(Collector& collector, uint32_t thread, uint32_t index)
        : head_(collector.pool(Record::kKind, index).active),
          capacity_(collector.records_per_buffer<Record>()),
          collector_(collector),
          free_(collector.pool(Record::kKind, index).free),
          thread_(thread),
          index_(index) {
        if (has_free_buffer()) activate_free_buffer(0);
    }

    bool has_free_buffer() {
        const uint32_t head = free_.head.load(std::memory_order_relaxed);
        return collector_.await([&] { return free_.tail.load(std::memory_order_acquire) != head; });
    }

    void activate_free_buffer() { activate_free_buffer(sequence() + 1); }

    // Gives the active buffer to the collector. False, with nothing changed, if the ready queue is full.
    bool enqueue() {
        RootHeader& header = collector_.header();
        const uint32_t tail = header.queue_tails[thread_].load(std::memory_order_relaxed);
        const uint32_t next = (tail + 1) % collector_.ready_capacity();
        const std::atomic<uint32_t>& head = header.queue_heads[thread_];
        if (!collector_.await([&] { return head.load(std::memory_order_acquire) != next; })) return false;
        header.queues[thread_][tail] = {index_, Record::kKind, reinterpret_cast<uint64_t>(active_),
                                        sequence()};
        header.queue_tails[thread_].store(next, std::memory_order_release);
        return true;
    }

    void deactivate() {
        active_ = nullptr;
        head_.current_buf_ptr.store(0, std::memory_order_relaxed);
    }

    void flush_active() {
        if (active_ && active_->count > 0 && !enqueue()) advance(head_.dropped_record_count, active_->count);
        deactivate();
    }

    TTL_COLD_CODE [[gnu::noinline]] void log_failed_rotation() { ++failed_rotations_; }

    ActiveHead& head_;
    const uint32_t capacity_;
    Buffer<Record>* active_ = nullptr;

private:
    uint32_t sequence() const { return head_.current_buf_seq.load(std::memory_order_relaxed); }

    void activate_free_buffer(uint32_t sequence) {
        const uint32_t head = free_.head.load(std::memory_order_relaxed);
        active_ = Buffer<Record>::at(free_.buffer_ptrs[head % kFreeSlots]);
        free_.head.store(head + 1, std::memory_order_release);
        active_->count = 0;
        publish(head_, active_, sequence);
    }

    Collector& collector_;
    FreeQueue& free_;
    const uint32_t thread_, index_;
    uint64_t failed_rotations_ = 0;
};

// The scheduler's end of a pool that a core writes.
class CorePool : public PoolOwner<AicoreTask> {
public:
    CorePool(Collector& collector, uint32_t thread, uint32_t core) : PoolOwner(collector, thread, core) {
        collector.header().core_to_thread[core] = static_cast<int8_t>(thread);
        collector.head_slot(core).store(&head_, std::memory_order_release);
    }

    // Counts a task and gives its id. The core must have finished the one before.
    uint32_t dispatch() {
        if (until_rotation_-- == 0) rotate();
        return advance(head_.total_record_count);
    }

    void flush() {
        if (active_) active_->count = std::min(total() - base_, capacity_);
        flush_active();
    }

private:
    uint32_t total() const { return head_.total_record_count.load(std::memory_order_relaxed); }

    // A failure drops nothing: the full buffer stays active, and a later rotation or the flush delivers it.
    void rotate() {
        until_rotation_ = capacity_ - 1;
        if (TTL_PREDICT_FALSE(!has_free_buffer())) return log_failed_rotation();
        if (active_) {
            active_->count = capacity_;
            if (TTL_PREDICT_FALSE(!enqueue())) return log_failed_rotation();
        }
        activate_free_buffer();
        base_ = total();
    }

    uint32_t until_rotation_ = capacity_;
    // The total when the active buffer began. The sequence number cannot tell: a failed rotation skips it.
    uint32_t base_ = 0;
};

// A pool that the scheduler writes itself, and whose losses it therefore knows exactly.
template <typename Record>
class OwnPool : public PoolOwner<Record> {
public:
    OwnPool(Collector& collector, uint32_t thread, uint32_t index)
        : PoolOwner<Record>(collector, thread, index) {}

    void write(const Record& record) {
        advance(this->head_.total_record_count);
        if (!this->active_ || this->active_->count == this->capacity_) rotate();
        if (TTL_PREDICT_FALSE(!this->active_)) {
            advance(this->head_.dropped_record_count);
            return;
        }
        this->active_->records[this->active_->count++] = record;
    }

    void flush() { this->flush_active(); }

private:
    // A task pool keeps a buffer that it cannot replace. A phase pool hands it over first, and may have none.
    void rotate() {
        if (this->active_) {
            const bool may_leave = Record::kKind != kAicpuTask || this->has_free_buffer();
            if (TTL_PREDICT_FALSE(!may_leave || !this->enqueue())) {
                advance(this->head_.dropped_record_count, this->active_->count);
                this->active_->count = 0;
                return this->log_failed_rotation();
            }
            this->deactivate();
        }
        if (TTL_PREDICT_FALSE(!this->has_free_buffer())) return this->log_failed_rotation();
        this->activate_free_buffer();
    }
};

}  // namespace ttl::swimlane
