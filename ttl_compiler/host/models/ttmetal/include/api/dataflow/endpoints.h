// Other cores as the ends of transfers.
#pragma once

#include "api/dataflow/noc.h"

struct UnicastEndpoint {
    uint64_t get_noc_unicast_addr(uint32_t x, uint32_t y, uint32_t address, uint8_t noc, TTL_SITE) const {
        return get_noc_addr(x, y, address, noc, site);
    }
};

struct MulticastEndpoint {};

template <>
struct noc_traits_t<UnicastEndpoint> {
    // tt-lang passes a size_t, which the device's compiler does not have to narrow.
    struct args_type {
        uint64_t noc_x = 0, noc_y = 0;
        uint32_t addr = 0;
    };
    static uint64_t address(const UnicastEndpoint&, args_type at, bool, ttl::Site site) {
        return get_noc_addr(at.noc_x, at.noc_y, at.addr, 0, site);
    }
};

template <>
struct noc_traits_t<MulticastEndpoint> {
    struct dst_args_mcast_type {
        uint64_t noc_x_start = 0, noc_y_start = 0, noc_x_end = 0, noc_y_end = 0;
        uint32_t addr = 0;
    };
    static uint64_t address(dst_args_mcast_type at, ttl::Site site) {
        return get_noc_multicast_addr(at.noc_x_start, at.noc_y_start, at.noc_x_end, at.noc_y_end, at.addr, 0,
                                      site);
    }
};
