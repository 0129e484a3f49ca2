#include "group.h"

#include "flags.h"
#include "ttl/runner.h"

namespace ttl::ascend {
namespace {

constexpr int64_t kMaxBlocks = 65535;

void enter(Core& core) {
    this_core = &core;
    running = {core.chip.file, core.name.c_str()};
}

// A launch of few blocks leaves each core more of the chip's rate, up to the core's own limit.
double share(const Chip& chip, double bytes_per_second, int64_t cores, double limit) {
    return std::min(limit, bytes_per_second / (chip.megahertz * 1e6) / std::max<int64_t>(cores, 1));
}

void require_nothing_left(const Core& core) {
    for (int id = 0; id < kCrossCoreIds; ++id) {
        for (const Channel& channel : core.channels[id]) {
            if (channel.sent.empty()) continue;
            Call("CrossCoreSetFlag", channel.sent.front().site)
                .refuse("flag-left-set", "the kernel ends without this core's CrossCoreWaitFlag(", id, ")");
        }
    }
    for (const Unit& unit : core.cube.units) {
        Call("Mmad", unit.site)
            .require(!unit.is_full, "unit-flag",
                     "the kernel ends before a Fixpipe with unitFlag 3 has read all of the result");
    }
}

}  // namespace

void prepare(Chip& chip, KernelMetaType type, int64_t blocks) {
    chip.type = type;
    const int64_t most = chip.is_mixed() ? chip.cube_cores : kMaxBlocks;
    TTL_REQUIRE(blocks <= most, Site({chip.file, 1}), "a %slaunch has at most %lld blocks, not %lld [launch]",
                chip.is_mixed() ? "mixed " : "", static_cast<long long>(most),
                static_cast<long long>(blocks));
    chip.blocks = blocks;
    const int64_t groups = std::min<int64_t>(blocks, chip.groups()),
                  vectors = groups * chip.vectors_per_group();
    chip.vector_rates = {share(chip, cost::kChipBytesPerSecond, vectors, cost::kCoreBytesPerCycle),
                         share(chip, cost::kL2BytesPerSecond, vectors, cost::kCoreBytesPerCycle)};
    chip.cube_rates = {share(chip, cost::kChipBytesPerSecond, groups, cost::kCubeBytesPerCycle),
                       share(chip, cost::kL2BytesPerSecond, groups, cost::kCubeL2BytesPerCycle)};
    chip.l2.reset(chip.l2_bytes);
    if (!chip.has_cube()) return;
    for (const Tensor& tensor : chip.tensors) chip.l2.add_tensor(tensor.bytes);
}

Group::Group(Chip& chip, uint32_t block, std::function<void()> entry) : entry_(std::move(entry)) {
    const int vectors = chip.vectors_per_group();
    if (chip.has_cube()) cores.push_back(std::make_unique<Core>(chip, *this, 0, block));
    for (int i = 0; i < vectors; ++i) {
        cores.push_back(std::make_unique<Core>(chip, *this, cores.size(), block * vectors + i));
    }
    if (!chip.has_cube()) return;
    for (const auto& core : cores) core->fiber.emplace().reset(run_this_core);
}

void Group::run_this_core() {
    Core& core = *this_core;
    core.timeline.begin();
    core.group.entry_();
    require_flags_clear(core);
    const Call end("the end", {core.chip.file});
    drain(end, PIPE_ALL);
    core.timeline.pass(end.event(Act::kEnd));
    core.has_ended = true;
    while (core.fiber) core.suspend();
}

bool Group::step() {
    for (const auto& core : cores) core->miss = nullptr;
    for (unsigned resumed = 1; resumed != 0;) {
        resumed = 0;
        for (const auto& core : cores) {
            if (core->has_ended || core->miss) continue;
            if (core->awaited_id != kNoId && !can_take_flag(*core, core->awaited_id)) continue;
            enter(*core);
            core->fiber ? core->fiber->resume() : run_this_core();
            ++resumed;
        }
        if (recorder && resumed != 0) recorder->dispatched(resumed, cores.size() - resumed);
    }
    for (const auto& core : cores) {
        if (core->miss) return false;
    }
    for (const auto& core : cores) {
        if (TTL_PREDICT_FALSE(!core->has_ended)) refuse_deadlock();
    }
    for (const auto& core : cores) {
        enter(*core);
        if (core->fiber) require_nothing_left(*core);
    }
    running = {};
    return true;
}

void Group::list_misses(std::vector<Miss*>& misses) {
    for (const auto& core : cores) {
        if (core->miss) misses.push_back(core->miss);
    }
}

void Group::refuse_deadlock() const {
    Core* first = nullptr;
    std::string ended;
    for (const auto& core : cores) {
        if (core->has_ended) {
            ended += join("; ", core->name, " has ended");
        } else if (first != nullptr) {
            note(core->awaited_at, "%s waits for flag %d here", core->name.c_str(), core->awaited_id);
        } else {
            first = core.get();
        }
    }
    enter(*first);
    const char* setters = !first->is_cube    ? ""
                          : cores.size() > 2 ? " by both vector cores"
                                             : " by the vector core";
    Call("CrossCoreWaitFlag", first->awaited_at)
        .fail("deadlock", join("flag ", first->awaited_id, " is never set", setters, ended));
}

}  // namespace ttl::ascend
