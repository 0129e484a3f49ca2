// The cube unit: matrices from GM to L1 and on to L0A and L0B, their product in L0C, and its way back to GM.
#pragma once

#include "tensors.h"

enum QuantMode_t { NoQuant, F322F16, F322BF16 };

namespace AscendC {

// The strides of the source and between matrices count elements, and the other two blocks of 32 bytes.
struct Nd2NzParams {
    Nd2NzParams() {}
    Nd2NzParams(uint16_t matrices, uint16_t rows, uint16_t columns, uint16_t fromMatrix, uint16_t fromRow,
                uint16_t toGroup, uint16_t toRow, uint16_t toMatrix)
        : ndNum(matrices),
          nValue(rows),
          dValue(columns),
          srcNdMatrixStride(fromMatrix),
          srcDValue(fromRow),
          dstNzC0Stride(toGroup),
          dstNzNStride(toRow),
          dstNzMatrixStride(toMatrix) {}

    uint16_t ndNum = 0, nValue = 0, dValue = 0, srcNdMatrixStride = 0, srcDValue = 0;
    uint16_t dstNzC0Stride = 0, dstNzNStride = 0, dstNzMatrixStride = 0;
};

// Blocks have 32 bytes in L1 and 512 in L0A and L0B.
template <typename T>
struct InitConstValueParams {
    InitConstValueParams() {}
    InitConstValueParams(uint16_t repeats, uint16_t blocks, uint16_t gap, T value)
        : repeatTimes(repeats), blockNum(blocks), dstGap(gap), initValue(value) {}

    uint16_t repeatTimes = 0, blockNum = 0, dstGap = 0;
    T initValue{};
};

// All count fractals.
struct LoadData2DParams {
    LoadData2DParams() {}
    LoadData2DParams(uint16_t start, uint8_t repeats, uint16_t stride, uint8_t id, uint16_t gap,
                     bool transpose, uint8_t mode)
        : startIndex(start),
          srcStride(stride),
          dstGap(gap),
          repeatTimes(repeats),
          sid(id),
          addrMode(mode),
          ifTranspose(transpose) {}

    uint16_t startIndex = 0, srcStride = 0, dstGap = 0;
    uint8_t repeatTimes = 0, sid = 0, addrMode = 0;
    bool ifTranspose = false;
};
using LoadData2dParams = LoadData2DParams;

// The source's fields count squares of 16 x 16 elements, and the gaps fractals.
struct LoadData2dTransposeParams {
    LoadData2dTransposeParams() {}
    LoadData2dTransposeParams(uint16_t start, uint8_t repeats, uint16_t stride, uint16_t gap,
                              uint16_t fractalGap)
        : startIndex(start), srcStride(stride), dstGap(gap), dstFracGap(fractalGap), repeatTimes(repeats) {}

    uint16_t startIndex = 0, srcStride = 0, dstGap = 0, dstFracGap = 0;
    uint8_t repeatTimes = 0;
};

struct MmadParams {
    MmadParams() {}
    MmadParams(uint16_t rows, uint16_t columns, uint16_t depth, uint8_t flag, bool fromBias, bool fromZero)
        : m(rows), n(columns), k(depth), unitFlag(flag), cmatrixSource(fromBias), cmatrixInitVal(fromZero) {}

    uint16_t m = 0, n = 0, k = 0;
    uint8_t unitFlag = 0;
    bool kDirectionAlign = false, cmatrixSource = false, cmatrixInitVal = true;
};

struct FixpipeParamsV220 {
    FixpipeParamsV220() {}
    FixpipeParamsV220(uint16_t columns, uint16_t rows, uint16_t from, uint32_t to, bool relu)
        : nSize(columns), mSize(rows), srcStride(from), dstStride(to), reluEn(relu) {}
    FixpipeParamsV220(uint16_t columns, uint16_t rows, uint16_t from, uint32_t to, bool relu,
                      QuantMode_t quant, int64_t scale, uint16_t matrices, uint16_t fromMatrix,
                      uint16_t toMatrix, uint8_t flag)
        : nSize(columns),
          mSize(rows),
          srcStride(from),
          dstStride(to),
          reluEn(relu),
          quantPre(quant),
          deqScalar(scale),
          ndNum(matrices),
          srcNdStride(fromMatrix),
          dstNdStride(toMatrix),
          unitFlag(flag) {}

