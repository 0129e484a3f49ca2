// Runs the blocks of a launch. The arguments are those of targets/ascendc/runner.py.
#include <numeric>
#include <utility>

#include "api/system.h"
#include "call.h"
#include "group.h"
#include "ttl/runner.h"

namespace ttl::ascend {
namespace {

// The kernel's library exports these two. `Plan` gives the number of blocks, or -1.
using Plan = int64_t(uint64_t length);
using Entry = void(uint8_t* const* addresses, const float* const* scalars);

void report(const Chip& chip, const Counts& counts) {
    add_stat("cb_calls", counts.queue_calls);
    add_stat("noc_barriers", counts.copy_waits);
    add_stat("inits", counts.inits);
    add_stat("dst_sections", 0);
    add_stat("vector_calls", counts.vector_calls);
    add_stat("copies", counts.copies);
    add_stat("dram_bytes", counts.gm_bytes);
    if (!chip.has_cube()) return;
    add_stat("mmads", counts.mmads);
    add_stat("l2_miss_bytes", counts.memory_bytes);
}

// What is kept of a block.
struct Ended {
    uint64_t cycles = 0;
    uint64_t memory_bytes = 0;
};

Ended conclude(Group& group) {
    group.usage.conclude();
    Ended ended;
    for (const auto& core : group.cores) {
        ended.cycles = std::max(ended.cycles, core->timeline.end());
        ended.memory_bytes += core->counts.memory_bytes;
        report(core->chip, core->counts);
    }
    return ended;
}

// Blocks with a cube core share L2, so those that are on the chip together run in rounds.
void run_together(Chip& chip, const std::function<void()>& entry, std::vector<Ended>& ended) {
    std::vector<std::unique_ptr<Group>> groups(chip.blocks);
    std::vector<unsigned> present(std::min(chip.blocks, chip.groups()));
    std::iota(present.begin(), present.end(), 0);
    size_t done = 0;
    const auto plan = [&](std::vector<unsigned>& round) {
        std::vector<Miss*> misses;
        for (unsigned block : round) {
            if (groups[block]) {
                groups[block]->list_misses(misses);
            } else if (++done, (block += chip.groups()) >= chip.blocks) {
                continue;
            }
            present.push_back(block);
        }
        chip.l2.admit(misses);
        std::sort(present.begin(), present.end());
        round = std::exchange(present, {});
        show_progress("blocks done", done, chip.blocks);
    };
    if (chip.is_mixed()) use_lanes(kGroupLanes);
    run_in_rounds(present.size(), plan, [&](unsigned block) {
        std::unique_ptr<Group>& group = groups[block];
        if (!group) group = std::make_unique<Group>(chip, block, entry);
        if (!group->step()) return false;
        ended[block] = conclude(*std::exchange(group, nullptr));
        return true;
    });
}

void run(Launch& launch) {
    const char* library = launch.text();
    Chip chip{};
    chip.file = launch.text();
    for (uint32_t* field :
         {&chip.vector_cores, &chip.cube_cores, &chip.megahertz, &chip.ub_bytes, &chip.l2_bytes}) {
        *field = launch.number();
    }
    const auto type = static_cast<KernelMetaType>(launch.number());
    const int64_t length = launch.number();
    std::vector<uint8_t*> addresses;
    std::vector<const float*> scalars;
    for (const Region& region : launch.regions) {
        addresses.push_back(reinterpret_cast<uint8_t*>(kTensorSpacing * (addresses.size() + 1)));
        scalars.push_back(reinterpret_cast<const float*>(region.data));
        chip.tensors.push_back(
            {reinterpret_cast<uint8_t*>(region.data), region.size, launch.number() != 0, launch.number()});
    }
    chip.workspace = chip.tensors.size() - 1;

    const auto kernel = reinterpret_cast<Entry*>(find_symbol(library, "ttl_host_entry"));
    const std::function<void()> entry = [&] { kernel(addresses.data(), scalars.data()); };
    const int64_t blocks = reinterpret_cast<Plan*>(find_symbol(library, "ttl_host_plan"))(length);
    TTL_REQUIRE(blocks >= 0, Site({chip.file, 1}),
                "the host tiling function refuses the length %lld [launch]", static_cast<long long>(length));
    prepare(chip, type, blocks);

    std::vector<Ended> ended(blocks);
    if (chip.has_cube()) {
        run_together(chip, entry, ended);
    } else {
        run_cores(blocks, [&](unsigned block) {
            Group group(chip, block, entry);
            group.step();
            ended[block] = conclude(group);
        });
    }
    // With more blocks than the chip has room for, its cores take them in turn.
    std::vector<uint64_t> cycles(chip.groups());
    uint64_t memory_bytes = 0;
    for (int64_t block = 0; block < blocks; ++block) {
        cycles[block % chip.groups()] += ended[block].cycles;
        memory_bytes += ended[block].memory_bytes;
    }
    max_stat("model_cycles", *std::max_element(cycles.begin(), cycles.end()));
    // Each kind of core has been given all of the memory's rate, which the two cannot both have.
    if (chip.is_mixed())
        max_stat("model_cycles", memory_bytes * (chip.megahertz * 1e6) / cost::kChipBytesPerSecond);
    report(chip, {});  // A launch of no blocks has these keys too.
}

}  // namespace

bool is_cube_core() { return this_core->is_cube; }

void require_kernel_type(KernelMetaType type, Site site) {
    Call("KERNEL_TASK_TYPE_DEFAULT", site)
        .require(type == this_core->chip.type, "launch", "it differs from the kernel_type in program.json");
}

}  // namespace ttl::ascend

void ttl::run_model(Launch& launch) { ascend::run(launch); }

namespace AscendC {

using ttl::ascend::this_core;

int64_t GetBlockIdx() { return this_core->block; }
int64_t GetBlockNum() { return this_core->chip.blocks; }
int64_t GetSubBlockIdx() { return std::max(this_core->member - 1, 0); }
int64_t GetSubBlockNum() { return this_core->is_cube ? 1 : this_core->chip.vectors_per_group(); }
void InitSocState() { this_core->soc_initialised = true; }
void Trap(ttl::Site site) { ttl::ascend::Call("Trap", site).fail("trap", "the kernel stopped itself"); }

}  // namespace AscendC
