#pragma once

#include "tensix/sfpu_calls.h"

TTL_SFPU_INIT(copy_dest_values_init)
TTL_SFPU_ROW(copy_dest)
TTL_SFPU_ROW(copy_dest_int)

namespace ckernel {

template <DataFormat Format>
void copy_dest_values(uint32_t from, uint32_t to, TTL_SITE) {
    using namespace ttl::tensix::rows;
    const auto& row = Format == DataFormat::Int32 ? copy_dest_int_row : copy_dest_row;
    ttl::tensix::sfpu(row, "copy_dest_values_init", {to, {from}}, site);
}

}  // namespace ckernel
