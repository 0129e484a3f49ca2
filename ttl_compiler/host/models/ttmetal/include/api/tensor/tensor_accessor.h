#pragma once

#include "api/tensor/tensor_accessor_args.h"

class TensorAccessor {
public:
    template <typename Args>
    TensorAccessor(const Args&, uint32_t base_address, uint32_t page_bytes = Args::AlignedPageSize, TTL_SITE)
        : tensor_(ttl::tensix::open_tensor(base_address, page_bytes, site)), page_bytes_(page_bytes) {}

    uint64_t get_noc_addr(uint32_t page, uint32_t offset = 0) const {
        return tensor_ + (uint64_t{page} << ttl::tensix::kPageShift) + offset;
    }
    uint32_t get_aligned_page_size() const { return page_bytes_; }

private:
    uint64_t tensor_;
    uint32_t page_bytes_;
};
