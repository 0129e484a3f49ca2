// The state of one vector or cube core while it runs one block of a launch.
#pragma once

#include <deque>
#include <list>
#include <string>
#include <vector>

#include "api/queues.h"
#include "l2.h"
#include "ttl/fiber.h"

namespace ttl::ascend {

inline constexpr int kEventIds = 8;
inline constexpr int kCrossCoreIds = 11;
inline constexpr int kNoId = -1;

// Kernels get made-up addresses this far apart, so that no stray pointer can land in another tensor.
inline constexpr int64_t kTensorSpacing = int64_t{1} << 48;

struct Tensor {
    uint8_t* data;
    uint64_t bytes;
    bool writable;
    int64_t row_length = 0;  // In elements, if it has rows.
};

// In bytes a cycle, for one core.
struct Rates {
    double memory;
    double l2;
};

// What all blocks of a launch share.
struct Chip {
    const char* file;
    uint32_t vector_cores, cube_cores, megahertz, ub_bytes, l2_bytes;
    std::vector<Tensor> tensors = {};
    int workspace = -1;  // Among the tensors.

    KernelMetaType type = KERNEL_TYPE_AIV_ONLY;
    uint32_t blocks = 0;
    Rates vector_rates = {}, cube_rates = {};
    L2 l2 = {};

    bool has_cube() const { return type != KERNEL_TYPE_AIV_ONLY; }
    bool is_mixed() const { return type >= KERNEL_TYPE_MIX_AIC_1_1; }
    int vectors_per_group() const {
        return type == KERNEL_TYPE_MIX_AIC_1_2 ? 2 : type != KERNEL_TYPE_AIC_ONLY;
    }
    // How many blocks run at a time.
    uint32_t groups() const { return has_cube() ? cube_cores : vector_cores; }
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
    Hardware memory;
    Queue* queue;  // Null for a TBuf.
    State state;
    Site changed;  // The call that gave it this state.
    HardEvent ready{};
    int event_id = kNoId;  // Of `ready` while it is enqueued, and of the queue's `freed` while it is free.
    Hazards::Summary newest = {};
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
    uint64_t copies = 0, gm_bytes = 0, memory_bytes = 0;
    uint64_t mmads = 0;
};

// One core's sets of one cross-core flag of another.
struct Channel {
    struct Set {
        Order::Clock clock;
        Signal signal;
        Site site;
    };

    std::list<Set> sent;
    std::list<uint32_t> taken;  // The scalar pipe's epochs at its waits, until the setter knows of them.
};

// The unit flag of 512 bytes of L0C, and the call that flipped it last.
struct Unit {
    bool is_full;
    uint64_t begin, end;
    Site site;
};

// What a cube core's calls have left in L0A, L0B and L0C, beside the values.
struct Cube {
    uint16_t
        runs[256];  // Of a fractal of L0A or L0B, how many were loaded in a row with it; 0 for the first.
    uint16_t heights[128];  // Of a fractal of L0C, the rows of its matrix if that has more than 16 columns.
    Unit units[256];
};

class Group;

struct Core {
    Core(const Chip& shared, Group& own, int place, uint32_t index)
        : chip(shared),
          group(own),
          member(place),
          is_cube(shared.has_cube() && place == 0),
          block(index),
          name((is_cube     ? "cube core "
                : place > 0 ? "vector core "
                            : "core ") +
               std::to_string(index)),
          timeline(is_cube, place == 0 ? 0 : kCubeLanes + (place - 1) * kVectorLanes),
          order(place),
          gm_hazards(shared.tensors.size(), {place, is_cube ? PIPE_FIX : PIPE_MTE3}) {}

    // Lets the other cores run.
    void suspend() {
        timeline.suspend();
        fiber->suspend();
    }

    const Chip& chip;
    Group& group;
    const int member;
    const bool is_cube;
    const uint32_t block;
    const std::string name;
    Counts counts;
    Timeline timeline;
    Order order;
    std::array<std::array<Flag, kEventIds>, kPipes * kPipes> flags;  // By HardEvent.
    Channel channels[kCrossCoreIds][kMembers];                       // By id and setter.
    bool soc_initialised = false;

    // Only a core that may have to wait for others has a stack of its own. The rest says why it has stopped.
    std::optional<Fiber> fiber;
    bool has_ended = false;
    Miss* miss = nullptr;
    int awaited_id = kNoId;
    Site awaited_at;

    AscendC::TPipe* pipe = nullptr;
    std::array<uint32_t, kMemories> used = {};
    std::deque<Buffer> buffers;
    std::deque<Queue> queues;
    std::optional<Buffer>
        addressed[kMemories];  // All of a memory, once a tensor has an address of its own there.

    std::vector<GmHazards> gm_hazards;
    Cube cube = {};
    Hazards hazards;
    alignas(64) uint8_t local[kLocalBytes];
};

inline thread_local Core* this_core = nullptr;

constexpr pipe_t source(HardEvent event) { return static_cast<pipe_t>(static_cast<int>(event) / kPipes); }
constexpr pipe_t target(HardEvent event) { return static_cast<pipe_t>(static_cast<int>(event) % kPipes); }
TTL_COLD_CODE [[gnu::noinline]] inline std::string event_name(pipe_t from, pipe_t to) {
    return std::string(kPipeNames[from]) + "_" + kPipeNames[to];
}
inline std::string event_name(HardEvent event) { return event_name(source(event), target(event)); }

}  // namespace ttl::ascend
