#pragma once

#include "api/tensor/tensor_accessor.h"
#include "tensix/buffer_calls.h"
#include "tensix/kernel.h"
#include "tools/profiler/kernel_profiler.hpp"

#ifdef COMPILE_FOR_TRISC
#error "api/dataflow/dataflow_api.h is for data-movement kernels, and this is a compute kernel"
#endif

#define TTL_NOC uint8_t noc = ttl::tensix::own_noc()
#define noc_index (::ttl::tensix::own_noc())

inline uint32_t get_read_ptr(uint32_t cb, TTL_SITE) { return ttl::tensix::read_pointer(cb, site); }
inline uint32_t get_write_ptr(uint32_t cb, TTL_SITE) { return ttl::tensix::write_pointer(cb, site); }
inline uint32_t get_tile_size(uint32_t cb, TTL_SITE) { return ttl::tensix::tile_bytes(cb, site); }

inline bool cb_pages_available_at_front(int32_t cb, int32_t n, TTL_SITE) {
    return ttl::tensix::can_wait(cb, n, site);
}

inline bool cb_pages_reservable_at_back(int32_t cb, int32_t n, TTL_SITE) {
    return ttl::tensix::can_reserve(cb, n, site);
}

// The NoC address of this core's own L1.
inline uint64_t get_noc_addr(uint32_t l1_address) { return l1_address; }

inline void noc_async_read(uint64_t from, uint32_t to, uint32_t bytes, TTL_NOC, TTL_SITE) {
    ttl::tensix::start_read(from, to, bytes, noc, site);
}

inline void noc_async_write(uint32_t from, uint64_t to, uint32_t bytes, TTL_NOC, TTL_SITE) {
    ttl::tensix::start_write(from, to, bytes, noc, site);
}

inline void noc_async_read_page(uint32_t page, const TensorAccessor& tensor, uint32_t to, TTL_SITE) {
    noc_async_read(tensor.get_noc_addr(page), to, tensor.get_aligned_page_size(), ttl::tensix::own_noc(),
                   site);
}

inline void noc_async_write_page(uint32_t page, const TensorAccessor& tensor, uint32_t from, TTL_SITE) {
    const uint32_t bytes = tensor.get_aligned_page_size();
    noc_async_write(from, tensor.get_noc_addr(page), bytes, ttl::tensix::own_noc(), site);
}

// The deprecated names of the two calls above.
inline void noc_async_read_tile(uint32_t page, const TensorAccessor& tensor, uint32_t to, TTL_SITE) {
    noc_async_read_page(page, tensor, to, site);
}

inline void noc_async_write_tile(uint32_t page, const TensorAccessor& tensor, uint32_t from, TTL_SITE) {
    noc_async_write_page(page, tensor, from, site);
}

inline void noc_async_read_barrier(TTL_NOC, TTL_SITE) { ttl::tensix::read_barrier(noc, site); }
inline void noc_async_writes_flushed(TTL_NOC, TTL_SITE) { ttl::tensix::flush_writes(noc, site); }
inline void noc_async_write_barrier(TTL_NOC, TTL_SITE) { ttl::tensix::write_barrier(noc, site); }
inline void noc_async_atomic_barrier(TTL_NOC, TTL_SITE) { ttl::tensix::atomic_barrier(noc, site); }

inline void noc_async_full_barrier(TTL_NOC, TTL_SITE) {
    noc_async_read_barrier(noc, site);
    noc_async_write_barrier(noc, site);
    noc_async_atomic_barrier(noc, site);
}

#include "tensix/remote_calls.h"
