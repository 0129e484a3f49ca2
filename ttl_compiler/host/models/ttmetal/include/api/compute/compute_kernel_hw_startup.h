#pragma once

#include "api/compute/common.h"

namespace ckernel {

enum class SrcOrder { Regular, Reverse };

template <SrcOrder Order = SrcOrder::Regular>
void compute_kernel_hw_startup(uint32_t in0, uint32_t in1, uint32_t out, TTL_SITE) {
    constexpr bool reverse = Order == SrcOrder::Reverse;
    ttl::tensix::full_init(reverse ? in1 : in0, reverse ? in0 : in1, out, {}, site);
}

inline void compute_kernel_hw_startup(uint32_t in, uint32_t out, TTL_SITE) {
    compute_kernel_hw_startup(in, in, out, site);
}

}  // namespace ckernel
