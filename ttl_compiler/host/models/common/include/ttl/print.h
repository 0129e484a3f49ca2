// What a kernel prints. It reaches the user core by core, when the run ends or faults.
#pragma once

#include <stdint.h>

#include "ttl/cold.h"

namespace ttl {

TTL_COLD_CODE void print_text(const char* text, uint64_t size = UINT64_MAX);
TTL_COLD_CODE void print_integer(int64_t value);
// With `is_fixed` as C's %f does, and else as %g.
TTL_COLD_CODE void print_float(float value, bool is_fixed);

}  // namespace ttl
