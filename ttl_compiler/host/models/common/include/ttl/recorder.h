// What a host model tells the profiler.
//
// A lane is a thread or pipe of a core. Its time is cut into tasks, each ended by an event, and a gap before
// the next task is a stall in that event. Times are the model's cycles. With the wall clock they are ignored,
// and all lanes of a kernel are one, as they are on this computer.
#pragma once

#include <cstdint>
#include <initializer_list>

#include "ttl/fault.h"

namespace ttl::swimlane {

// In the order of `Act` in host/recording.py.
enum class Act : uint8_t {
    kEnd,
    kReserve,
    kPush,
    kWait,
    kPop,
    kSetFlag,
    kWaitFlag,
    kTransfer,  // Waits for its own transfers, while the link carries those of the lane `other`.
    kJoin,      // Waits for the lane `other` to reach the same time.
    kSignpostBegin,
    kSignpostEnd,
    kSend,    // Starts to write a block to other cores.
    kSignal,  // Starts to change a semaphore of theirs, with no block before it.
    kAwait,   // Takes in such a change, or the one that announces a block, from the core `other`.
};

// A call of a kernel. The texts must last as long as the process.
struct Event {
    Act act;
    const char* name;  // The call's, or the signpost's.
    Site site = {};
    int buffer = -1;
    Site declared = {};  // Of a buffer that program.json does not list.
    unsigned other = 0;
};

// Names one release of a core, so that the wait which it ends can be tied to it. 0 is none.
using Handover = uint32_t;

class Recorder {
public:
    // A kernel starts, on `count` lanes from `first`.
    virtual void begin(unsigned first, unsigned count) = 0;
    // The kernel lets the others of its core run.
    virtual void suspend(unsigned first) = 0;
    // The lane's task ends at `end`, and its next starts at `resume`.
    virtual void wait(unsigned lane, const Event&, uint64_t end, uint64_t resume, Handover awaited = 0) = 0;
    virtual Handover release(unsigned lane, const Event&, uint64_t now) = 0;
    // An event that each lane of a kernel passes at a time of its own: a signpost, or the end.
    virtual void pass(unsigned first, const Event&, std::initializer_list<uint64_t> clocks) = 0;
    // The scheduler has been round its kernels once, and has run `hits` of them.
    virtual void dispatched(unsigned hits, unsigned misses) = 0;

protected:
    ~Recorder() = default;
};

// Null unless the run is profiled.
inline thread_local Recorder* recorder = nullptr;

}  // namespace ttl::swimlane
