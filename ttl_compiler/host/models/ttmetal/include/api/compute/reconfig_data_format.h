#pragma once

#include "api/compute/common_globals.h"

namespace ckernel {

// The form with an old buffer does nothing if that has the new one's format, whatever is configured.
#define TTL_FORMAT_SWITCH(name, port)                                                              \
    template <bool to_from_int8 = false>                                                           \
    void name(uint32_t cb, TTL_SITE) {                                                             \
        using ttl::tensix::Port;                                                                   \
        switch_format(Port::port, cb, site);                                                       \
        constexpr bool a = Port::port == Port::kSrcA, b = Port::port == Port::kSrcB;               \
        static_assert(a || b || !to_from_int8, "the model does not switch the size of tiles");     \
        if (to_from_int8) ttl::tensix::switch_integers(a, b, site);                                \
    }                                                                                              \
    template <bool to_from_int8 = false>                                                           \
    void name(uint32_t old_cb, uint32_t cb, TTL_SITE) {                                            \
        if (!same_format(ttl::tensix::Port::port, old_cb, cb, site)) name<to_from_int8>(cb, site); \
    }

TTL_FORMAT_SWITCH(reconfig_data_format_srca, kSrcA)
TTL_FORMAT_SWITCH(reconfig_data_format_srcb, kSrcB)
TTL_FORMAT_SWITCH(pack_reconfig_data_format, kPack)

template <bool to_from_int8 = false>
void reconfig_data_format(uint32_t a, uint32_t b, TTL_SITE) {
    ttl::tensix::switch_formats(a, b, site);
    if (to_from_int8) ttl::tensix::switch_integers(true, true, site);
}

inline void reconfig_data_format(uint32_t old_a, uint32_t a, uint32_t old_b, uint32_t b, TTL_SITE) {
    reconfig_data_format_srca(old_a, a, site);
    reconfig_data_format_srcb(old_b, b, site);
}

}  // namespace ckernel
