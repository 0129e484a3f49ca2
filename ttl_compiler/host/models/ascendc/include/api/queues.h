// TPipe, which hands out buffers and event ids, and the queues and scratch buffers that it fills.
#pragma once

#include "tensors.h"

namespace ttl::ascend {

using AscendC::HardEvent;
using AscendC::TPosition;

struct Queue;

Queue* init_queue(const Queue* earlier, TPosition, HardEvent freed, int depth, int buffers, uint32_t bytes,
                  Site);
Local init_scratch(Local earlier, TPosition, uint32_t bytes, Site);
Local alloc_tensor(Queue*, Site);
void enqueue(Queue*, Local, HardEvent ready, Site);
Local dequeue(Queue*, HardEvent ready, Site);
void free_tensor(Queue*, Local, Site);
void free_all_events(Queue*, Site);
int fetch_event_id(HardEvent, Site);
int alloc_event_id(HardEvent, Site);
void release_event_id(HardEvent, int id, Site);

// Where the data of a TQue at `position` comes from, and where it goes.
constexpr TPosition queue_source(TPosition position) {
    if (position == TPosition::VECIN || memory_at(position) == AscendC::Hardware::L1) return TPosition::GM;
    if (position == TPosition::A2) return TPosition::A1;
    if (position == TPosition::B2) return TPosition::B1;
    return position == TPosition::C2 ? TPosition::C1 : position;
}
constexpr TPosition queue_target(TPosition position) {
    return position == TPosition::VECOUT || position == TPosition::CO1 ? TPosition::GM : position;
}

// The events that order the two ends of a queue.
template <TPosition src, TPosition dst>
struct Route {
    static constexpr bool kThrough = src == TPosition::VECIN && dst == TPosition::VECOUT;
    static constexpr TPosition kPosition = kThrough || dst == TPosition::GM ? src : dst;
    static_assert(kThrough ||
                      (src != dst && src == queue_source(kPosition) && dst == queue_target(kPosition)),
                  "there is no vector-to-vector queue: use TQue<VECIN>, TQue<VECOUT>, TQueBind<VECIN, "
                  "VECOUT> or a TBuf");

    static constexpr pipe_t kWriter = kThrough || src == TPosition::GM ? PIPE_MTE2
                                      : src == TPosition::VECOUT       ? PIPE_V
                                      : src == TPosition::CO1          ? PIPE_M
                                                                       : PIPE_MTE1;
    static constexpr pipe_t kReader = kThrough || kWriter == PIPE_V ? PIPE_MTE3
                                      : dst == TPosition::VECIN     ? PIPE_V
                                      : kWriter == PIPE_MTE2        ? PIPE_MTE1
                                      : kWriter == PIPE_MTE1        ? PIPE_M
                                                                    : PIPE_FIX;
    static constexpr auto kReady = static_cast<HardEvent>(kWriter * PIPE_ALL + kReader);
    static constexpr auto kFreed = static_cast<HardEvent>(kReader * PIPE_ALL + kWriter);
};

}  // namespace ttl::ascend

namespace AscendC {

template <TPosition src, TPosition dst, int32_t depth>
class TQueBind {
    static_assert(depth > 0, "depth 0 selects the in-place queue API, which is not modelled");

public:
    TQueBind() = default;
    // On the device a copy would keep its own count of what is enqueued.
    TQueBind(const TQueBind&) = delete;

    template <typename T>
    LocalTensor<T> AllocTensor(TTL_CALLER) {
        return LocalTensor<T>(alloc_tensor(queue_, site));
    }

    template <typename T>
    bool EnQue(const LocalTensor<T>& tensor, TTL_CALLER) {
        return EnQue<src, dst>(tensor, site);
    }

    template <TPosition from, TPosition to, typename T>
    bool EnQue(const LocalTensor<T>& tensor, TTL_CALLER) {
        enqueue(queue_, tensor, ttl::ascend::Route<from, to>::kReady, site);
        return true;
    }

    template <typename T>
    LocalTensor<T> DeQue(TTL_CALLER) {
        return DeQue<src, dst, T>(site);
    }

    template <TPosition from, TPosition to, typename T>
    LocalTensor<T> DeQue(TTL_CALLER) {
        return LocalTensor<T>(dequeue(queue_, ttl::ascend::Route<from, to>::kReady, site));
    }

    template <typename T>
    void FreeTensor(LocalTensor<T>& tensor, TTL_CALLER) {
        free_tensor(queue_, tensor, site);
    }

    void FreeAllEvent(TTL_CALLER) { free_all_events(queue_, site); }

private:
    friend class TPipe;
    ttl::ascend::Route<src, dst> route_;
    ttl::ascend::Queue* queue_ = nullptr;
};

template <TPosition position, int32_t depth>
class TQue
    : public TQueBind<ttl::ascend::queue_source(position), ttl::ascend::queue_target(position), depth> {};

template <TPosition position = TPosition::VECCALC>
class TBuf {
    static_assert(position != TPosition::GM,
                  "a TBuf lies in the unified buffer or another memory of the core");

public:
    template <typename T>
    LocalTensor<T> Get(TTL_CALLER) {
        return LocalTensor<T>(part_of(space_, 0, space_.bytes(), "Get", site));
    }

    template <typename T>
    LocalTensor<T> Get(uint32_t count, TTL_CALLER) {
        return LocalTensor<T>(part_of(space_, 0, count * uint64_t{sizeof(T)}, "Get", site));
    }

    template <typename T>
    LocalTensor<T> GetWithOffset(uint32_t count, uint32_t byteOffset, TTL_CALLER) {
        return LocalTensor<T>(
            part_of(space_, byteOffset, count * uint64_t{sizeof(T)}, "GetWithOffset", site));
    }

private:
    friend class TPipe;
    ttl::ascend::Local space_;
};

class TPipe {
public:
    TPipe(TTL_CALLER);
    TPipe(const TPipe&) = delete;
    ~TPipe();

    void Destroy();

    template <TPosition src, TPosition dst, int32_t depth>
    bool InitBuffer(TQueBind<src, dst, depth>& que, uint8_t num, uint32_t bytes, TTL_CALLER) {
        que.queue_ = init_queue(que.queue_, que.route_.kPosition, que.route_.kFreed, depth, num, bytes, site);
        return true;
    }

    template <TPosition position>
    bool InitBuffer(TBuf<position>& buf, uint32_t bytes, TTL_CALLER) {
        buf.space_ = init_scratch(buf.space_, position, bytes, site);
        return true;
    }

    TEventID FetchEventID(HardEvent event, TTL_CALLER) { return ttl::ascend::fetch_event_id(event, site); }

    template <HardEvent event>
    TEventID FetchEventID(TTL_CALLER) {
        return FetchEventID(event, site);
    }

    template <HardEvent event>
    TEventID AllocEventID(TTL_CALLER) {
        return ttl::ascend::alloc_event_id(event, site);
    }

    template <HardEvent event>
    void ReleaseEventID(TEventID id, TTL_CALLER) {
        ttl::ascend::release_event_id(event, id, site);
    }
};

}  // namespace AscendC

AscendC::TPipe* GetTPipePtr(TTL_CALLER);
