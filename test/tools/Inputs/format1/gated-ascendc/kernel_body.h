// Written by ttl-compiler.
#pragma once

#include "kernel_operator.h"
#include "tiling_data.h"

namespace ttl_aicore {

using namespace AscendC;

class Kernel {
public:
    __aicore__ inline Kernel(GM_ADDR x, GM_ADDR gate, GM_ADDR out, const TilingData& given) : tiling(given) {
        x_gm.SetGlobalBuffer(reinterpret_cast<__gm__ float*>(x), tiling.totalLength);
        gate_gm.SetGlobalBuffer(reinterpret_cast<__gm__ float*>(gate), tiling.totalLength);
        out_gm.SetGlobalBuffer(reinterpret_cast<__gm__ float*>(out), tiling.totalLength);
        pipe.InitBuffer(x_queue, 2, 5760 * sizeof(float));
        pipe.InitBuffer(gate_queue, 2, 5760 * sizeof(float));
        pipe.InitBuffer(out_queue, 2, 5760 * sizeof(float));
        pipe.InitBuffer(scratch, 46080);
    }

    __aicore__ inline void Process() {
        // The former cores come first, and the last core stops at the end of the tensors.
        const uint64_t core = GetBlockIdx();
        const uint64_t formers = core < tiling.formerNum ? core : tiling.formerNum;
        const uint64_t share = core < tiling.formerNum ? tiling.formerLength : tiling.tailLength;
        const int64_t start = formers * tiling.formerLength + (core - formers) * tiling.tailLength;
        const int64_t length = start + share < tiling.totalLength ? share : tiling.totalLength - start;

        for (int64_t done = 0; done < length; done += 5760) {
            const int64_t rest = length - done;
            const uint32_t count = rest < 5760 ? rest : 5760;
            const int64_t offset = start + done;
            LocalTensor<float> x_loading = x_queue.AllocTensor<float>();
            const uint32_t bytes = count * 4;
            DataCopyPad(x_loading, x_gm[offset], DataCopyExtParams{1, bytes, 0, 0, 0},
                        DataCopyPadExtParams<float>{false, 0, 0, 0});
            LocalTensor<float> gate_loading = gate_queue.AllocTensor<float>();
            DataCopyPad(gate_loading, gate_gm[offset], DataCopyExtParams{1, bytes, 0, 0, 0},
                        DataCopyPadExtParams<float>{false, 0, 0, 0});
            x_queue.EnQue(x_loading);
            gate_queue.EnQue(gate_loading);

            LocalTensor<float> x_block = x_queue.DeQue<float>();
            LocalTensor<float> gate_block = gate_queue.DeQue<float>();
            LocalTensor<float> out_block = out_queue.AllocTensor<float>();
            LocalTensor<float> tanh_result = scratch.Get<float>();
            LocalTensor<uint8_t> tanh_work = scratch.Get<uint8_t>()[23040];
            PipeBarrier<PIPE_V>();
            Tanh(tanh_result, gate_block, tanh_work, count);
            PipeBarrier<PIPE_V>();
            Mul(out_block, x_block, tanh_result, count);
            x_queue.FreeTensor(x_block);
            gate_queue.FreeTensor(gate_block);
            out_queue.EnQue(out_block);

            LocalTensor<float> out_storing = out_queue.DeQue<float>();
            DataCopyPad(out_gm[offset], out_storing, DataCopyExtParams{1, bytes, 0, 0, 0});
            out_queue.FreeTensor(out_storing);
        }
    }

private:
    TPipe pipe;
    const TilingData tiling;
    GlobalTensor<float> x_gm;
    GlobalTensor<float> gate_gm;
    GlobalTensor<float> out_gm;
    TQue<TPosition::VECIN, 1> x_queue;
    TQue<TPosition::VECIN, 1> gate_queue;
    TQue<TPosition::VECOUT, 1> out_queue;
    TBuf<TPosition::VECCALC> scratch;
};

}  // namespace ttl_aicore

__aicore__ inline void KernelBody(GM_ADDR x, GM_ADDR gate, GM_ADDR out, const TilingData& tiling) {
    ttl_aicore::Kernel kernel{x, gate, out, tiling};
    kernel.Process();
}
