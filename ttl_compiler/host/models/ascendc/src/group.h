// The cores that run one block: a vector core, a cube core, or a cube core with its one or two vector cores.
#pragma once

#include <functional>
#include <memory>

#include "core.h"
#include "ttl/usage.h"

namespace ttl::ascend {

inline constexpr unsigned kGroupLanes = kCubeLanes + 2 * kVectorLanes;

// Works out the chip's rates, and empties its L2, for a launch of that many blocks.
void prepare(Chip&, KernelMetaType, int64_t blocks);

class Group {
public:
    Group(Chip&, uint32_t block, std::function<void()> entry);

    // Runs the cores in turn, each as far as it can go. True at the end, false if some have missed in L2.
    bool step();
    // Adds those misses, which must be admitted before the next step.
    void list_misses(std::vector<Miss*>&);

    std::vector<std::unique_ptr<Core>> cores;  // A cube core comes first.
    Usage usage;

private:
    static void run_this_core();
    [[noreturn]] TTL_COLD_CODE void refuse_deadlock() const;

    const std::function<void()> entry_;
};

// Whether a CrossCoreWaitFlag of this id would pass.
bool can_take_flag(const Core&, int id);

}  // namespace ttl::ascend
