// The scheduler of one core. It resumes each kernel in turn until that blocks, so a run is the same every
// time.
#include "core.h"

#include <algorithm>
#include <cstring>

#include "ttl/runner.h"

namespace ttl::tensix {
namespace {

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

bool can_go_on(const Core& core, const Kernel& kernel) {
    const auto& [buffer, transfer, word, site, for_room, polls, tiles] = kernel.wait;
    if (kernel.finished || (transfer && !transfer->is_served)) return false;
    if (buffer) return buffer->available(for_room) >= tiles;
    const auto changes = [word = word](const Update& update) { return update.word == word; };
    return !word || std::any_of(core.updates.begin(), core.updates.end(), changes);
}

TTL_COLD_CODE std::string awaited(const Core& core, const Kernel::Wait& wait) {
    if (wait.buffer) return wait.buffer->label;
    return "semaphore " + std::to_string((wait.word - core.words.data()) * 4 / kSemaphoreBytes);
}

void report(Core& core) {
    Cycles end = 0;
    for (const Kernel& each : core.kernels)
        end = std::max({end, each.clock, each.math_clock, each.pack_clock});
    max_stat("model_cycles", end);
    add_stat("cb_calls", core.counts.cb_calls);
    add_stat("noc_barriers", core.counts.noc_barriers);
    add_stat("inits", core.counts.inits);
    add_stat("dst_sections", core.counts.dst_sections);
    add_stat("dram_bytes", core.counts.dram_bytes);
    core.usage.conclude();
}

}  // namespace

thread_local Core* this_core;

Core::Core(const Program& program, unsigned number)
    : program(program),
      number(number),
      x(number % program.grid_x),
      y(number / program.grid_x),
      label("core (" + std::to_string(x) + ", " + std::to_string(y) + ")"),
      words((program.semaphores.size() * kSemaphoreBytes + program.scratch_bytes) / 4) {
    for (size_t id = 0; id < program.semaphores.size(); ++id) {
        words[id * kSemaphoreBytes / 4] = program.semaphores[id];
    }
    for (const BufferSpec& spec : program.buffers) {
        Buffer& buffer = buffers[spec.id];
        static_cast<BufferSpec&>(buffer) = spec;
        const size_t bytes = size_t{spec.capacity} * spec.page_bytes;
        buffer.memory.reset(new Buffer::Line[bytes / sizeof(Buffer::Line)]);
        // All ones is no number in any float format, so a tile that was never written shows in the result.
        std::memset(buffer.page(0), 0xFF, bytes);
        buffer.traffic.resize(spec.capacity);
        buffer.handed_over.resize(spec.capacity);
        buffer.landed_at = buffer.reserved_at = std::vector<Cycles>(words.empty() ? 0 : spec.capacity);
    }
    for (const KernelSpec& spec : program.kernels) {
        static_cast<KernelSpec&>(kernels.emplace_back()) = spec;
        kernels.back().fiber.reset(start_kernel);
    }
    for (const Tensor& tensor : program.tensors) tensor_traffic.emplace_back(std::min(tensor.pages, 2039u));
    this_core = this;
    start_engine();
}

bool Core::can_run() const {
    return std::any_of(kernels.begin(), kernels.end(), [&](auto& each) { return can_go_on(*this, each); });
}

bool Core::advance(bool answers_polls) {
    this_core = this;
    running.core = label.c_str();
    for (;; answers_polls = false) {
        unsigned resumed = 0, blocked = 0;
        for (Kernel& each : kernels) {
            if (!can_go_on(*this, each) && !(answers_polls && each.wait.polls)) {
                blocked += !each.finished;
                continue;
            }
            kernel = &each;
            running.kernel = each.file;
            each.wait = {};
            each.fiber.resume();
            ++resumed;
        }
        if (resumed && recorder) recorder->dispatched(resumed, blocked);
        if (!resumed && !blocked) report(*this);
        if (!resumed) return !blocked;
    }
}

void Core::report_deadlock(const std::vector<Core*>& grid) const {
    const auto is_stuck = [](const Kernel& each) { return !each.finished; };
    for (const Core* core : words.empty() ? std::vector{grid[number]} : grid) {
        if (std::none_of(core->kernels.begin(), core->kernels.end(), is_stuck)) continue;
        for (const Kernel& each : core->kernels) {
            const auto& [buffer, transfer, word, site, for_room, polls, tiles] = each.wait;
            const std::string name = each.file + (core == this ? "" : " on " + core->label);
            if (each.finished) {
                if (core == this) note({each.file}, "%s has finished", each.file);
            } else if (word) {
                note(site, "%s waits for %s to change from %u", name.c_str(),
                     awaited(*core, each.wait).c_str(), *word);
            } else {
                note(site, "%s %s %s(%u) on %s, which has %s%u of its %u tiles", name.c_str(),
                     polls ? "polls for" : "is in", for_room ? "cb_reserve_back" : "cb_wait_front", tiles,
                     buffer->name(), for_room ? "room for " : "", buffer->available(for_room),
                     buffer->capacity);
            }
        }
    }
    const Kernel& first = *std::find_if(kernels.begin(), kernels.end(), is_stuck);
    running = {first.file, label.c_str()};
    fault(first.wait.site, "deadlock: it waits on %s, and no kernel of %s core can go on",
          awaited(*this, first.wait).c_str(), words.empty() ? "this" : "any");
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
