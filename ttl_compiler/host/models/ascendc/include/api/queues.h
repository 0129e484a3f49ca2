// TPipe, which hands out UB space and event ids, and the queues and scratch buffers that it fills.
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

// The events that order the two ends of a queue.
template <TPosition src, TPosition dst>
struct Route {
    static constexpr bool kIn = src == TPosition::GM && dst == TPosition::VECIN;
    static constexpr bool kOut = src == TPosition::VECOUT && dst == TPosition::GM;
    static constexpr bool kThrough = src == TPosition::VECIN && dst == TPosition::VECOUT;
    static_assert(kIn || kOut || kThrough,
                  "there is no vector-to-vector queue: use TQue<VECIN>, TQue<VECOUT>, TQueBind<VECIN, "
                  "VECOUT> or a TBuf");

    static constexpr HardEvent kReady = kIn    ? HardEvent::MTE2_V
                                        : kOut ? HardEvent::V_MTE3
                                               : HardEvent::MTE2_MTE3;
    static constexpr HardEvent kFreed = kIn    ? HardEvent::V_MTE2
                                        : kOut ? HardEvent::MTE3_V
                                               : HardEvent::MTE3_MTE2;
    static constexpr TPosition kPosition = kOut ? TPosition::VECOUT : TPosition::VECIN;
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
class TQue : public TQueBind<position == TPosition::VECIN ? TPosition::GM : position,
                             position == TPosition::VECOUT ? TPosition::GM : position, depth> {};

template <TPosition position = TPosition::VECCALC>
class TBuf {
    static_assert(position != TPosition::GM, "a TBuf lies in the unified buffer");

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
