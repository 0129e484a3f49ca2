// Calls that only move elements: broadcasts, transposition and gathering.
#pragma once

#include "tensors.h"

namespace AscendC {

struct BrcbRepeatParams {
    BrcbRepeatParams() {}
    BrcbRepeatParams(uint16_t block, uint16_t repeat) : dstBlkStride(block), dstRepStride(repeat) {}

    uint16_t dstBlkStride = 1;
    uint16_t dstRepStride = 8;
};

}  // namespace AscendC

namespace ttl::ascend {

void fill_blocks(Type, Local dst, Local src, int64_t repeats, AscendC::BrcbRepeatParams, Site);
void broadcast(Type, int axis, Local dst, Local src, const uint32_t dst_shape[], const uint32_t src_shape[],
               const AscendC::LocalTensor<uint8_t>* tmp, Site);
void transpose(Type, Local dst, Local src, Site);
void gather(Type, Local dst, Local src, Local offsets, uint32_t base, uint32_t count, Site);

}  // namespace ttl::ascend

namespace AscendC {

// The vendor's `repeat` is a uint8_t. It is wider here, so that 256 is a fault and not zero repeats.
template <typename T>
void Brcb(const LocalTensor<T>& dst, const LocalTensor<T>& src, int64_t repeat,
          const BrcbRepeatParams& strides, TTL_CALLER) {
    fill_blocks(ttl::ascend::kType<T>, dst, src, repeat, strides, site);
}

template <typename T, int32_t dim, int32_t axis>
void Broadcast(const LocalTensor<T>& dst, const LocalTensor<T>& src, const uint32_t dstShape[dim],
               const uint32_t srcShape[dim], LocalTensor<uint8_t>& tmp, TTL_CALLER) {
    static_assert(dim == 2 && (axis == 0 || axis == 1), "Broadcast is modelled for axes 0 and 1 of a matrix");
    broadcast(ttl::ascend::kType<T>, axis, dst, src, dstShape, srcShape, &tmp, site);
}

template <typename T, int32_t dim, int32_t axis>
void Broadcast(const LocalTensor<T>& dst, const LocalTensor<T>& src, const uint32_t dstShape[dim],
               const uint32_t srcShape[dim], TTL_CALLER) {
    static_assert(dim == 2 && (axis == 0 || axis == 1), "Broadcast is modelled for axes 0 and 1 of a matrix");
    broadcast(ttl::ascend::kType<T>, axis, dst, src, dstShape, srcShape, nullptr, site);
}

template <typename T>
void Transpose(const LocalTensor<T>& dst, const LocalTensor<T>& src, TTL_CALLER) {
    transpose(ttl::ascend::kType<T>, dst, src, site);
}

template <typename T>
void Gather(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint32_t>& offsets,
            uint32_t base, uint32_t count, TTL_CALLER) {
    gather(ttl::ascend::kType<T>, dst, src, offsets, base, count, site);
}

}  // namespace AscendC
