#pragma once

#ifdef COMPILE_FOR_TRISC
#include "api/compute/cb_api.h"
#else
#include "api/dataflow/noc.h"
#endif

class CircularBuffer {
public:
    explicit CircularBuffer(uint32_t id) : id_(id) {}

    uint32_t get_cb_id() const { return id_; }
    void reserve_back(uint32_t tiles, TTL_SITE) const { cb_reserve_back(id_, tiles, site); }
    void push_back(uint32_t tiles, TTL_SITE) const { cb_push_back(id_, tiles, site); }
    void wait_front(uint32_t tiles, TTL_SITE) const { cb_wait_front(id_, tiles, site); }
    void pop_front(uint32_t tiles, TTL_SITE) const { cb_pop_front(id_, tiles, site); }
    uint32_t get_read_ptr(TTL_SITE) const { return ttl::tensix::read_pointer(id_, site); }
    uint32_t get_write_ptr(TTL_SITE) const { return ttl::tensix::write_pointer(id_, site); }

private:
    uint32_t id_;
};

#ifndef COMPILE_FOR_TRISC
template <>
struct noc_traits_t<CircularBuffer> {
    struct args_type {
        uint32_t offset_bytes = 0;
    };
    static uint32_t address(const CircularBuffer& cb, args_type at, bool is_source, ttl::Site site) {
        return (is_source ? cb.get_read_ptr(site) : cb.get_write_ptr(site)) + at.offset_bytes;
    }
};
#endif
