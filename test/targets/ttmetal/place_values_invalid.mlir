// RUN: ttl-opt %s --verify-diagnostics --ttl-place-values
!B = tensor<2x2x!ttcore.tile<32x32, bf16>>
func.func @compute() attributes {ttl.kernel_thread = #ttkernel.thread<compute>} {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %one = ttl.fill 1.0 : !B
  // expected-error @below {{this carries a computed value: run ttl-carry-in-buffers first}}
  %last = scf.for %i = %c0 to %c1 step %c1 iter_args(%value = %one) -> (!B) {
    %next = ttl.exp %value : !B -> !B
    scf.yield %next : !B
  }
  return
}
