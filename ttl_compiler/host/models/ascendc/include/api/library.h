// The vendor's library math, which needs scratch space.
#pragma once

#include "tensors.h"

namespace ttl::ascend {

enum class Library {
    Tanh,
    Sigmoid,
    Gelu,
    Erf,
    Silu,
    Sin,
    Cos,
    Tan,
    Asin,
    Acos,
    Atan,
    Floor,
    Ceil,
    Trunc,
    Frac,
    Sign
};

// With no `tmp`, the call borrows the UB that InitBuffer left free.
void library(Library, Type, Local dst, Local src, const AscendC::LocalTensor<uint8_t>* tmp, uint32_t count,
             Site);

}  // namespace ttl::ascend

namespace AscendC {

#define TTL_WITHOUT_TMP(Name)                                                                       \
    template <typename T>                                                                           \
    void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, uint32_t count, TTL_CALLER) {   \
        library(ttl::ascend::Library::Name, ttl::ascend::kType<T>, dst, src, nullptr, count, site); \
    }
#define TTL_LIBRARY(Name)                                                                            \
    TTL_WITHOUT_TMP(Name)                                                                            \
    template <typename T>                                                                            \
    void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint8_t>& tmp, \
              uint32_t count, TTL_CALLER) {                                                          \
        library(ttl::ascend::Library::Name, ttl::ascend::kType<T>, dst, src, &tmp, count, site);     \
    }

TTL_LIBRARY(Tanh)
TTL_LIBRARY(Sigmoid)
TTL_LIBRARY(Gelu)
TTL_LIBRARY(Erf)
TTL_WITHOUT_TMP(Silu)
TTL_LIBRARY(Sin)
TTL_LIBRARY(Cos)
TTL_LIBRARY(Tan)
TTL_LIBRARY(Asin)
TTL_LIBRARY(Acos)
TTL_LIBRARY(Atan)
TTL_LIBRARY(Floor)
TTL_LIBRARY(Ceil)
TTL_LIBRARY(Trunc)
TTL_LIBRARY(Frac)
TTL_LIBRARY(Sign)

#undef TTL_WITHOUT_TMP
#undef TTL_LIBRARY

}  // namespace AscendC
