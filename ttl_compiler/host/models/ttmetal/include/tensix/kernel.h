// The calls that both kinds of kernel have.
#pragma once

#include "api/compile_time_args.h"
#include "api/debug/assert.h"
#include "tensix/calls.h"

inline uint8_t get_absolute_logical_x() { return ttl::tensix::core_x(); }
inline uint8_t get_absolute_logical_y() { return ttl::tensix::core_y(); }

template <typename T>
T get_arg_val(int index, TTL_SITE) {
    return __builtin_bit_cast(T, ttl::tensix::runtime_argument(index, false, site));
}

template <typename T>
T get_common_arg_val(int index, TTL_SITE) {
    return __builtin_bit_cast(T, ttl::tensix::runtime_argument(index, true, site));
}
