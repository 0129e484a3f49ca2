// Copies that keep the order of the elements: from and to global memory, and within a core.
#pragma once

#include "tensors.h"

namespace AscendC {

// Lengths and gaps count blocks of 32 bytes.
struct DataCopyParams {
    DataCopyParams() {}
    DataCopyParams(uint16_t count, uint16_t length, uint16_t srcGapIn, uint16_t dstGapIn)
        : blockCount(count), blockLen(length), srcGap(srcGapIn), dstGap(dstGapIn) {}

    uint16_t blockCount = 1;
    uint16_t blockLen = 0;
    union {
        uint16_t srcGap = 0;
        uint16_t srcStride;
    };
    union {
        uint16_t dstGap = 0;
        uint16_t dstStride;
    };
};

// blockLen counts bytes. A stride is a gap: in bytes on the GM side, in blocks on the UB side.
struct DataCopyExtParams {
    DataCopyExtParams() {}
    DataCopyExtParams(uint16_t count, uint32_t length, uint32_t srcGap, uint32_t dstGap, uint32_t reserved)
        : blockCount(count), blockLen(length), srcStride(srcGap), dstStride(dstGap), rsv(reserved) {}

    uint16_t blockCount = 1;
    uint32_t blockLen = 0;
    uint32_t srcStride = 0;
    uint32_t dstStride = 0;
    uint32_t rsv = 0;
};

template <typename T>
struct DataCopyPadExtParams {
    DataCopyPadExtParams() {}
    DataCopyPadExtParams(bool pad, uint8_t left, uint8_t right, T value)
        : isPad(pad), leftPadding(left), rightPadding(right), paddingValue(value) {}

    bool isPad = false;
    uint8_t leftPadding = 0;
    uint8_t rightPadding = 0;
    T paddingValue{};
};

}  // namespace AscendC

namespace ttl::ascend {

// The rows of a copy. All sizes count bytes.
struct Rows {
    uint32_t count;
    uint64_t length;
    uint64_t src_gap;
    uint64_t dst_gap;

    // The device drops what does not fill a block.
    static Rows whole_blocks(uint64_t bytes) { return {1, bytes / 32 * 32, 0, 0}; }
    static Rows of(const AscendC::DataCopyParams& blocks) {
        return {blocks.blockCount, blocks.blockLen * 32u, blocks.srcGap * 32u, blocks.dstGap * 32u};
    }
};

// In bytes. With no `value`, what the padding holds is undefined.
struct Padding {
    uint32_t left;
    uint32_t right;
    const void* value;
};

void copy(Local dst, Global src, Rows, uint32_t element, Site);
void copy(Global dst, Local src, Rows, uint32_t element, Site);
// To the bias table, the device takes a length that was given in blocks as one in pairs of blocks.
void copy(Type to, Type from, Local dst, Local src, Rows, bool in_blocks, Site);
void copy_padded(Local dst, Global src, const AscendC::DataCopyExtParams&, Padding, uint32_t element, Site);
void copy_padded(Global dst, Local src, const AscendC::DataCopyExtParams&, uint32_t element, Site);

}  // namespace ttl::ascend

namespace AscendC {

template <typename T>
void DataCopy(const LocalTensor<T>& dst, const GlobalTensor<T>& src, uint32_t count, TTL_CALLER) {
    copy(dst, src, ttl::ascend::Rows::whole_blocks(count * uint64_t{sizeof(T)}), sizeof(T), site);
}

template <typename T>
void DataCopy(const GlobalTensor<T>& dst, const LocalTensor<T>& src, uint32_t count, TTL_CALLER) {
    copy(dst, src, ttl::ascend::Rows::whole_blocks(count * uint64_t{sizeof(T)}), sizeof(T), site);
}

template <typename T>
void DataCopy(const LocalTensor<T>& dst, const LocalTensor<T>& src, uint32_t count, TTL_CALLER) {
    copy(ttl::ascend::kType<T>, ttl::ascend::kType<T>, dst, src,
         ttl::ascend::Rows::whole_blocks(count * uint64_t{sizeof(T)}), false, site);
}

template <typename T>
void DataCopy(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const DataCopyParams& rows, TTL_CALLER) {
    copy(dst, src, ttl::ascend::Rows::of(rows), sizeof(T), site);
}

template <typename T>
void DataCopy(const GlobalTensor<T>& dst, const LocalTensor<T>& src, const DataCopyParams& rows, TTL_CALLER) {
    copy(dst, src, ttl::ascend::Rows::of(rows), sizeof(T), site);
}

template <typename T>
void DataCopy(const LocalTensor<T>& dst, const LocalTensor<T>& src, const DataCopyParams& rows, TTL_CALLER) {
    copy(ttl::ascend::kType<T>, ttl::ascend::kType<T>, dst, src, ttl::ascend::Rows::of(rows), true, site);
}

// For the bias table only.
inline void DataCopy(const LocalTensor<float>& dst, const LocalTensor<half>& src, const DataCopyParams& rows,
                     TTL_CALLER) {
    copy(ttl::ascend::Type::Float, ttl::ascend::Type::Half, dst, src, ttl::ascend::Rows::of(rows), true,
         site);
}

template <typename T>
void DataCopyPad(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const DataCopyExtParams& rows,
                 const DataCopyPadExtParams<T>& pad, TTL_CALLER) {
    constexpr uint32_t kSize = sizeof(T);
    const void* value = pad.isPad ? &pad.paddingValue : nullptr;
    ttl::ascend::copy_padded(dst, src, rows, {pad.leftPadding * kSize, pad.rightPadding * kSize, value},
                             kSize, site);
}

template <typename T>
void DataCopyPad(const GlobalTensor<T>& dst, const LocalTensor<T>& src, const DataCopyExtParams& rows,
                 TTL_CALLER) {
    ttl::ascend::copy_padded(dst, src, rows, sizeof(T), site);
}

}  // namespace AscendC
