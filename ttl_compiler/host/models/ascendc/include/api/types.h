// Element types and enumerations.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "ttl/fault.h"
#include "ttl/floats.h"

// The last parameter of a call, which records the line that made it.
#define TTL_CALLER ::ttl::Site site = ::ttl::Site::here()

// Converts to and from float, as on the device, and like there has no scalar arithmetic.
class half {
public:
    half() = default;
    template <typename T, typename = std::enable_if_t<std::is_arithmetic_v<T>>>
    half(T value) : bits_(ttl::to_f16(static_cast<float>(value))) {}
    operator float() const { return ttl::from_f16(bits_); }

private:
    uint16_t bits_;
};

template <typename A, typename B>
using IfEitherIsHalf = std::enable_if_t<std::is_same_v<A, half> || std::is_same_v<B, half>>;
template <typename A, typename B>
IfEitherIsHalf<A, B> operator+(A, B) = delete;
template <typename A, typename B>
IfEitherIsHalf<A, B> operator-(A, B) = delete;
template <typename A, typename B>
IfEitherIsHalf<A, B> operator*(A, B) = delete;
template <typename A, typename B>
IfEitherIsHalf<A, B> operator/(A, B) = delete;

// A C++ cast of this type crashes the device's compiler, so it has none: use ToFloat and ToBfloat16.
struct bfloat16_t {
    struct LiteralZero;
    bfloat16_t() = default;
    bfloat16_t(LiteralZero*) : bits(0) {}
    uint16_t bits;
};

// In the order of `KERNEL_TYPES` in targets/ascendc/runner.py.
enum KernelMetaType {
    KERNEL_TYPE_AIV_ONLY,
    KERNEL_TYPE_AIC_ONLY,
    KERNEL_TYPE_MIX_AIC_1_1,
    KERNEL_TYPE_MIX_AIC_1_2
};
enum pipe_t { PIPE_S, PIPE_V, PIPE_MTE2, PIPE_MTE3, PIPE_MTE1, PIPE_M, PIPE_FIX, PIPE_ALL };
enum event_t { EVENT_ID0, EVENT_ID1, EVENT_ID2, EVENT_ID3, EVENT_ID4, EVENT_ID5, EVENT_ID6, EVENT_ID7 };

namespace AscendC {

inline float ToFloat(const bfloat16_t& value) { return ttl::from_bf16(value.bits); }
inline bfloat16_t ToBfloat16(const float& value) {
    bfloat16_t rounded;
    rounded.bits = ttl::to_bf16(value);
    return rounded;
}

inline constexpr uint16_t ONE_BLK_SIZE = 32;

template <typename A, typename B>
using IsSameType = std::is_same<A, B>;

// How the vendor's code spells infinity and NaN.
template <typename T, typename U>
U GetScalarBitcodeValue(T bits) {
    static_assert(sizeof(T) == sizeof(U), "the model takes only types of one size");
    U value;
    __builtin_memcpy(static_cast<void*>(&value), &bits, sizeof value);
    return value;
}

enum class TPosition : uint8_t { GM, VECIN, VECOUT, VECCALC, A1, B1, C1, A2, B2, C2, CO1 };
enum class Hardware : uint8_t { UB, L1, L0A, L0B, L0C, BIAS };
using QuePosition = TPosition;
using TEventID = int8_t;

#define TTL_EVENT(from, to) from##_##to = PIPE_##from * PIPE_ALL + PIPE_##to
// clang-format off
enum class HardEvent : uint8_t {
    TTL_EVENT(S, V), TTL_EVENT(S, MTE2), TTL_EVENT(S, MTE3), TTL_EVENT(V, S),
    TTL_EVENT(V, MTE2), TTL_EVENT(V, MTE3), TTL_EVENT(MTE2, S), TTL_EVENT(MTE2, V),
    TTL_EVENT(MTE2, MTE3), TTL_EVENT(MTE3, S), TTL_EVENT(MTE3, V), TTL_EVENT(MTE3, MTE2),
    TTL_EVENT(MTE2, MTE1), TTL_EVENT(MTE2, M), TTL_EVENT(MTE2, FIX), TTL_EVENT(MTE1, MTE2),
    TTL_EVENT(MTE1, M), TTL_EVENT(MTE1, FIX), TTL_EVENT(M, S), TTL_EVENT(M, MTE2),
    TTL_EVENT(M, MTE1), TTL_EVENT(M, FIX), TTL_EVENT(FIX, S), TTL_EVENT(FIX, MTE2),
    TTL_EVENT(FIX, MTE1), TTL_EVENT(FIX, M), TTL_EVENT(FIX, FIX),
};
// clang-format on
#undef TTL_EVENT

enum class CacheMode { CACHE_MODE_DISABLE, CACHE_MODE_NORMAL };
enum class CacheRwMode { READ = 1, WRITE, RW };

enum class RoundMode : uint8_t {
    CAST_NONE,
    CAST_RINT,
    CAST_FLOOR,
    CAST_CEIL,
    CAST_ROUND,
    CAST_TRUNC,
    CAST_ODD
};
enum class CMPMODE : uint8_t { LT, GT, EQ, LE, GE, NE };
enum class SELMODE : uint8_t { VSEL_CMPMASK_SPR, VSEL_TENSOR_SCALAR_MODE, VSEL_TENSOR_TENSOR_MODE };
enum class ReduceOrder { ORDER_VALUE_INDEX, ORDER_INDEX_VALUE, ORDER_ONLY_VALUE, ORDER_ONLY_INDEX };

}  // namespace AscendC

namespace ttl::ascend {

// An element type, as the model's untemplated functions take it.
enum class Type : uint8_t { Float, Half, Bfloat16, Int32, Uint32, Int16, Uint16, Byte, Other };

template <typename T>
inline constexpr Type kType = sizeof(T) == 1 ? Type::Byte : Type::Other;
template <>
inline constexpr Type kType<float> = Type::Float;
template <>
inline constexpr Type kType<half> = Type::Half;
template <>
inline constexpr Type kType<bfloat16_t> = Type::Bfloat16;
template <>
inline constexpr Type kType<int32_t> = Type::Int32;
template <>
inline constexpr Type kType<uint32_t> = Type::Uint32;
template <>
inline constexpr Type kType<int16_t> = Type::Int16;
template <>
inline constexpr Type kType<uint16_t> = Type::Uint16;

constexpr AscendC::Hardware memory_at(AscendC::TPosition position) {
    using AscendC::Hardware, AscendC::TPosition;
    if (position <= TPosition::VECCALC) return Hardware::UB;
    if (position <= TPosition::C1) return Hardware::L1;
    if (position == TPosition::A2) return Hardware::L0A;
    if (position == TPosition::B2) return Hardware::L0B;
    return position == TPosition::C2 ? Hardware::BIAS : Hardware::L0C;
}

// For a static_assert that fails only where its template is used.
template <typename...>
inline constexpr bool kNever = false;

}  // namespace ttl::ascend
