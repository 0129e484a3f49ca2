// A core's accesses to global memory: their checks and their price.
#pragma once

#include "call.h"

namespace ttl::ascend {

// The address of `rows` rows from the start of `view`, once they are known to lie in their tensor and to be
// safe to touch. Unless it is the scalar one, `pipe` is charged for copying them.
uint8_t* access_global(const Call&, pipe_t pipe, Global view, uint64_t length, uint64_t pitch, uint32_t rows,
                       uint32_t alignment);

}  // namespace ttl::ascend
