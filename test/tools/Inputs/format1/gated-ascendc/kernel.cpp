// Written by ttl-compiler.
#include "kernel_body.h"

extern "C" __global__ __vector__ void gated_kernel(GM_ADDR x, GM_ADDR gate, GM_ADDR out, TilingData tiling) {
    KernelBody(x, gate, out, tiling);
}
