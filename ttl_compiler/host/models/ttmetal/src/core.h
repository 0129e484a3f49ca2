// The state of one Tensix core. A worker thread keeps one, and resets it for each core that it runs.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <deque>
#include <string>
#include <vector>

#include "costs.h"
#include "fiber.h"
#include "tensix/calls.h"
#include "ttl/recorder.h"

namespace ttl::tensix {

using swimlane::Act, swimlane::recorder;

constexpr uint32_t kMaxBuffers = 64;
constexpr uint32_t kTileElements = 1024;

// Each buffer has a range of L1 addresses to itself, so a stray address still says which buffer was meant.
constexpr uint32_t kBufferShift = 24, kBufferStart = 1 << 22;
// A tensor's base address is its index plus one, shifted by this.
constexpr uint32_t kTensorAddressShift = 20;

struct Tensor {
    std::byte* data;
    uint32_t pages, page_bytes;
};

struct BufferSpec {
    std::string label;
    uint32_t id, capacity, page_bytes;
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
    std::byte* written;  // A flag for each tensor.
    std::vector<BufferSpec> buffers;
    std::vector<KernelSpec> kernels;
};

// How many unfinished transfers touch a page.
struct Traffic {
    uint32_t landing = 0, leaving = 0;
};

struct Kernel;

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

    std::vector<Line> memory;
    std::vector<Traffic> traffic;
    std::vector<Release> handed_over;  // The last push or pop of each page.
    End producer, consumer;
    uint32_t filled = 0;
    uint32_t pack_cursor = 0;

    std::byte* page(uint32_t slot) { return memory.data()->bytes + size_t{slot} * page_bytes; }
    uint32_t address(uint32_t slot) const { return (id << kBufferShift) + kBufferStart + slot * page_bytes; }
    uint32_t available(bool to_producer) const { return to_producer ? capacity - filled : filled; }
    const char* name() const { return label.c_str(); }
};

// One end of a transfer, and the pages under it.
struct Range {
    std::byte* data;
    Traffic* traffic;
    uint32_t pages;
};

struct Transfer {
    Range from, to;
    uint32_t bytes;
    int buffer;  // The one at its near end.
    Cycles sent, done;
    Cycles delay;  // How much of both is owed to the other kernel's use of the link.
    Site site;
};

// A kernel's unfinished transfers on one NoC. The first `flushed` writes have left their source.
struct Noc {
    std::vector<Transfer> reads, writes;
    size_t flushed = 0;
};

// The processors of a compute kernel. A data-movement kernel has one, which counts as the first.
enum Unit : unsigned { kUnpack, kMath, kPack, kUnits };

struct Kernel : KernelSpec {
    struct Wait {
        const Buffer* buffer = nullptr;  // Null while the kernel can run.
        bool for_room;
        uint32_t tiles;
        Site site;
        bool polls = false;
    };

    Fiber fiber;
    bool finished;
    Wait wait;
    Noc nocs[2];
    // On compute, `clock` is that of UNPACK.
    Cycles clock, math_clock, pack_clock;
    Cycles link_free_alone;  // When its transfers would have been sent, had it the link to itself.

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

// A core's share of the DRAM bandwidth. Kernels do not reach it in the order of their clocks, so a
// transfer fills the earliest gaps that are still free.
class Link {
public:
    void reset() { busy_.clear(); }
    // When a transfer that is ready at `start` has had `length` cycles.
    Cycles occupy(Cycles start, Cycles length);

private:
    struct Span {
        Cycles start, end;
    };
    std::vector<Span> busy_;
};

struct Counts {
    uint64_t cb_calls = 0, noc_barriers = 0, inits = 0, dst_sections = 0;
};

struct Core {
    explicit Core(const Program& program);
    void run(unsigned number);

    const Program& program;
    uint32_t x, y;
    std::array<Buffer, kMaxBuffers> buffers{};  // By id. An undeclared one has no capacity.
    std::deque<Kernel> kernels;
    Kernel* kernel;  // The one that is running.
    std::vector<std::vector<Traffic>> tensor_traffic;
    Link link;
    double dram_rate;
    Cycles local_link_free;
    Counts counts;
};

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

// A kernel's last checks, and the compute engine's first state.
void finish_transfers(Kernel& kernel);
void finish_engine();
void reset_engine();

}  // namespace ttl::tensix
