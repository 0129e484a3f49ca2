#pragma once

#include "tensix/calls.h"

namespace ttl::tensix {

template <uint32_t... Values>
struct ArgumentList {
    template <size_t Index>
    static constexpr uint32_t at() {
        static_assert(Index < sizeof...(Values), "the kernel has no compile-time argument with this index");
        constexpr uint32_t values[] = {Values..., 0};
        return values[Index];
    }
};

}  // namespace ttl::tensix

#define get_compile_time_arg_val(index) (::ttl::tensix::ArgumentList<KERNEL_COMPILE_TIME_ARGS>::at<index>())
