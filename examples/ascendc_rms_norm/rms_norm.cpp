// RMS normalisation of each row, written directly in Ascend C: y = x / sqrt(mean(x * x) + epsilon) * gain.
// Run it on the host model with:  ttl-run examples/ascendc_rms_norm -o out.npz --stats stats.json
#include "kernel_operator.h"

using namespace AscendC;

constexpr uint32_t kRows = 100;
constexpr uint32_t kWidth = 1000;  // 2000 bytes, which is not a whole number of 32-byte blocks.
constexpr uint32_t kRowBytes = kWidth * sizeof(half);
constexpr float kEpsilon = 1e-5f;

class RmsNorm {
public:
    __aicore__ inline void Init(TPipe& pipe, GM_ADDR x, GM_ADDR gain, GM_ADDR y) {
        xGm.SetGlobalBuffer(reinterpret_cast<__gm__ half*>(x), kRows * kWidth);
        gainGm.SetGlobalBuffer(reinterpret_cast<__gm__ half*>(gain), kWidth);
        yGm.SetGlobalBuffer(reinterpret_cast<__gm__ half*>(y), kRows * kWidth);
        pipe.InitBuffer(inQueue, 2, kRowBytes);
        pipe.InitBuffer(outQueue, 2, kRowBytes);
        pipe.InitBuffer(gainBuf, kWidth * sizeof(float));
        pipe.InitBuffer(rowBuf, kWidth * sizeof(float));
        pipe.InitBuffer(squareBuf, kWidth * sizeof(float));
        pipe.InitBuffer(sumBuf, 32);
        pipe.InitBuffer(tmpBuf, 64);
    }

    __aicore__ inline void Process() {
        CopyIn(gainGm);
        Widen(gainBuf.Get<float>());
        for (int64_t row = GetBlockIdx(); row < kRows; row += GetBlockNum()) {
            CopyIn(xGm[row * kWidth]);
            Compute();
            CopyOut(yGm[row * kWidth]);
        }
    }

private:
    __aicore__ inline void CopyIn(const GlobalTensor<half>& source) {
        LocalTensor<half> in = inQueue.AllocTensor<half>();
        DataCopyPad(in, source, DataCopyExtParams{1, kRowBytes, 0, 0, 0}, DataCopyPadExtParams<half>{});
        inQueue.EnQue(in);
    }

    // A sum of halves can overflow part-way, so the arithmetic is done in float.
    __aicore__ inline void Widen(const LocalTensor<float>& wide) {
        LocalTensor<half> in = inQueue.DeQue<half>();
        Cast(wide, in, RoundMode::CAST_NONE, kWidth);
        inQueue.FreeTensor(in);
    }

    __aicore__ inline void Compute() {
        LocalTensor<float> row = rowBuf.Get<float>();
        LocalTensor<float> square = squareBuf.Get<float>();
        LocalTensor<float> sum = sumBuf.Get<float>();
        Widen(row);
        Mul(square, row, row, kWidth);
        ReduceSum(sum, square, tmpBuf.Get<float>(), kWidth);
        Muls(sum, sum, 1.0f / kWidth, 1);
        Adds(sum, sum, kEpsilon, 1);
        Sqrt(sum, sum, 1);
        Muls(row, row, 1.0f / sum.GetValue(0), kWidth);
        Mul(row, row, gainBuf.Get<float>(), kWidth);
        LocalTensor<half> out = outQueue.AllocTensor<half>();
        Cast(out, row, RoundMode::CAST_RINT, kWidth);
        outQueue.EnQue(out);
    }

    __aicore__ inline void CopyOut(const GlobalTensor<half>& destination) {
        LocalTensor<half> out = outQueue.DeQue<half>();
        DataCopyPad(destination, out, DataCopyExtParams{1, kRowBytes, 0, 0, 0});
        outQueue.FreeTensor(out);
    }

    GlobalTensor<half> xGm, gainGm, yGm;
    TQue<TPosition::VECIN, 1> inQueue;
    TQue<TPosition::VECOUT, 1> outQueue;
    TBuf<TPosition::VECCALC> gainBuf, rowBuf, squareBuf, sumBuf, tmpBuf;
};

extern "C" __global__ __vector__ void rms_norm(GM_ADDR x, GM_ADDR gain, GM_ADDR y) {
    TPipe pipe;
    RmsNorm kernel;
    kernel.Init(pipe, x, gain, y);
    kernel.Process();
}
