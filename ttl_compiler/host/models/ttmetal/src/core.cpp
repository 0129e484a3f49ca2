// The scheduler of one core. It resumes each kernel in turn until that blocks on a buffer, so a run is
// the same every time, and a deadlock shows as passes in which none can go on.
#include "core.h"

#include <algorithm>
#include <cstring>

#include "ttl/runner.h"

namespace ttl::tensix {
namespace {

// Passes in a row that may do nothing but answer polls with false.
constexpr unsigned kMostIdlePasses = 1000;

void record_on_each_unit(const swimlane::Event& event) {
    const Kernel& kernel = *this_core->kernel;
    if (!kernel.is_compute) return recorder->pass(kernel.lane, event, {kernel.clock});
    recorder->pass(kernel.lane, event, {kernel.clock, kernel.math_clock, kernel.pack_clock});
}

[[noreturn]] void start_kernel() {
    Kernel& kernel = *this_core->kernel;
    if (recorder) recorder->begin(kernel.lane, kernel.is_compute ? kUnits : 1);
    kernel.main();
    kernel.is_compute ? finish_engine() : finish_transfers(kernel);
    if (recorder) record_on_each_unit({Act::kEnd, "the end", {kernel.file}});
    kernel.finished = true;
    for (;;) kernel.fiber.suspend();
}

bool can_run(const Kernel& kernel) {
    const Kernel::Wait& wait = kernel.wait;
    return !kernel.finished && (!wait.buffer || wait.buffer->available(wait.for_room) >= wait.tiles);
}

[[noreturn, gnu::noinline]] TTL_COLD_CODE void report_deadlock(const Core& core) {
    const Kernel* first = nullptr;
    for (const Kernel& kernel : core.kernels) {
        const auto& [buffer, for_room, tiles, site, polls] = kernel.wait;
        if (kernel.finished) {
            note({kernel.file}, "%s has finished", kernel.file);
            continue;
        }
        first = first ? first : &kernel;
        note(site, "%s %s %s(%u) on %s, which has %s%u of its %u tiles", kernel.file,
             polls ? "polls for" : "is in", for_room ? "cb_reserve_back" : "cb_wait_front", tiles,
             buffer->name(), for_room ? "room for " : "", buffer->available(for_room), buffer->capacity);
    }
    running.kernel = first->file;
    fault(first->wait.site, "deadlock: it waits on %s, and no kernel of this core can go on",
          first->wait.buffer->name());
}

void reset(Buffer& buffer) {
    // All ones is NaN in both formats, so a tile that was never written shows in the result.
    std::memset(buffer.page(0), 0xFF, size_t{buffer.capacity} * buffer.page_bytes);
    buffer.handed_over.assign(buffer.capacity, {});
    buffer.producer = buffer.consumer = {};
    buffer.filled = buffer.pack_cursor = 0;
}

void reset(Kernel& kernel) {
    kernel.fiber.reset(start_kernel);
    kernel.finished = false;
    kernel.wait = {};
    kernel.clock = kernel.math_clock = kernel.pack_clock = kernel.link_free_alone = 0;
}

// A poll that would fail blocks too, and is told so only after a pass in which no kernel could run.
void schedule(Core& core) {
    bool stuck = false;
    for (size_t left = core.kernels.size(), idle_passes = 0; left > 0;) {
        unsigned resumed = 0, blocked = 0;
        for (Kernel& kernel : core.kernels) {
            if (can_run(kernel)) {
                idle_passes = 0;
            } else if (!stuck || !kernel.wait.polls) {
                blocked += !kernel.finished;
                continue;
            }
            core.kernel = &kernel;
            running.kernel = kernel.file;
            kernel.wait = {};
            kernel.fiber.resume();
            left -= kernel.finished;
            ++resumed;
        }
        stuck = resumed == 0;
        if (TTL_PREDICT_FALSE(stuck && ++idle_passes > kMostIdlePasses)) report_deadlock(core);
        if (recorder && !stuck) recorder->dispatched(resumed, blocked);
    }
}

}  // namespace

thread_local Core* this_core;

Core::Core(const Program& program) : program(program) {
    for (const BufferSpec& spec : program.buffers) {
        Buffer& buffer = buffers[spec.id];
        static_cast<BufferSpec&>(buffer) = spec;
        buffer.memory.resize(size_t{spec.capacity} * spec.page_bytes / sizeof(Buffer::Line));
        buffer.traffic.resize(spec.capacity);
    }
    for (const KernelSpec& spec : program.kernels) static_cast<KernelSpec&>(kernels.emplace_back()) = spec;
    for (const Tensor& tensor : program.tensors) tensor_traffic.emplace_back(tensor.pages);
    dram_rate = std::min(program.chip.noc_rate, program.chip.dram_rate / (program.grid_x * program.grid_y));
}

void Core::run(unsigned number) {
    this_core = this;
    x = number % program.grid_x;
    y = number / program.grid_x;
    const std::string label = "core (" + std::to_string(x) + ", " + std::to_string(y) + ")";
    running.core = label.c_str();
    for (const BufferSpec& spec : program.buffers) reset(buffers[spec.id]);
    for (Kernel& each : kernels) reset(each);
    reset_engine();
    link.reset();
    local_link_free = 0;
    counts = {};

    schedule(*this);

    running = {};
    Cycles end = 0;
    for (const Kernel& each : kernels) end = std::max({end, each.clock, each.math_clock, each.pack_clock});
    max_stat("model_cycles", end);
    add_stat("cb_calls", counts.cb_calls);
    add_stat("noc_barriers", counts.noc_barriers);
    add_stat("inits", counts.inits);
    add_stat("dst_sections", counts.dst_sections);
}

void block(Kernel::Wait wait) {
    Kernel& kernel = *this_core->kernel;
    kernel.wait = wait;
    if (recorder) recorder->suspend(kernel.lane);
    kernel.fiber.suspend();
}

void signpost(const char* name, bool begins, Site site) {
    if (recorder) record_on_each_unit({begins ? Act::kSignpostBegin : Act::kSignpostEnd, name, site});
}

}  // namespace ttl::tensix
