#pragma once

#include "api/compile_time_args.h"

// An interleaved tensor takes two compile-time arguments: flags, and the page size. A sharded one adds its
// rank, its banks, its shape and the shard's, and half a word for each bank.
template <size_t CompileTimeOffset, size_t RuntimeOffset = 0>
struct TensorAccessorArgs {
    static constexpr uint32_t kFlags = get_compile_time_arg_val(CompileTimeOffset), kSharded = 1;
    static_assert(kFlags <= 2, "these are not the arguments of a tensor");
    static constexpr uint32_t AlignedPageSize = get_compile_time_arg_val(CompileTimeOffset + 1);

    static constexpr uint32_t next_compile_time_args_offset() {
        if constexpr (kFlags == kSharded) {
            return CompileTimeOffset + 4 + 2 * get_compile_time_arg_val(CompileTimeOffset + 2) +
                   (get_compile_time_arg_val(CompileTimeOffset + 3) + 1) / 2;
        }
        return CompileTimeOffset + 2;
    }
    static constexpr uint32_t next_common_runtime_args_offset() { return RuntimeOffset; }
};

namespace tensor_accessor::detail {

template <size_t Tensor, size_t FirstOffset>
constexpr size_t get_tensor_accessor_args_cta_offset() {
    if constexpr (Tensor > 0) {
        constexpr size_t before = get_tensor_accessor_args_cta_offset<Tensor - 1, FirstOffset>();
        return TensorAccessorArgs<before>::next_compile_time_args_offset();
    }
    return FirstOffset;
}

}  // namespace tensor_accessor::detail
