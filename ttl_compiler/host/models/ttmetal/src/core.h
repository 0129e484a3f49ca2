// The state of one Tensix core.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "costs.h"
#include "ttl/fiber.h"
#include "tensix/calls.h"
#include "ttl/recorder.h"
#include "ttl/usage.h"

namespace ttl::tensix {

using swimlane::Act, swimlane::recorder;

constexpr uint32_t kMaxBuffers = 64;
constexpr uint32_t kTileElements = 1024;

// Each buffer has a range of L1 addresses to itself, so a stray address still says which buffer was meant.
constexpr uint32_t kBufferShift = 22, kBufferStart = 1 << 20;
// After those come the semaphores, and then the scratch words of tt-lang's pipes. runner.py has these too.
constexpr uint32_t kWordsStart = kMaxBuffers << kBufferShift, kSemaphoreBytes = 16;
// A tensor's base address is its index plus one, shifted by this.
constexpr uint32_t kTensorAddressShift = 20;

struct Tensor {
    std::byte* data;
    uint32_t pages, page_bytes;
    bool in_l1;
};

// In the order of `_MODELLED` in runner.py.
enum class Format { kUnset, kBf16, kF32, kBfp8, kBfp4, kInt32, kUInt32, kUInt16, kUInt8, kDirectF32 };

inline bool is_integer(Format format) { return Format::kInt32 <= format && format <= Format::kUInt8; }

struct BufferSpec {
    std::string label;
    uint32_t id, capacity, page_bytes;
    Format format;
    bool direct;  // Unpacked straight to a 32-bit DST.
};

struct KernelSpec {
    const char* file;
    void (*main)();
    bool is_compute;
    uint8_t noc;
    unsigned lane;  // Its first in a profile.
    std::vector<uint32_t> common_arguments;
};

struct Program {
    Chip chip;
    uint32_t grid_x, grid_y;
    bool wide_dst, full_sync;
    uint32_t fidelity_phases;  // From 1 for LoFi to 4 for HiFi4.
    std::vector<Tensor> tensors;
    size_t output_pages;               // Of the tensors that may be written.
    std::byte* written;                // A flag for each tensor.
    std::vector<uint32_t> semaphores;  // The first value of each.
    uint32_t scratch_bytes;
    std::vector<BufferSpec> buffers;
    std::vector<KernelSpec> kernels;
};

// How many unfinished transfers touch a page.
struct Traffic {
    uint32_t landing = 0, leaving = 0;
};

struct Kernel;
struct Engine;

// The producer's or the consumer's view of a buffer.
struct End {
    Kernel* owner = nullptr;
    uint32_t slot = 0;  // Where its pointer stands.
    uint32_t held = 0;  // Tiles from there on that a reserve or a wait has secured.
};

struct Buffer : BufferSpec {
    struct alignas(64) Line {
        std::byte bytes[64];
    };
    struct Release {
        Cycles time;
        swimlane::Handover handover;
    };

    std::unique_ptr<Line[]> memory;
    std::vector<Traffic> traffic;
    std::vector<Release> handed_over;            // The last push or pop of each page.
    std::vector<Cycles> reserved_at, landed_at;  // For each page, if other cores may write to it.
    End producer, consumer;
    uint32_t filled = 0;
    uint32_t pack_cursor = 0;

    std::byte* page(uint32_t slot) { return memory[0].bytes + size_t{slot} * page_bytes; }
    uint32_t address(uint32_t slot) const { return (id << kBufferShift) + kBufferStart + slot * page_bytes; }
    uint32_t available(bool to_producer) const { return to_producer ? capacity - filled : filled; }
    bool holds(const End& end, uint32_t slot) const {
        return (slot + capacity - end.slot) % capacity < end.held;
    }
    const char* name() const { return label.c_str(); }
};

// One end of a transfer, and the pages under it.
struct Range {
    std::byte* data;
    Traffic* traffic;
    uint32_t pages;
};

// Logical coordinates, both corners included.
struct Rectangle {
    uint32_t left, top, right, bottom;

    bool has(uint32_t x, uint32_t y) const { return left <= x && x <= right && top <= y && y <= bottom; }
    uint32_t size() const { return (right - left + 1) * (bottom - top + 1); }
    bool operator==(const Rectangle& r) const {
        return left == r.left && top == r.top && right == r.right && bottom == r.bottom;
    }
};

// What a transfer does at other cores.
struct Delivery {
    Rectangle to;
    Cast cast;
    Effect effect;
    uint32_t address, value;
    swimlane::Handover handover;
};

struct Transfer {
    enum Path : uint8_t { kWithinCore, kDram, kL1Tensor, kCores };

    Range from, to;
    uint32_t bytes;
    int buffer;  // The one at its near end.
    Site site;
    Path path = kWithinCore;
    bool is_served = false;  // Then `sent` and `done` are known.
    const Kernel* kernel = nullptr;
    Cycles ready = 0, sent = 0, done = 0;
    Delivery delivery{};
};

// A kernel's unfinished transfers on one NoC. The first `flushed` writes have left their source.
struct Noc {
    using Transfers = std::deque<Transfer>;

