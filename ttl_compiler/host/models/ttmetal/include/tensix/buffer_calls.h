// The circular-buffer calls, which api/compute/cb_api.h and api/dataflow/dataflow_api.h both declare.
#pragma once

#include "tensix/calls.h"

inline void cb_reserve_back(uint32_t cb, uint32_t n, TTL_SITE) { ttl::tensix::reserve_back(cb, n, site); }
inline void cb_push_back(uint32_t cb, uint32_t n, TTL_SITE) { ttl::tensix::push_back(cb, n, site); }
inline void cb_wait_front(uint32_t cb, uint32_t n, TTL_SITE) { ttl::tensix::wait_front(cb, n, site); }
inline void cb_pop_front(uint32_t cb, uint32_t n, TTL_SITE) { ttl::tensix::pop_front(cb, n, site); }
