// How a host model reports a broken rule. Kernels include this, so it needs no standard header.
#pragma once

#include "ttl/cold.h"

namespace ttl {

// A line of a kernel. As a last parameter, `Site site = Site::here()` captures the caller's.
struct Site {
    const char* file = nullptr;
    unsigned line = 0;

    static constexpr Site here(const char* file = __builtin_FILE(), unsigned line = __builtin_LINE()) {
        return {file, line};
    }
};

// Ends the run, naming the running kernel and core before the text. No stack is unwound. Where several
// cores fail, the one with the lowest number is reported.
[[noreturn]] TTL_COLD_CODE [[gnu::format(printf, 2, 3)]] void fault(Site site, const char* format, ...);

// Adds a located note to the fault that this thread raises next.
TTL_COLD_CODE [[gnu::format(printf, 2, 3)]] void note(Site site, const char* format, ...);

// Reported once for each site and format, however many cores reach it.
TTL_COLD_CODE [[gnu::format(printf, 2, 3)]] void warning(Site site, const char* format, ...);

}  // namespace ttl

// Faults unless `condition` holds. The message's arguments are evaluated only if it does not.
#define TTL_REQUIRE(condition, site, ...)                                     \
    do {                                                                      \
        if (TTL_PREDICT_FALSE(!(condition))) ::ttl::fault(site, __VA_ARGS__); \
    } while (false)
