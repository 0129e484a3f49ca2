#pragma once

#include "tensix/calls.h"

namespace ttl::tensix {

// A signpost for the rest of a scope. As on a device with its profiler off, it costs no cycles.
class Zone {
public:
    explicit Zone(const char* name, TTL_SITE) : name_(name), site_(site) { signpost(name_, true, site_); }
    ~Zone() { signpost(name_, false, site_); }

private:
    const char* name_;
    Site site_;
};

}  // namespace ttl::tensix

#define TTL_PASTE(a, b) a##b
#define TTL_ZONE_VARIABLE(number) TTL_PASTE(ttl_zone_, number)
// The name must be a string literal.
#define DeviceZoneScopedN(name) const ::ttl::tensix::Zone TTL_ZONE_VARIABLE(__COUNTER__)("" name)
