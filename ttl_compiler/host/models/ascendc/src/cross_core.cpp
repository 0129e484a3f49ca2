// Flags between a cube core and its vector cores.
#include "api/system.h"
#include "call.h"
#include "group.h"

namespace ttl::ascend {
namespace {

constexpr size_t kMaxCount = 15;

void begin_flag_call(const Call& call, int id) {
    call.require(call.core.chip.is_mixed(), "core-kind", "cross-core flags work in a mixed kernel only");
    call.require(id < kCrossCoreIds, "event-id", "ids go from 0 to ", kCrossCoreIds - 1, ", not ", id);
    call.core.timeline.scalar(cost::kIssue);
}

// The members whose sets raise a counter together: the cube core, or else all vector cores.
std::pair<size_t, size_t> setters(const Core& core, int id) {
    if (!core.channels[id][0].sent.empty()) return {0, 1};
    return {1, core.group.cores.size()};
}

}  // namespace

bool can_take_flag(const Core& core, int id) {
    for (auto [member, end] = setters(core, id); member < end; ++member) {
        if (core.channels[id][member].sent.empty()) return false;
    }
    return true;
}

void set_cross_core_flag(int mode, pipe_t pipe, int id, Site site) {
    const Call call("CrossCoreSetFlag", site);
    Core& core = call.core;
    begin_flag_call(call, id);
    call.require_pipe(pipe);
    call.require(mode == 2 || !core.is_cube, "core-kind", "mode 1 is for vector cores");
    Channel::Set set{core.order.signal(pipe), core.timeline.signal(pipe, call.event(Act::kSetFlag)), site};
    set.signal.time += cost::kCrossCoreLatency;
    for (const auto& receiver : core.group.cores) {
        if (receiver->is_cube != (mode == 2 && !core.is_cube)) continue;
        Channel& channel = receiver->channels[id][core.member];
        // A wait that nothing orders before this set may come after it on the device.
        const uint32_t known = core.order.known(pipe, PIPE_S, receiver->member);
        while (!channel.taken.empty() && channel.taken.front() <= known) channel.taken.pop_front();
        if (TTL_PREDICT_FALSE(channel.sent.size() + channel.taken.size() >= kMaxCount)) {
            call.refuse("flag-overflow", "the counter of flag ", id, " on ", receiver->name, " may pass ",
                        kMaxCount, "; wait for a flag that comes back before setting more");
        }
        channel.sent.push_back(set);
    }
}

void wait_cross_core_flag(int id, Site site) {
    const Call call("CrossCoreWaitFlag", site);
    Core& core = call.core;
    begin_flag_call(call, id);
    core.awaited_id = id, core.awaited_at = site;
    if (!can_take_flag(core, id)) core.suspend();
    core.awaited_id = kNoId;
    const uint32_t epoch = core.order.epoch(PIPE_S);
    core.order.wait(PIPE_S, core.order.signal(PIPE_S));
    Signal last{0};
    for (auto [member, end] = setters(core, id); member < end; ++member) {
        Channel& channel = core.channels[id][member];
        const Channel::Set& set = channel.sent.front();
        core.order.wait(PIPE_S, set.clock);
        if (set.signal.time > last.time) last = set.signal;
        channel.sent.pop_front();
        channel.taken.push_back(epoch);
    }
    core.timeline.hold(PIPE_S, last, call.event(Act::kWaitFlag));
}

}  // namespace ttl::ascend
