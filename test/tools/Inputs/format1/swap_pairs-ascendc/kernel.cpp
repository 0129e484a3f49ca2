// Written by ttl-compiler.
#include "kernel_operator.h"

namespace ttl_aicore {

using namespace AscendC;

class Kernel {
public:
    __aicore__ inline Kernel(GM_ADDR x, GM_ADDR out) {
        x_gm.SetGlobalBuffer(reinterpret_cast<__gm__ bfloat16_t*>(x), 8192);
        out_gm.SetGlobalBuffer(reinterpret_cast<__gm__ bfloat16_t*>(out), 8192);
        pipe.InitBuffer(x_queue, 2, 2048 * sizeof(bfloat16_t));
        pipe.InitBuffer(out_queue, 4, 1024 * sizeof(bfloat16_t));
    }

    __aicore__ inline void Process() {
        for (uint32_t pair = 0; pair < 4; ++pair) {
            LocalTensor<bfloat16_t> x_loading = x_queue.AllocTensor<bfloat16_t>();
            DataCopyPad(x_loading, x_gm[pair * 64], DataCopyExtParams{32, 64, 448, 0, 0},
                        DataCopyPadExtParams<bfloat16_t>{false, 0, 0, 0});
            const uint32_t start = (pair * 2 + 1) * 32;
            DataCopyPad(x_loading[1024], x_gm[start], DataCopyExtParams{32, 64, 448, 0, 0},
                        DataCopyPadExtParams<bfloat16_t>{false, 0, 0, 0});
            x_queue.EnQue(x_loading);

            LocalTensor<bfloat16_t> x_block = x_queue.DeQue<bfloat16_t>();
            LocalTensor<bfloat16_t> out_block = out_queue.AllocTensor<bfloat16_t>();
            DataCopy(out_block, x_block[1024], 1024);
            out_queue.EnQue(out_block);

            LocalTensor<bfloat16_t> out_block_2 = out_queue.AllocTensor<bfloat16_t>();
            DataCopy(out_block_2, x_block, 1024);
            x_queue.FreeTensor(x_block);
            out_queue.EnQue(out_block_2);

            LocalTensor<bfloat16_t> out_storing = out_queue.DeQue<bfloat16_t>();
            DataCopyPad(out_gm[pair * 64], out_storing, DataCopyExtParams{32, 64, 0, 448, 0});
            out_queue.FreeTensor(out_storing);

            LocalTensor<bfloat16_t> out_storing_2 = out_queue.DeQue<bfloat16_t>();
            DataCopyPad(out_gm[start], out_storing_2, DataCopyExtParams{32, 64, 0, 448, 0});
            out_queue.FreeTensor(out_storing_2);
        }
    }

private:
    TPipe pipe;
    GlobalTensor<bfloat16_t> x_gm;
    GlobalTensor<bfloat16_t> out_gm;
    TQue<TPosition::VECIN, 1> x_queue;
    TQue<TPosition::VECOUT, 2> out_queue;
};

}  // namespace ttl_aicore

extern "C" __global__ __vector__ void ttl_kernel(GM_ADDR x, GM_ADDR out) {
    ttl_aicore::Kernel kernel{x, out};
    kernel.Process();
}
