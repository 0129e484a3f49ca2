#pragma once

#include "tensix/sfpu_calls.h"

TTL_SFPU_INIT(copy_dest_values_init)
TTL_SFPU_ROW(copy_dest)

namespace ckernel {

template <DataFormat Format>
void copy_dest_values(uint32_t from, uint32_t to, TTL_SITE) {
    ttl::tensix::sfpu(ttl::tensix::rows::copy_dest_row, "copy_dest_values_init", {to, {from}}, site);
}

}  // namespace ckernel
