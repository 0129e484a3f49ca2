// Runs the blocks of a launch. The arguments are those of host/ascendc.py.
#include <memory>

#include "api/system.h"
#include "flags.h"
#include "ttl/runner.h"

namespace ttl::ascend {
namespace {

constexpr int64_t kMaxBlocks = 65535;

// The kernel's library exports these two. `Plan` gives the number of blocks, or -1.
using Plan = int64_t(uint64_t length);
using Entry = void(uint8_t* const* addresses, const float* const* scalars);

void report(const Counts& counts) {
    add_stat("cb_calls", counts.queue_calls);
    add_stat("noc_barriers", counts.copy_waits);
    add_stat("inits", counts.inits);
    add_stat("dst_sections", 0);
    add_stat("vector_calls", counts.vector_calls);
    add_stat("copies", counts.copies);
    add_stat("dram_bytes", counts.gm_bytes);
}

void run(Launch& launch) {
    const char* library = launch.text();
    const char* file = launch.text();
    const int64_t cores = launch.number(), megahertz = launch.number();
    Chip chip{};
    chip.ub_bytes = launch.number();
    const int64_t length = launch.number();
    std::vector<uint8_t*> addresses;
    std::vector<const float*> scalars;
    for (const Region& region : launch.regions) {
        addresses.push_back(reinterpret_cast<uint8_t*>(kTensorSpacing * (addresses.size() + 1)));
        scalars.push_back(reinterpret_cast<const float*>(region.data));
        chip.tensors.push_back({reinterpret_cast<uint8_t*>(region.data), region.size, launch.number() != 0});
    }

    const auto entry = reinterpret_cast<Entry*>(find_symbol(library, "ttl_host_entry"));
    const int64_t blocks = reinterpret_cast<Plan*>(find_symbol(library, "ttl_host_plan"))(length);
    TTL_REQUIRE(blocks >= 0, Site({file, 1}), "the host tiling function refuses the length %lld [launch]",
                static_cast<long long>(length));
    TTL_REQUIRE(blocks <= kMaxBlocks, Site({file, 1}), "a launch has at most 65535 blocks, not %lld [launch]",
                static_cast<long long>(blocks));
    chip.blocks = blocks;
    const double chip_bytes_per_cycle = cost::kChipBytesPerSecond / (megahertz * 1e6);
    chip.gm_bytes_per_cycle =
        std::min(cost::kCoreBytesPerCycle, chip_bytes_per_cycle / std::clamp<int64_t>(blocks, 1, cores));

    std::vector<uint64_t> cycles(blocks);
    run_cores(blocks, [&](unsigned block) {
        const std::string name = "core " + std::to_string(block);
        running = {file, name.c_str()};
        const auto core = std::make_unique<Core>(chip, block);
        this_core = core.get();
        if (recorder) recorder->begin(0, kPipes);
        entry(addresses.data(), scalars.data());
        require_flags_clear(*core);
        const Call end("the end", {file});
        drain(end, PIPE_ALL);
        core->timeline.pass(end.event(Act::kEnd));
        if (recorder) recorder->dispatched(1, 0);
        cycles[block] = core->timeline.end();
        report(core->counts);
    });
    // With more blocks than cores, a core takes every `cores`th block in turn.
    for (int64_t block = cores; block < blocks; ++block) cycles[block % cores] += cycles[block];
    max_stat("model_cycles", blocks == 0 ? 0 : *std::max_element(cycles.begin(), cycles.end()));
    report({});  // A launch of no blocks has these keys too.
}

}  // namespace
}  // namespace ttl::ascend

void ttl::run_model(Launch& launch) { ascend::run(launch); }

namespace AscendC {

using ttl::ascend::this_core;

int64_t GetBlockIdx() { return this_core->block; }
int64_t GetBlockNum() { return this_core->chip.blocks; }
void InitSocState() { this_core->soc_initialised = true; }
void Trap(ttl::Site site) { ttl::ascend::Call("Trap", site).fail("trap", "the kernel stopped itself"); }

}  // namespace AscendC
