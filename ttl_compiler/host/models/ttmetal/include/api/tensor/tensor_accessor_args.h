#pragma once

#include "api/compile_time_args.h"

// An interleaved tensor takes two compile-time arguments: flags, and the page size.
template <size_t CompileTimeOffset, size_t RuntimeOffset = 0>
struct TensorAccessorArgs {
    static_assert(
        get_compile_time_arg_val(CompileTimeOffset) == 2,
        "these are not the arguments of an interleaved DRAM tensor, the only kind in the host model");
    static constexpr uint32_t AlignedPageSize = get_compile_time_arg_val(CompileTimeOffset + 1);

    static constexpr uint32_t next_compile_time_args_offset() { return CompileTimeOffset + 2; }
    static constexpr uint32_t next_common_runtime_args_offset() { return RuntimeOffset; }
};

namespace tensor_accessor::detail {

template <size_t Tensor, size_t FirstOffset>
constexpr size_t get_tensor_accessor_args_cta_offset() {
    return FirstOffset + 2 * Tensor;
}

}  // namespace tensor_accessor::detail
