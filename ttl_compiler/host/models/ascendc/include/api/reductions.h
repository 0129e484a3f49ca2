// Sums and maxima: of each repeat, of a whole tensor, and along an axis of a matrix.
#pragma once

#include "tensors.h"

namespace ttl::ascend {

enum class Reduction { Sum, Max };

struct Repeats {
    int32_t mask;
    int32_t count;
    int32_t dst_stride;
    int32_t src_block_stride;
    int32_t src_stride;
};

void reduce_repeats(Reduction, Type, Local dst, Local src, Repeats, AscendC::ReduceOrder, Site);
void reduce_all(Reduction, Type, Local dst, Local src, Local tmp, int32_t count, bool with_index, Site);
void reduce_axis(Reduction, Type, Local dst, Local src, const AscendC::LocalTensor<uint8_t>& tmp,
                 const uint32_t shape[], int axis, bool padded, Site);

}  // namespace ttl::ascend

namespace AscendC {

namespace Pattern::Reduce {
struct AR {
    static constexpr int kAxis = 1;
};
struct RA {
    static constexpr int kAxis = 0;
};
}  // namespace Pattern::Reduce

template <typename T>
void WholeReduceSum(const LocalTensor<T>& dst, const LocalTensor<T>& src, int32_t mask, int32_t repeat,
                    int32_t dstRepStride, int32_t srcBlkStride, int32_t srcRepStride, TTL_CALLER) {
    reduce_repeats(ttl::ascend::Reduction::Sum, ttl::ascend::kType<T>, dst, src,
                   {mask, repeat, dstRepStride, srcBlkStride, srcRepStride}, ReduceOrder::ORDER_ONLY_VALUE,
                   site);
}

template <typename T>
void WholeReduceMax(const LocalTensor<T>& dst, const LocalTensor<T>& src, int32_t mask, int32_t repeat,
                    int32_t dstRepStride, int32_t srcBlkStride, int32_t srcRepStride,
                    ReduceOrder order = ReduceOrder::ORDER_VALUE_INDEX, TTL_CALLER) {
    reduce_repeats(ttl::ascend::Reduction::Max, ttl::ascend::kType<T>, dst, src,
                   {mask, repeat, dstRepStride, srcBlkStride, srcRepStride}, order, site);
}

template <typename T>
void ReduceSum(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<T>& tmp, int32_t count,
               TTL_CALLER) {
    reduce_all(ttl::ascend::Reduction::Sum, ttl::ascend::kType<T>, dst, src, tmp, count, false, site);
}

template <typename T>
void ReduceMax(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<T>& tmp, int32_t count,
               bool calIndex = false, TTL_CALLER) {
    reduce_all(ttl::ascend::Reduction::Max, ttl::ascend::kType<T>, dst, src, tmp, count, calIndex, site);
}

template <typename T, typename Axes>
void ReduceSum(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint8_t>& tmp,
               const uint32_t shape[], bool srcInnerPad, TTL_CALLER) {
    reduce_axis(ttl::ascend::Reduction::Sum, ttl::ascend::kType<T>, dst, src, tmp, shape, Axes::kAxis,
                srcInnerPad, site);
}

template <typename T, typename Axes>
void ReduceMax(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint8_t>& tmp,
               const uint32_t shape[], bool srcInnerPad, TTL_CALLER) {
    reduce_axis(ttl::ascend::Reduction::Max, ttl::ascend::kType<T>, dst, src, tmp, shape, Axes::kAxis,
                srcInnerPad, site);
}

}  // namespace AscendC
