// RUN: ttl-opt %cases/elementwise/add.mlir -t ascendc | FileCheck %s --check-prefix=ADD
// RUN: ttl-opt %cases/math/signposts.mlir -t ascendc | FileCheck %s --check-prefix=SIGNPOSTS
// RUN: not ttl-opt %s -t ascendc 2>&1 | FileCheck %s --check-prefix=MISSING

// ADD:      pipe.InitBuffer(x_queue, 2, [[TILE:[0-9]+]] * sizeof(half));
// ADD:      for (int64_t done = 0; done < length; done += [[TILE]]) {
// ADD:        DataCopyPad(x_loading, x_gm[offset],
// ADD:        LocalTensor<half> out_block = out_queue.AllocTensor<half>();
// ADD-NEXT:   Add(out_block, x_block, y_block, count);
// ADD:        DataCopyPad(out_gm[offset], out_storing,
// ADD:      TQue<TPosition::VECIN, 1> x_queue;
// ADD:      extern "C" __global__ __vector__ void add_kernel(GM_ADDR x, GM_ADDR y, GM_ADDR out, TilingData tiling)

// SIGNPOSTS: TTL_SIGNPOST_BEGIN("ttl_load");
// SIGNPOSTS: DataCopyPad
// SIGNPOSTS: TTL_SIGNPOST_END("ttl_load");

// MISSING: error: the kernel has no member "absent"
module attributes {ascendc.chip = "Ascend910B1"} {
  func.func @kernel() {
    %0 = ascendc.alloc "absent" : !ascendc.local<f32>
    return
  }
}
