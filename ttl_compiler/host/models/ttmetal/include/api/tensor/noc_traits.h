#pragma once

#include "api/dataflow/noc.h"
#include "api/tensor/tensor_accessor.h"

template <>
struct noc_traits_t<TensorAccessor> {
    struct args_type {
        uint32_t page_id = 0;
        uint32_t offset_bytes = 0;
    };
    static uint64_t address(const TensorAccessor& tensor, args_type at, bool, ttl::Site) {
        return tensor.get_noc_addr(at.page_id, at.offset_bytes);
    }
};
