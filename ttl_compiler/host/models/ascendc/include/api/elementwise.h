// The basic vector instructions, in the forms that take an element count.
#pragma once

#include "tensors.h"

namespace ttl::ascend {

enum class Binary { Add, Sub, Mul, Div, Max, Min };
enum class Unary { Exp, Ln, Sqrt, Rsqrt, Reciprocal, Abs, Relu };

// A second operand: a tensor, or the address of one element.
struct Operand {
    Local tensor;
    const void* scalar = nullptr;
};

void binary(Binary, Type, Local dst, Local a, const Operand& b, int32_t count, const char* call, Site);
void unary(Unary, Type, Local dst, Local src, int32_t count, const char* call, Site);
void duplicate(Type, Local dst, const void* scalar, int32_t count, Site);
void compare(AscendC::CMPMODE, Type, Local dst, Local a, const Operand& b, uint32_t count, Site);
void select(AscendC::SELMODE, Type, Local dst, Local mask, Local a, const Operand& b, uint32_t count, Site);
void cast(AscendC::RoundMode, Type to, Type from, Local dst, Local src, uint32_t count, Site);

}  // namespace ttl::ascend

namespace AscendC {

#define TTL_WITH_TENSOR(Name)                                                                             \
    template <typename T>                                                                                 \
    void Name(const LocalTensor<T>& dst, const LocalTensor<T>& a, const LocalTensor<T>& b, int32_t count, \
              TTL_CALLER) {                                                                               \
        binary(ttl::ascend::Binary::Name, ttl::ascend::kType<T>, dst, a, {b}, count, #Name, site);        \
    }
#define TTL_WITH_SCALAR(Name, Operation)                                                                   \
    template <typename T>                                                                                  \
    void Name(const LocalTensor<T>& dst, const LocalTensor<T>& a, const T& scalar, int32_t count,          \
              TTL_CALLER) {                                                                                \
        binary(ttl::ascend::Binary::Operation, ttl::ascend::kType<T>, dst, a, {{}, &scalar}, count, #Name, \
               site);                                                                                      \
    }
#define TTL_UNARY(Name)                                                                          \
    template <typename T>                                                                        \
    void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, int32_t count, TTL_CALLER) { \
        unary(ttl::ascend::Unary::Name, ttl::ascend::kType<T>, dst, src, count, #Name, site);    \
    }
#define TTL_ABSENT(Name, instead)                                          \
    template <typename... Arguments>                                       \
    void Name(const Arguments&...) {                                       \
        static_assert(ttl::ascend::kNever<Arguments...>,                   \
                      #Name " does not exist on this chip: use " instead); \
    }

TTL_WITH_TENSOR(Add)
TTL_WITH_TENSOR(Sub)
TTL_WITH_TENSOR(Mul)
TTL_WITH_TENSOR(Div)
TTL_WITH_TENSOR(Max)
TTL_WITH_TENSOR(Min)
TTL_WITH_SCALAR(Adds, Add)
TTL_WITH_SCALAR(Muls, Mul)
TTL_WITH_SCALAR(Maxs, Max)
TTL_WITH_SCALAR(Mins, Min)
TTL_UNARY(Exp)
TTL_UNARY(Ln)
TTL_UNARY(Sqrt)
TTL_UNARY(Rsqrt)
TTL_UNARY(Reciprocal)
TTL_UNARY(Abs)
TTL_UNARY(Relu)
TTL_ABSENT(Neg, "Muls")
TTL_ABSENT(Subs, "Adds")
TTL_ABSENT(Divs, "Div")

#undef TTL_WITH_TENSOR
#undef TTL_WITH_SCALAR
#undef TTL_UNARY
#undef TTL_ABSENT

template <typename T>
void Duplicate(const LocalTensor<T>& dst, const T& scalar, int32_t count, TTL_CALLER) {
    duplicate(ttl::ascend::kType<T>, dst, &scalar, count, site);
}

template <typename T>
void Compare(const LocalTensor<uint8_t>& dst, const LocalTensor<T>& a, const LocalTensor<T>& b, CMPMODE mode,
             uint32_t count, TTL_CALLER) {
    compare(mode, ttl::ascend::kType<T>, dst, a, {b}, count, site);
}

template <typename T>
void CompareScalar(const LocalTensor<uint8_t>& dst, const LocalTensor<T>& a, T scalar, CMPMODE mode,
                   uint32_t count, TTL_CALLER) {
    compare(mode, ttl::ascend::kType<T>, dst, a, {{}, &scalar}, count, site);
}

template <typename T>
void Compares(const LocalTensor<uint8_t>& dst, const LocalTensor<T>& a, T scalar, CMPMODE mode,
              uint32_t count, TTL_CALLER) {
    CompareScalar(dst, a, scalar, mode, count, site);
}

template <typename T, typename Mask>
void Select(const LocalTensor<T>& dst, const LocalTensor<Mask>& mask, const LocalTensor<T>& a,
            const LocalTensor<T>& b, SELMODE mode, uint32_t count, TTL_CALLER) {
    static_assert(std::is_unsigned_v<Mask>, "the mask of Select holds unsigned integers");
    select(mode, ttl::ascend::kType<T>, dst, mask, a, {b}, count, site);
}

template <typename T, typename Mask>
void Select(const LocalTensor<T>& dst, const LocalTensor<Mask>& mask, const LocalTensor<T>& a, T scalar,
            SELMODE mode, uint32_t count, TTL_CALLER) {
    static_assert(std::is_unsigned_v<Mask>, "the mask of Select holds unsigned integers");
    select(mode, ttl::ascend::kType<T>, dst, mask, a, {{}, &scalar}, count, site);
}

template <typename To, typename From>
void Cast(const LocalTensor<To>& dst, const LocalTensor<From>& src, RoundMode mode, uint32_t count,
          TTL_CALLER) {
    cast(mode, ttl::ascend::kType<To>, ttl::ascend::kType<From>, dst, src, count, site);
}

}  // namespace AscendC
