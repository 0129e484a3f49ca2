// The runner's side of the pipe to host/process.py, which carries one JSON array a line.
#pragma once

#include <string>

#include "ttl/cold.h"

namespace ttl {

void open_report(int descriptor);
// As a JSON string.
TTL_COLD_CODE std::string quoted(const std::string& text);
void send(const std::string& lines);
// And, before them, what the kernels have printed.
void send_warnings();

// Reports a fatal signal on this thread as a crash of the running kernel, a full stack included.
// Not cold: every worker starts with it, and GCC would then take the worker's whole loop for cold.
void catch_crashes();

// The number of the core that this thread is running, or 0 outside `run_cores`.
TTL_COLD_CODE unsigned current_core();

// Starts no more cores, and returns when all cores before this thread's have finished without a fault.
TTL_COLD_CODE void wait_for_earlier_cores();

}  // namespace ttl
