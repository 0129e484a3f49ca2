// The basic vector instructions, in the forms that take an element count or a mask and repeats.
#pragma once

#include "tensors.h"

namespace AscendC {

// Strides count blocks of 32 bytes: from one block of a repeat to the next, and from repeat to repeat.
struct BinaryRepeatParams {
    BinaryRepeatParams() {}
    BinaryRepeatParams(uint8_t dstBlock, uint8_t src0Block, uint8_t src1Block, uint8_t dstRepeat,
                       uint8_t src0Repeat, uint8_t src1Repeat)
        : dstBlkStride(dstBlock),
          src0BlkStride(src0Block),
          src1BlkStride(src1Block),
          dstRepStride(dstRepeat),
          src0RepStride(src0Repeat),
          src1RepStride(src1Repeat) {}

    uint8_t dstBlkStride = 1, src0BlkStride = 1, src1BlkStride = 1;
    uint8_t dstRepStride = 8, src0RepStride = 8, src1RepStride = 8;
};

struct UnaryRepeatParams {
    UnaryRepeatParams() {}
    UnaryRepeatParams(uint16_t dstBlock, uint16_t srcBlock, uint8_t dstRepeat, uint8_t srcRepeat)
        : dstBlkStride(dstBlock), srcBlkStride(srcBlock), dstRepStride(dstRepeat), srcRepStride(srcRepeat) {}

    uint16_t dstBlkStride = 1, srcBlkStride = 1;
    uint8_t dstRepStride = 8, srcRepStride = 8;
};

}  // namespace AscendC

namespace ttl::ascend {

// The elements of a repeat that take part: the first few, or those whose bit in two words is set.
struct Mask {
    Mask(uint64_t first) : count(first) {}
    template <typename Word>
    Mask(const Word* words) : bits(words) {}

    uint64_t count = 0;
    const uint64_t* bits = nullptr;
};

// What a call with a mask covers. The strides are those of dst and of each source.
struct Masked {
    Masked(Mask each, uint8_t times, const AscendC::BinaryRepeatParams& p)
        : mask(each),
          repeats(times),
          block_strides{p.dstBlkStride, p.src0BlkStride, p.src1BlkStride},
          repeat_strides{p.dstRepStride, p.src0RepStride, p.src1RepStride} {}
    Masked(Mask each, uint8_t times, const AscendC::UnaryRepeatParams& p)
        : mask(each),
          repeats(times),
          block_strides{p.dstBlkStride, p.srcBlkStride},
          repeat_strides{p.dstRepStride, p.srcRepStride} {}

    Mask mask;
    uint32_t repeats, block_strides[3], repeat_strides[3];
};

// One or the other.
struct Extent {
    Extent(int32_t elements) : count(elements) {}
    Extent(const Masked& repeats) : masked(&repeats) {}

    int32_t count = 0;
    const Masked* masked = nullptr;
};

enum class Binary { Add, Sub, Mul, Div, Max, Min, LeakyRelu };
enum class Unary { Exp, Ln, Sqrt, Rsqrt, Reciprocal, Abs, Relu };

// A second operand: a tensor, or the address of one element.
struct Operand {
    Local tensor;
    const void* scalar = nullptr;
};

void binary(Binary, Type, Local dst, Local a, const Operand& b, Extent, const char* call, Site);
void unary(Unary, Type, Local dst, Local src, Extent, const char* call, Site);
void duplicate(Type, Local dst, const void* scalar, Extent, Site);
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
    }                                                                                                     \
    template <typename T>                                                                                 \
    void Name(const LocalTensor<T>& dst, const LocalTensor<T>& a, const LocalTensor<T>& b,                \
              ttl::ascend::Mask mask, uint8_t repeats, const BinaryRepeatParams& strides, TTL_CALLER) {   \
        binary(ttl::ascend::Binary::Name, ttl::ascend::kType<T>, dst, a, {b},                             \
               ttl::ascend::Masked(mask, repeats, strides), #Name, site);                                 \
    }
#define TTL_WITH_SCALAR(Name, Operation)                                                                   \
    template <typename T>                                                                                  \
    void Name(const LocalTensor<T>& dst, const LocalTensor<T>& a, const T& scalar, int32_t count,          \
              TTL_CALLER) {                                                                                \
        binary(ttl::ascend::Binary::Operation, ttl::ascend::kType<T>, dst, a, {{}, &scalar}, count, #Name, \
               site);                                                                                      \
    }                                                                                                      \
    template <typename T>                                                                                  \
    void Name(const LocalTensor<T>& dst, const LocalTensor<T>& a, const T& scalar, ttl::ascend::Mask mask, \
              uint8_t repeats, const UnaryRepeatParams& strides, TTL_CALLER) {                             \
        binary(ttl::ascend::Binary::Operation, ttl::ascend::kType<T>, dst, a, {{}, &scalar},               \
               ttl::ascend::Masked(mask, repeats, strides), #Name, site);                                  \
    }
#define TTL_UNARY(Name)                                                                                      \
    template <typename T>                                                                                    \
    void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, int32_t count, TTL_CALLER) {             \
        unary(ttl::ascend::Unary::Name, ttl::ascend::kType<T>, dst, src, count, #Name, site);                \
    }                                                                                                        \
    template <typename T>                                                                                    \
    void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, ttl::ascend::Mask mask, uint8_t repeats, \
              const UnaryRepeatParams& strides, TTL_CALLER) {                                                \
        unary(ttl::ascend::Unary::Name, ttl::ascend::kType<T>, dst, src,                                     \
              ttl::ascend::Masked(mask, repeats, strides), #Name, site);                                     \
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
TTL_WITH_SCALAR(LeakyRelu, LeakyRelu)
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
void Duplicate(const LocalTensor<T>& dst, const T& scalar, ttl::ascend::Mask mask, uint8_t repeats,
               uint16_t blockStride, uint8_t repeatStride, TTL_CALLER) {
    duplicate(ttl::ascend::kType<T>, dst, &scalar,
              ttl::ascend::Masked(mask, repeats, {blockStride, 0, repeatStride, 0}), site);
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
    static_assert((sizeof(To) > 1 || std::is_same_v<To, uint8_t>) &&
                      (sizeof(From) > 1 || std::is_same_v<From, uint8_t>),
                  "of the 8-bit types, the host model casts only uint8_t");
    cast(mode, ttl::ascend::kType<To>, ttl::ascend::kType<From>, dst, src, count, site);
}

}  // namespace AscendC
