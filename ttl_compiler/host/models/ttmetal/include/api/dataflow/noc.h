#pragma once

#include "api/dataflow/dataflow_api.h"

// How a type is the end of a transfer: `args_type`, and `address(end, args, is_source, site)`.
template <typename T>
struct noc_traits_t;

enum class NocOptions : uint32_t { DEFAULT = 0, MCAST_INCL_SRC = 1 << 3, INLINE_L1 = 1 << 4 };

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

    template <NocOptions options = NocOptions::DEFAULT, typename From, typename To>
    void async_write_multicast(const From& from, const To&, uint32_t bytes, uint32_t count,
                               const Args<From>& from_args,
                               const typename noc_traits_t<To>::dst_args_mcast_type& to_args,
                               bool linked = false, TTL_SITE) const {
        ttl::tensix::write_to_cores(noc_traits_t<From>::address(from, from_args, true, site),
                                    noc_traits_t<To>::address(to_args, site), bytes,
                                    {true, options == NocOptions::MCAST_INCL_SRC, linked, count}, id_, site);
    }

    template <NocOptions = NocOptions::DEFAULT, typename To>
    void inline_dw_write(const To& to, uint32_t value, const Args<To>& to_args, uint8_t bytes = 0xF,
                         TTL_SITE) const {
        noc_inline_dw_write(noc_traits_t<To>::address(to, to_args, false, site), value, bytes, id_, site);
    }

    uint8_t get_noc_id() const { return id_; }
    void async_atomic_barrier(TTL_SITE) const { noc_async_atomic_barrier(id_, site); }
    void async_read_barrier(TTL_SITE) const { noc_async_read_barrier(id_, site); }
    void async_writes_flushed(TTL_SITE) const { noc_async_writes_flushed(id_, site); }
    void async_write_barrier(TTL_SITE) const { noc_async_write_barrier(id_, site); }

private:
    uint8_t id_;
};