    Transfers reads, writes, atomics;
    size_t flushed = 0;
    // The blocks that it has written to other cores since its last flag to them, and the write that is
    // linked.
    struct Unannounced {
        Delivery delivery;
        Site site;
        bool has_arrived;
    };
    std::vector<Unannounced> unannounced;
    std::optional<Unannounced> link;
};

// The processors of a compute kernel. A data-movement kernel has one, which counts as the first.
enum Unit : unsigned { kUnpack, kMath, kPack, kUnits };

struct Kernel : KernelSpec {
    // One of the first three says what for. None is set while the kernel can run.
    struct Wait {
        const Buffer* buffer = nullptr;
        const Transfer* transfer = nullptr;
        const uint32_t* word = nullptr;
        Site site;
        bool for_room = false, polls = false;
        uint32_t tiles = 0;
    };

    Fiber fiber;
    bool finished = false;
    Wait wait;
    Noc nocs[2];
    // On compute, `clock` is that of UNPACK.
    Cycles clock = 0, math_clock = 0, pack_clock = 0;
    // The word that it last took a pointer to, where, and whether it has since looked at it in a loop.
    uint32_t* watched = nullptr;
    Site watched_at;
    bool has_polled = false;

    Unit unit_of(bool producer) const { return is_compute && producer ? kPack : kUnpack; }
    Cycles& clock_of(Unit unit) { return unit == kUnpack ? clock : unit == kMath ? math_clock : pack_clock; }

    // `unit` starts nothing before `time`, which `other` has reached.
    void join(Unit unit, Unit other, Cycles time, const char* call, Site site) {
        Cycles& own = clock_of(unit);
        if (recorder && time > own) {
            recorder->wait(lane + unit, {Act::kJoin, call, site, -1, {}, lane + other}, own, time);
        }
        own = std::max(own, time);
    }
};

// Something that carries one transfer at a time. Transfers do not all reach it in the order of their clocks,
// so each fills the earliest gaps that are still free.
class Link {
public:
    // When a transfer that is ready at `start` has had `length` cycles.
    Cycles occupy(Cycles start, Cycles length);

private:
    struct Span {
        Cycles start, end;
    };
    std::vector<Span> busy_;
};

// A core's transfers in one direction on one NoC, which take their turns at DRAM one by one.
struct Stream {
    std::deque<Transfer*> waiting;
    Cycles free = 0, last_arrival = 0;
    bool is_queued = false;
};

// A change that another core has made to a word. It takes effect when a kernel looks at the word.
struct Update {
    const uint32_t* word;
    Cycles time;
    bool adds;
    uint32_t value, sender;
    swimlane::Handover handover;
};

struct Counts {
    uint64_t cb_calls = 0, noc_barriers = 0, inits = 0, dst_sections = 0, dram_bytes = 0;
};

struct Core {
    Core(const Program& program, unsigned number);
    // Runs its kernels until none can go on, and says whether all have finished. With `answers_polls`, a
    // poll that would fail is told so.
    bool advance(bool answers_polls);
    bool can_run() const;
    [[noreturn]] TTL_COLD_CODE void report_deadlock(const std::vector<Core*>& grid) const;

    const Program& program;
    uint32_t number, x, y;
    std::string label;
    std::array<Buffer, kMaxBuffers> buffers{};  // By id. An undeclared one has no capacity.
    std::deque<Kernel> kernels;
    Kernel* kernel = nullptr;  // The one that is running.
    Engine* engine = nullptr;
    std::vector<std::vector<Traffic>> tensor_traffic;  // Far pages may share an entry.
    std::vector<uint32_t> words;
    std::vector<Update> updates;
    Stream streams[2][2];  // By NoC: reads, then writes.
    Link inbound[2];
    Cycles local_link_free = 0;
    Counts counts;
    Usage usage;
};

// grid.cpp
void run_grid(const Program& program);

extern thread_local Core* this_core;

inline Buffer& buffer(uint32_t id, Site site) {
    TTL_REQUIRE(id < kMaxBuffers && this_core->buffers[id].capacity, site,
                "buffer %u is not declared in program.json", id);
    return this_core->buffers[id];
}

// Lets the core's other kernels run until the wait can end.
void block(Kernel::Wait wait);

// The page of tile `index` of the compute kernel's waited or reserved window.
std::byte* window_page(Buffer& buffer, bool reserved, uint32_t index, Site site);

// noc.cpp. Bytes of L1, which must lie in tiles that the kernel holds.
Range local_range(uint64_t address, uint32_t bytes, Site site);
Noc& noc_of(uint8_t id, Site site);
// Checks it against those in flight, and queues it.
void start_transfer(Transfer transfer, bool is_read, uint8_t noc, Noc::Transfers& unfinished);

// remote.cpp. Null unless the address is that of a semaphore or a scratch word.
uint32_t* word_at(Core& core, uint32_t address);
// The L1 address, if a NoC address is one of this core alone.
std::optional<uint32_t> own_address(uint64_t address);
// Does what a transfer of `from` does at one of its destinations.
void deliver(const Transfer& transfer, const Core& from, Core& to, Cycles arrival);

// A kernel's last checks, and the compute engine's first state.
void finish_transfers(Kernel& kernel);
void finish_engine();
void start_engine();

}  // namespace ttl::tensix
