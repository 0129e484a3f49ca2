#include <algorithm>
#include <limits>

#include "api/elementwise.h"
#include "floats.h"

namespace ttl::ascend {
namespace {

using AscendC::RoundMode;

constexpr const char* kModeNames[] = {"CAST_NONE",  "CAST_RINT",  "CAST_FLOOR", "CAST_CEIL",
                                      "CAST_ROUND", "CAST_TRUNC", "CAST_ODD"};

bool is_supported(RoundMode mode, Type to, Type from) {
    if (from == Type::Int32 || to == Type::Byte) return mode != RoundMode::CAST_ODD;
    if (from != Type::Float) return mode == RoundMode::CAST_NONE;
    return to == Type::Half || (mode != RoundMode::CAST_NONE && mode != RoundMode::CAST_ODD);
}

// Finds the two neighbours of `x` in the narrow type from the nearest one, and picks by `mode`.
uint16_t round_by(float x, Type to, RoundMode mode) {
    const auto magnitude = [to](uint16_t bits) -> double {
        return std::fabs(to == Type::Half ? from_f16(bits) : from_bf16(bits));
    };
    const uint16_t nearest = to == Type::Half ? to_f16(x) : to_bf16(x);
    const double size = std::fabs(x);
    if (x != x || magnitude(nearest) == size) return nearest;
    const uint16_t inner = nearest - (magnitude(nearest) > size), outer = inner + 1;
    switch (mode) {
        case RoundMode::CAST_FLOOR: return x < 0 ? outer : inner;
        case RoundMode::CAST_CEIL: return x < 0 ? inner : outer;
        case RoundMode::CAST_TRUNC: return inner;
        case RoundMode::CAST_ODD: return inner | 1;
        case RoundMode::CAST_ROUND:
            return size - magnitude(inner) == magnitude(outer) - size ? outer : nearest;
        default: return nearest;
    }
}

// In chunks, because `dst` may start where `src` does.
void narrow_all(uint16_t* dst, const float* src, size_t count, Type to, RoundMode mode) {
    uint16_t chunk[kChunk];
    for (size_t done = 0; done < count; done += kChunk) {
        const size_t size = std::min(kChunk, count - done);
        if (mode == RoundMode::CAST_NONE || mode == RoundMode::CAST_RINT) {
            narrow(to, chunk, src + done, size);
        } else {
            for (size_t i = 0; i < size; ++i) chunk[i] = round_by(src[done + i], to, mode);
        }
        std::memcpy(dst + done, chunk, size * sizeof *chunk);
    }
}

// The device gives +0 for -0. That it does so for every result of zero is an assumption.
void round_all(void* dst, const void* src, size_t count, RoundMode mode) {
    const auto apply = [&](auto function) {
        zip(Type::Float, dst, src, src, count, [function](float x, float) { return function(x) + 0.0f; });
    };
    switch (mode) {
        case RoundMode::CAST_FLOOR: return apply([](float x) { return std::floor(x); });
        case RoundMode::CAST_CEIL: return apply([](float x) { return std::ceil(x); });
        case RoundMode::CAST_TRUNC: return apply([](float x) { return std::trunc(x); });
        case RoundMode::CAST_ROUND: return apply([](float x) { return std::round(x); });
        default: return apply([](float x) { return std::nearbyint(x); });
    }
}

// Out of range it saturates. That NaN gives 0 is an assumption.
template <typename Integer>
void to_integers(Integer* dst, Type from, const void* src, size_t count, RoundMode mode) {
    using Limits = std::numeric_limits<Integer>;
    float chunk[kChunk];
    for (size_t done = 0; done < count; done += kChunk) {
        const size_t size = std::min(kChunk, count - done);
        for (size_t i = 0; i < size; ++i) chunk[i] = load(from, src, done + i);
        round_all(chunk, chunk, size, mode);
        for (size_t i = 0; i < size; ++i) {
            const double x = chunk[i] == chunk[i] ? chunk[i] : 0;
            dst[done + i] = static_cast<Integer>(std::clamp<double>(x, Limits::min(), Limits::max()));
        }
    }
}

template <typename Integer>
void from_integers(Type to, void* dst, const void* src, size_t count) {
    for (size_t i = 0; i < count; ++i) {
        Integer x;
        std::memcpy(&x, static_cast<const Integer*>(src) + i, sizeof x);
        store(to, dst, i, static_cast<float>(x));
    }
}

}  // namespace

void cast(RoundMode mode, Type to, Type from, Local dst, Local src, uint32_t count, Site site) {
    const VectorCall call("Cast", site);
    const auto has = [=](Type type) { return to == type || from == type; };
    const bool has_bytes = has(Type::Byte), has_integers = to > Type::Bfloat16 || from > Type::Bfloat16;
    call.require(!has_integers || has_bytes || (has(Type::Int32) && has(Type::Float)), "type",
                 "of the casts of integers, only int32_t with float and uint8_t with half are modelled");
    call.require(has(has_bytes ? Type::Half : Type::Float), "type", "this chip has no cast from ",
                 name_of(from), " to ", name_of(to), ": go through ", has_bytes ? "half" : "float");
    call.require(is_supported(mode, to, from), "round-mode", "from ", name_of(from), " to ", name_of(to),
                 ", ", kModeNames[static_cast<int>(mode)],
                 " is not supported, and the device would write nothing");
    const Span source{"src", src, uint64_t{count} * size_of(from)},
        result{"dst", dst, uint64_t{count} * size_of(to)};
    call.charge(cost::vector_pass(count * std::max(size_of(from), size_of(to))));
    if (has_integers) {
        call.require(from != Type::Int32 || mode <= RoundMode::CAST_RINT, "round-mode",
                     "from int32_t, only rounding to nearest even is modelled");
        const uint8_t* in = call.read<uint8_t>(source);
        uint8_t* out = call.write<uint8_t>(result);
        from == Type::Byte ? call.require_apart(result, source) : call.require_same_or_apart(result, source);
        if (from == Type::Byte) return from_integers<uint8_t>(to, out, in, count);
        if (from == Type::Int32) return from_integers<int32_t>(to, out, in, count);
        if (to == Type::Byte) return to_integers(out, from, in, count, mode);
        return to_integers(reinterpret_cast<int32_t*>(out), from, in, count, mode);
    }
    if (from != Type::Float) {
        const uint16_t* elements = call.read<uint16_t>(source);
        float* wide = call.write<float>(result);
        call.require_apart(result, source);
        return widen(from, wide, elements, count);
    }
    const float* wide = call.read<float>(source);
    uint16_t* rounded = call.write<uint16_t>(result);
    call.require_same_or_apart(result, source);
    to == Type::Float ? round_all(rounded, wide, count, mode) : narrow_all(rounded, wide, count, to, mode);
}

}  // namespace ttl::ascend
