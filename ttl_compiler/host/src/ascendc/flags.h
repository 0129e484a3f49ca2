// Flags between pipes, as both the queues and a kernel's own SetFlag and WaitFlag use them.
#pragma once

#include "call.h"

namespace ttl::ascend {

// Sets a flag of `event` under an id that was free, and returns the id.
int post(const Call&, HardEvent event);
// Waits for a flag that `post` set, and frees its id.
void collect(const Call&, HardEvent event, int id);
// Finishes what was issued to `pipe`, or to all pipes, before what follows there.
void drain(Core&, pipe_t pipe);
// A flag that is still set when a kernel ends would release a wait of the next one.
void require_flags_clear(const Core&);

}  // namespace ttl::ascend
