// The state of one vector core while it runs one block of a launch.
#pragma once

#include <deque>
#include <string>
#include <vector>

#include "api/queues.h"
#include "hazards.h"

namespace ttl::ascend {

inline constexpr int kEventIds = 8;
inline constexpr int kNoId = -1;

// Kernels get made-up addresses this far apart, so that no stray pointer can land in another tensor.
inline constexpr int64_t kTensorSpacing = int64_t{1} << 48;

struct Tensor {
    uint8_t* data;
    uint64_t bytes;
    bool writable;
};

// What all blocks of a launch share.
struct Chip {
    std::vector<Tensor> tensors;
    uint32_t blocks;
    uint32_t ub_bytes;
    double gm_bytes_per_cycle;
};

struct Buffer {
    enum class State { Held, Enqueued, Free, Gone };
    struct Access {
        uint64_t done;
        pipe_t pipe;
    };

    uint32_t begin;
    uint32_t end;
    TPosition position;
    Queue* queue;  // Null for a TBuf.
    State state;
    Site changed;  // The call that gave it this state.
    HardEvent ready{};
    int event_id = kNoId;  // Of `ready` while it is enqueued, and of the queue's `freed` while it is free.
    UbHazards::Summary newest = {};
    Access written = {}, used = {};  // The ones that finish last.
};

struct Queue {
    HardEvent freed;
    size_t depth;
    Site declared;
    int number;
    std::vector<Buffer*> buffers = {};
    std::deque<Buffer*> enqueued = {};
    size_t cursor = 0;
    bool in_use = false;  // From the first AllocTensor until FreeAllEvent.
};

struct Flag {
    enum class Owner { None, User, Queue };

    Owner owner = Owner::None;
    bool was_fetched = false;
    bool is_set = false;
    Order::Clock clock;
    Signal signal;
    Site site;
};

struct Counts {
    uint64_t queue_calls = 0;
    uint64_t copy_waits = 0;
    uint64_t inits = 0;
    uint64_t vector_calls = 0;
    uint64_t copies = 0, gm_bytes = 0;
};

struct Core {
    Core(const Chip& shared, uint32_t index)
        : chip(shared),
          block(index),
          timeline(shared.gm_bytes_per_cycle),
          gm_hazards(shared.tensors.size()) {}

    const Chip& chip;
    const uint32_t block;
    Counts counts;
    Timeline timeline;
    Order order;
    std::array<std::array<Flag, kEventIds>, kPipes * kPipes> flags;  // By HardEvent.
    bool soc_initialised = false;

    AscendC::TPipe* pipe = nullptr;
    uint32_t ub_used = 0;
    std::deque<Buffer> buffers;
    std::deque<Queue> queues;

    std::vector<GmHazards> gm_hazards;
    UbHazards ub_hazards;
    alignas(64) uint8_t ub[kUbBytes];
};

inline thread_local Core* this_core = nullptr;

constexpr pipe_t source(HardEvent event) { return static_cast<pipe_t>(static_cast<int>(event) / kPipes); }
constexpr pipe_t target(HardEvent event) { return static_cast<pipe_t>(static_cast<int>(event) % kPipes); }
TTL_COLD_CODE [[gnu::noinline]] inline std::string event_name(pipe_t from, pipe_t to) {
    return std::string(kPipeNames[from]) + "_" + kPipeNames[to];
}
inline std::string event_name(HardEvent event) { return event_name(source(event), target(event)); }

}  // namespace ttl::ascend
