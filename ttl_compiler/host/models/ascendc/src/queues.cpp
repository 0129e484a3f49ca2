// TPipe and the queue calls. None of them ever waits for the kernel's own code: a core runs one
// instruction stream, so a full or empty queue stays so.
#include "api/system.h"
#include "flags.h"

namespace ttl::ascend {
namespace {

constexpr size_t kMaxBuffers = 64;
constexpr uint32_t kReservedL1Bytes = 256;
// On a cube core, a TPipe keeps the first ids of M_MTE1 for the vendor's Matmul API.
constexpr int kReservedIds = 3;

using State = Buffer::State;

Buffer& add_buffer(const Call& call, TPosition position, uint32_t bytes, Queue* queue) {
    Core& core = call.core;
    call.require(bytes > 0, "buffer-size", "a buffer cannot have 0 bytes");
    call.require(core.buffers.size() < kMaxBuffers || core.buffers.end()[-kMaxBuffers].state == State::Gone,
                 "buffer-count", "a kernel may have ", kMaxBuffers, " buffers in all");
    const Hardware place = memory_at(position);
    const Memory& space = memory(place);
    call.require(!core.addressed[static_cast<int>(place)], "one-pipe",
                 "tensors with addresses of their own use the ", space.name);
    uint32_t& used = core.used[static_cast<int>(place)];
    const uint64_t end = used + round_up(bytes, space.alignment);
    const uint32_t usable = place == Hardware::UB
                                ? core.chip.ub_bytes
                                : space.bytes - (place == Hardware::L1 ? kReservedL1Bytes : 0);
    call.require(end <= usable, "ub-overflow", "the buffers so far take ", end, " bytes, but the usable ",
                 space.name, " has ", usable);
    const State state = queue != nullptr ? State::Free : State::Held;
    core.buffers.push_back({space.begin + used, static_cast<uint32_t>(space.begin + end), position, place,
                            queue, state, call.site});
    Buffer& buffer = core.buffers.back();
    used = end;
    core.hazards.forget(buffer.begin, buffer.end);
    return buffer;
}

Local fresh_view(Core& core, Buffer& buffer) {
    poison(core.local + buffer.begin, buffer.end - buffer.begin);
    return {&buffer, buffer.begin, buffer.end};
}

void begin_init(const Call& call, const Buffer* earlier) {
    call.require(call.core.pipe != nullptr, "one-pipe", "no TPipe is alive");
    call.require(earlier == nullptr || earlier->state == State::Gone, "init-twice",
                 "it has its buffers already");
    ++call.core.counts.inits;
    call.core.timeline.scalar(cost::kQueueCall);
}

Queue& begin_queue_call(const Call& call, Queue* queue) {
    call.require(queue != nullptr && queue->buffers[0]->state != State::Gone, "unbound",
                 "the queue has had no InitBuffer from the living TPipe");
    call.require_cube(queue->buffers[0]->memory != Hardware::UB);
    ++call.core.counts.queue_calls;
    call.core.timeline.scalar(cost::kQueueCall);
    return *queue;
}

Buffer& held_buffer(const Call& call, const Queue& queue, Local tensor) {
    call.require(tensor.buffer != nullptr && tensor.buffer->queue == &queue, "wrong-queue",
                 "the tensor did not come from this queue");
    Buffer& buffer = *tensor.buffer;
    if (TTL_PREDICT_FALSE(buffer.state != State::Held)) {
        const bool freed = buffer.state == State::Free;
        call.fail("not-held", freed ? "the tensor has been freed" : "the tensor is in the queue",
                  buffer.changed, freed ? "freed here" : "enqueued here");
    }
    return buffer;
}

void change(const Call& call, Buffer& buffer, State state, int event_id) {
    buffer.state = state;
    buffer.changed = call.site;
    buffer.event_id = event_id;
}

// Each free buffer holds an id of its queue's `freed` event until it is allocated again.
void claim_event_ids(const Call& call, Queue& queue) {
    queue.in_use = true;
    size_t buffers = 0;
    for (const Queue& other : call.core.queues) {
        if (other.in_use && other.freed == queue.freed) buffers += other.buffers.size();
    }
    const size_t ids = kEventIds - (queue.freed == HardEvent::M_MTE1 ? kReservedIds : 0);
    if (TTL_PREDICT_FALSE(buffers > ids)) {
        call.fail("position-budget",
                  join("the queues of this position have ", buffers, " buffers together, but the event ",
                       event_name(queue.freed), " has ids for ", ids),
                  queue.declared, "this queue's buffers");
    }
}

void return_event_ids(const Call& call, Queue& queue) {
    for (Buffer* buffer : queue.buffers) {
        if (buffer->state != State::Free || buffer->event_id == kNoId) continue;
        collect(call, queue.freed, buffer->event_id, call.event(Act::kWaitFlag, queue));
        buffer->event_id = kNoId;
    }
    queue.in_use = false;
}

void reserve_event_ids(Core& core, Flag::Owner owner) {
    for (int id = 0; id < kReservedIds; ++id)
        core.flags[static_cast<int>(HardEvent::M_MTE1)][id].owner = owner;
}

}  // namespace

Local bind_local(TPosition position, uint32_t address, uint64_t bytes, Site site) {
    const Call call("LocalTensor", site);
    call.require(position != TPosition::GM, "position", "a LocalTensor cannot lie in GM");
    const Hardware place = memory_at(position);
    const Memory& space = memory(place);
    call.require(call.core.used[static_cast<int>(place)] == 0, "one-pipe", "a TPipe has buffers in the ",
                 space.name);
    call.require(address + bytes <= space.bytes, "ub-overflow", "it ends at byte ", address + bytes,
                 ", but the ", space.name, " has ", space.bytes);
    std::optional<Buffer>& all = call.core.addressed[static_cast<int>(place)];
    if (!all) {
        // It stands for every position in that memory, so it takes one that copies may use.
        all = {space.begin, space.begin + space.bytes, TPosition::VECIN, place, nullptr, State::Held, site};
        call.core.hazards.forget(all->begin, all->end);
        fresh_view(call.core, *all);
    }
    return {&*all, space.begin + address, static_cast<uint32_t>(space.begin + address + bytes)};
}

Queue* init_queue(const Queue* earlier, TPosition position, HardEvent freed, int depth, int buffers,
                  uint32_t bytes, Site site) {
    const Call call("InitBuffer", site);
    begin_init(call, earlier != nullptr ? earlier->buffers[0] : nullptr);
    call.require(buffers > 0, "buffer-size", "a queue cannot have 0 buffers");
    const int number = call.core.queues.size();
    Queue& queue = call.core.queues.emplace_back(Queue{freed, static_cast<size_t>(depth), site, number});
    for (int i = 0; i < buffers; ++i) queue.buffers.push_back(&add_buffer(call, position, bytes, &queue));
    return &queue;
}

Local init_scratch(Local earlier, TPosition position, uint32_t bytes, Site site) {
    const Call call("InitBuffer", site);
    begin_init(call, earlier.buffer);
    return fresh_view(call.core, add_buffer(call, position, bytes, nullptr));
}

Local part_of(Local space, uint64_t offset, uint64_t bytes, const char* name, Site site) {
    const Call call(name, site);
    call.require(space.buffer != nullptr, "unbound", "the TBuf has had no InitBuffer");
    const Local part = space.at(offset);
    call.locate({"the result", part, bytes});
    return {part.buffer, part.begin, static_cast<uint32_t>(part.begin + bytes)};
}

Local alloc_tensor(Queue* handle, Site site) {
    const Call call("AllocTensor", site);
    Queue& queue = begin_queue_call(call, handle);
    if (!queue.in_use) claim_event_ids(call, queue);
    for (size_t tried = 0; tried < queue.buffers.size(); ++tried) {
        Buffer& buffer = *queue.buffers[queue.cursor++ % queue.buffers.size()];
        if (buffer.state != State::Free) continue;
        const Event shown = call.event(Act::kReserve, queue);
        if (buffer.event_id != kNoId) {
            collect(call, queue.freed, buffer.event_id, shown);
        } else {
            call.core.timeline.hold(target(queue.freed), {0}, shown);
        }
        change(call, buffer, State::Held, kNoId);
        return fresh_view(call.core, buffer);
    }
    call.fail(
        "no-free-buffer",
        join("none of the queue's buffers (", queue.buffers.size(), ") is free, so the device would hang"),
        queue.declared, "the queue's buffers");
}

void enqueue(Queue* handle, Local tensor, HardEvent ready, Site site) {
    const Call call("EnQue", site);
    Queue& queue = begin_queue_call(call, handle);
    Buffer& buffer = held_buffer(call, queue, tensor);
    call.require(queue.enqueued.size() < queue.depth, "queue-full", "the queue is full: its depth is ",
                 queue.depth);
    queue.enqueued.push_back(&buffer);
    buffer.ready = ready;
    change(call, buffer, State::Enqueued, post(call, ready, call.event(Act::kPush, queue)));
}

Local dequeue(Queue* handle, HardEvent ready, Site site) {
    const Call call("DeQue", site);
    Queue& queue = begin_queue_call(call, handle);
    call.require(!queue.enqueued.empty(), "queue-empty", "the queue is empty");
    Buffer& buffer = *queue.enqueued.front();
    if (TTL_PREDICT_FALSE(buffer.ready != ready)) {
        call.fail("queue-positions", "its positions differ from those of the EnQue", buffer.changed,
                  "enqueued here");
    }
    queue.enqueued.pop_front();
    collect(call, ready, buffer.event_id, call.event(Act::kWait, queue));
    change(call, buffer, State::Held, kNoId);
    return {&buffer, buffer.begin, buffer.end};
}

void free_tensor(Queue* handle, Local tensor, Site site) {
    const Call call("FreeTensor", site);
    Queue& queue = begin_queue_call(call, handle);
    Buffer& buffer = held_buffer(call, queue, tensor);
    change(call, buffer, State::Free, post(call, queue.freed, call.event(Act::kPop, queue)));
}

void free_all_events(Queue* handle, Site site) {
    const Call call("FreeAllEvent", site);
    Queue& queue = begin_queue_call(call, handle);
    call.require(queue.enqueued.empty(), "not-held", "a tensor is still in the queue");
    return_event_ids(call, queue);
}

}  // namespace ttl::ascend

namespace AscendC {

using namespace ttl::ascend;

TPipe::TPipe(ttl::Site site) {
    const Call call("TPipe", site);
    call.require(call.core.pipe == nullptr, "one-pipe", "another TPipe is alive");
    call.core.pipe = this;
    reserve_event_ids(call.core, Flag::Owner::Queue);
}

TPipe::~TPipe() { Destroy(); }

void TPipe::Destroy() {
    const Call call("~TPipe", {});
    if (call.core.pipe != this) return;
    for (Queue& queue : call.core.queues) return_event_ids(call, queue);
    for (Buffer& buffer : call.core.buffers) buffer.state = State::Gone;
    drain(call, PIPE_ALL);
    reserve_event_ids(call.core, Flag::Owner::None);
    call.core.used = {};
    call.core.pipe = nullptr;
}

}  // namespace AscendC

AscendC::TPipe* GetTPipePtr(ttl::Site site) {
    const ttl::ascend::Call call("GetTPipePtr", site);
    call.require(call.core.pipe != nullptr, "one-pipe", "no TPipe is alive");
    return call.core.pipe;
}
