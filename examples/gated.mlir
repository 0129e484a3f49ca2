// x * tanh(gate), over tensors of any length. The compiler makes the threads, the buffers and the split.

func.func @gated(%x: tensor<?xf32>, %gate: tensor<?xf32>) -> tensor<?xf32> {
  %open = math.tanh %gate : tensor<?xf32>
  %result = arith.mulf %x, %open : tensor<?xf32>
  return %result : tensor<?xf32>
}