    uint16_t nSize = 0, mSize = 0, srcStride = 0;
    uint32_t dstStride = 0;
    bool reluEn = false;
    QuantMode_t quantPre = NoQuant;
    uint64_t deqScalar = 0;
    uint16_t ndNum = 1, srcNdStride = 0, dstNdStride = 0;
    uint8_t unitFlag = 0;
};

enum class CO2Layout : uint8_t { ROW_MAJOR = 1 };
struct FixpipeConfig {
    CO2Layout format;
};
inline constexpr FixpipeConfig CFG_ROW_MAJOR = {CO2Layout::ROW_MAJOR};

}  // namespace AscendC

namespace ttl::ascend {

// A part of an NZ matrix of l1H * l1W rows and channelSize columns: `m` counts rows and `k` columns.
struct Window {
    uint16_t l1H = 0, l1W = 0, channelSize = 0, kExtension = 0, mExtension = 0, kStartPt = 0, mStartPt = 0;
    bool enTranspose = false;
    // These describe a convolution, which is not modelled: they must stay as they are.
    uint8_t padList[4] = {};
    uint8_t strideW = 1, strideH = 1, filterW = 1, filterH = 1, dilationFilterW = 1, dilationFilterH = 1;
    bool enSmallK = false, filterSizeW = false, filterSizeH = false, fMatrixCtrl = false;
};

void copy_to_nz(Type, Local dst, Global src, const AscendC::Nd2NzParams&, Site);
void fill_blocks(Type, Local dst, uint32_t repeats, uint32_t blocks, uint32_t gap, const void* value, Site);
void load_fractals(Type, Local dst, Local src, const AscendC::LoadData2DParams&, Site);
void load_squares(Type, Local dst, Local src, const AscendC::LoadData2dTransposeParams&, Site);
void load_window(Type, Local dst, Local src, const Window&, Site);
void mmad(Type, Local c, Local a, Local b, const Local* bias, const AscendC::MmadParams&, Site);
void fixpipe(Type, Global dst, Local src, const AscendC::FixpipeParamsV220&, Site);

}  // namespace ttl::ascend

namespace AscendC {

template <typename T>
struct LoadData3DParamsV2 : ttl::ascend::Window {
    LoadData3DParamsV2() {}
    T padValue{};
};

template <typename T>
void DataCopy(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const Nd2NzParams& params, TTL_CALLER) {
    copy_to_nz(ttl::ascend::kType<T>, dst, src, params, site);
}

template <typename T>
void Fill(const LocalTensor<T>& dst, const InitConstValueParams<T>& params, TTL_CALLER) {
    fill_blocks(ttl::ascend::kType<T>, dst, params.repeatTimes, params.blockNum, params.dstGap,
                &params.initValue, site);
}

template <typename T>
void LoadData(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LoadData2DParams& params,
              TTL_CALLER) {
    load_fractals(ttl::ascend::kType<T>, dst, src, params, site);
}

template <typename T>
void LoadData(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LoadData3DParamsV2<T>& params,
              TTL_CALLER) {
    load_window(ttl::ascend::kType<T>, dst, src, params, site);
}

template <typename T>
void LoadDataWithTranspose(const LocalTensor<T>& dst, const LocalTensor<T>& src,
                           const LoadData2dTransposeParams& params, TTL_CALLER) {
    load_squares(ttl::ascend::kType<T>, dst, src, params, site);
}

template <typename T>
void Mmad(const LocalTensor<float>& c, const LocalTensor<T>& a, const LocalTensor<T>& b,
          const MmadParams& params, TTL_CALLER) {
    mmad(ttl::ascend::kType<T>, c, a, b, nullptr, params, site);
}

template <typename T>
void Mmad(const LocalTensor<float>& c, const LocalTensor<T>& a, const LocalTensor<T>& b,
          const LocalTensor<float>& bias, const MmadParams& params, TTL_CALLER) {
    const ttl::ascend::Local row = bias;
    mmad(ttl::ascend::kType<T>, c, a, b, &row, params, site);
}

template <typename T, typename U, const FixpipeConfig& config = CFG_ROW_MAJOR>
void Fixpipe(const GlobalTensor<T>& dst, const LocalTensor<U>& src, const FixpipeParamsV220& params,
             TTL_CALLER) {
    static_assert(std::is_same_v<U, float>, "the model's L0C holds float");
    fixpipe(ttl::ascend::kType<T>, dst, src, params, site);
}

}  // namespace AscendC
