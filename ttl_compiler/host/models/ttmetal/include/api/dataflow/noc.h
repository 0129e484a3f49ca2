#pragma once

#include "api/dataflow/dataflow_api.h"

// How a type is the end of a transfer: `args_type`, and `address(end, args, is_source, site)`.
template <typename T>
struct noc_traits_t;

class Noc {
    template <typename T>
    using Args = typename noc_traits_t<T>::args_type;

public:
    Noc() : id_(ttl::tensix::own_noc()) {}
    explicit Noc(uint8_t id) : id_(id) {}

    template <typename From, typename To>
    void async_read(const From& from, const To& to, uint32_t bytes, const Args<From>& from_args,
                    const Args<To>& to_args, TTL_SITE) const {
        const auto local = noc_traits_t<To>::address(to, to_args, false, site);
        static_assert(sizeof local == 4, "a read must land in L1");
        noc_async_read(noc_traits_t<From>::address(from, from_args, true, site), local, bytes, id_, site);
    }

    template <typename From, typename To>
    void async_write(const From& from, const To& to, uint32_t bytes, const Args<From>& from_args,
                     const Args<To>& to_args, TTL_SITE) const {
        const auto local = noc_traits_t<From>::address(from, from_args, true, site);
        static_assert(sizeof local == 4, "a write must start from L1");
        noc_async_write(local, noc_traits_t<To>::address(to, to_args, false, site), bytes, id_, site);
    }

    void async_read_barrier(TTL_SITE) const { noc_async_read_barrier(id_, site); }
    void async_writes_flushed(TTL_SITE) const { noc_async_writes_flushed(id_, site); }
    void async_write_barrier(TTL_SITE) const { noc_async_write_barrier(id_, site); }

private:
    uint8_t id_;
};
