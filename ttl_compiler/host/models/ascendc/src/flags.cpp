#include "flags.h"

#include "api/system.h"

namespace ttl::ascend {
namespace {

constexpr int kIdsWithoutPipe = 6;

Flag& flag_of(Core& core, HardEvent event, int id) { return core.flags[static_cast<int>(event)][id]; }

int free_id(const Call& call, HardEvent event) {
    for (int id = 0; id < kEventIds; ++id) {
        if (flag_of(call.core, event, id).owner == Flag::Owner::None) return id;
    }
    call.refuse("event-budget", "all ", kEventIds, " ids of the event ", event_name(event), " are taken");
}

void set(const Call& call, HardEvent event, int id, const Event& shown) {
    call.require_pipe(source(event));
    call.require_pipe(target(event));
    Flag& flag = flag_of(call.core, event, id);
    if (TTL_PREDICT_FALSE(flag.is_set)) {
        call.fail("flag-set-twice",
                  join("flag ", id, " of ", event_name(event), " is set again before its wait"), flag.site,
                  "first set here");
    }
    flag.is_set = true;
    flag.clock = call.core.order.signal(source(event));
    flag.signal = call.core.timeline.signal(source(event), shown);
    flag.site = call.site;
}

void wait(const Call& call, HardEvent event, int id, const Event& shown) {
    Flag& flag = flag_of(call.core, event, id);
    if (TTL_PREDICT_FALSE(!flag.is_set)) {
        call.refuse("flag-not-set", "flag ", id, " of ", event_name(event),
                    " is not set, so the device would hang");
    }
    flag.is_set = false;
    call.core.order.wait(target(event), flag.clock);
    call.core.timeline.hold(target(event), flag.signal, shown);
}

void require_own_id(const Call& call, HardEvent event, int id) {
    if (call.core.pipe == nullptr) {
        call.require(call.core.soc_initialised, "event-id", "with no TPipe, InitSocState must come first");
        call.require(0 <= id && id < kIdsWithoutPipe, "event-id", "with no TPipe, ids go from 0 to 5, not ",
                     id);
        return;
    }
    call.require(0 <= id && id < kEventIds, "event-id", "ids go from 0 to 7, not ", id);
    const Flag& flag = flag_of(call.core, event, id);
    call.require(flag.owner != Flag::Owner::Queue, "event-id", "id ", id, " is in use by a queue");
    call.require(flag.owner == Flag::Owner::User || flag.was_fetched, "event-id", "id ", id,
                 " did not come from FetchEventID or AllocEventID for this event");
}

bool is_copy_pipe(pipe_t pipe) { return pipe == PIPE_MTE2 || pipe == PIPE_MTE3 || pipe == PIPE_FIX; }

}  // namespace

int post(const Call& call, HardEvent event, const Event& shown) {
    const int id = free_id(call, event);
    set(call, event, id, shown);
    flag_of(call.core, event, id).owner = Flag::Owner::Queue;
    return id;
}

void collect(const Call& call, HardEvent event, int id, const Event& shown) {
    wait(call, event, id, shown);
    flag_of(call.core, event, id).owner = Flag::Owner::None;
}

void require_flags_clear(const Core& core) {
    for (const auto& event : core.flags) {
        for (const Flag& flag : event) {
            const bool queued = flag.owner == Flag::Owner::Queue;
            if (TTL_PREDICT_TRUE(!flag.is_set)) continue;
            Call(queued ? "EnQue" : "SetFlag", flag.site)
                .refuse("flag-left-set", "the kernel ends without the matching ",
                        queued ? "DeQue" : "WaitFlag");
        }
    }
}

int fetch_event_id(HardEvent event, Site site) {
    const Call call("FetchEventID", site);
    const int id = free_id(call, event);
    flag_of(call.core, event, id).was_fetched = true;
    return id;
}

int alloc_event_id(HardEvent event, Site site) {
    const Call call("AllocEventID", site);
    const int id = free_id(call, event);
    flag_of(call.core, event, id).owner = Flag::Owner::User;
    return id;
}

void release_event_id(HardEvent event, int id, Site site) {
    const Call call("ReleaseEventID", site);
    call.require(0 <= id && id < kEventIds && flag_of(call.core, event, id).owner == Flag::Owner::User,
                 "event-id", "id ", id, " did not come from AllocEventID for this event");
    flag_of(call.core, event, id).owner = Flag::Owner::None;
}

void set_flag(HardEvent event, int id, Site site) {
    const Call call("SetFlag", site);
    require_own_id(call, event, id);
    call.core.timeline.scalar(cost::kIssue);
    set(call, event, id, call.event(Act::kSetFlag));
}

void wait_flag(HardEvent event, int id, Site site) {
    const Call call("WaitFlag", site);
    require_own_id(call, event, id);
    call.core.counts.copy_waits += is_copy_pipe(source(event));
    call.core.timeline.scalar(cost::kIssue);
    wait(call, event, id, call.event(Act::kWaitFlag));
}

void drain(const Call& call, pipe_t pipe) {
    Core& core = call.core;
    const pipe_t waiter = pipe == PIPE_ALL ? PIPE_S : pipe;
    for (pipe_t drained : {PIPE_V, PIPE_MTE2, PIPE_MTE3, PIPE_MTE1, PIPE_M, PIPE_FIX}) {
        if ((pipe != drained && pipe != PIPE_ALL) || !core.timeline.has(drained)) continue;
        core.order.wait(waiter, core.order.signal(drained));
        Event event = call.event(waiter == drained ? Act::kTransfer : Act::kJoin);
        event.other = drained;
        core.timeline.join(waiter, core.timeline.done(drained), event);
    }
}

void pipe_barrier(pipe_t pipe, Site site) {
    Core& core = *this_core;
    core.timeline.scalar(cost::kIssue);
    if (pipe == PIPE_V) return;  // Vector calls are ordered already, and priced so.
    core.counts.copy_waits += pipe == PIPE_ALL || is_copy_pipe(pipe);
    drain(Call("PipeBarrier", site), pipe);
}

void signpost(const char* name, bool begins, Site site) {
    this_core->timeline.pass({begins ? Act::kSignpostBegin : Act::kSignpostEnd, name, site});
}

}  // namespace ttl::ascend
