// Flags between pipes, as both the queues and a kernel's own SetFlag and WaitFlag use them.
#pragma once

#include "call.h"

namespace ttl::ascend {

// Sets a flag of `event` under an id that was free, and returns the id. A profile has it as `shown`.
int post(const Call&, HardEvent event, const Event& shown);
// Waits for a flag that `post` set, and frees its id.
void collect(const Call&, HardEvent event, int id, const Event& shown);
// Finishes what was issued to `pipe`, or to all pipes, before what follows there.
void drain(const Call&, pipe_t pipe);
// A flag that is still set when a kernel ends would release a wait of the next one.
void require_flags_clear(const Core&);

}  // namespace ttl::ascend
