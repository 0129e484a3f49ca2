#include "api/elementwise.h"

#include <functional>

#include "floats.h"

namespace ttl::ascend {
namespace {

using AscendC::CMPMODE;
using AscendC::SELMODE;

constexpr uint32_t kRepeatBytes = 256;

uint64_t bytes_of(const Call& call, Type type, int32_t count) {
    call.require(count >= 0, "parameter", "the count is ", count);
    return static_cast<uint64_t>(count) * size_of(type);
}

uint64_t slow_pass(uint64_t count) {
    return (count + cost::kSlowElementsPerCycle - 1) / cost::kSlowElementsPerCycle;
}

const uint8_t* read_beside(const VectorCall& call, const Span& source, const Span& dst) {
    const uint8_t* data = call.read(source);
    call.require_same_or_apart(dst, source);
    return data;
}

// Rsqrt and Reciprocal miss the vendor's own accuracy targets. That they give 9 bits is an assumption.
float reciprocal(float x) { return round_mantissa<8>(1 / x); }
float rsqrt(float x) { return reciprocal(std::sqrt(x)); }
float square_root(float x) { return std::sqrt(x); }
float absolute(float x) { return std::fabs(x); }
float relu(float x) { return maximum(x, 0.0f); }

// In the order of `Unary`.
constexpr math::Function* kUnary[] = {math::exp,        math::log,      each<square_root>, each<rsqrt>,
                                      each<reciprocal>, each<absolute>, each<relu>};

template <typename Integer, typename Function>
void zip_integers(void* dst, const void* a, const void* b, bool scalar, size_t count, Function function) {
    for (size_t i = 0; i < count; ++i) {
        const int64_t x = static_cast<const Integer*>(a)[i],
                      y = static_cast<const Integer*>(b)[scalar ? 0 : i];
        static_cast<Integer*>(dst)[i] = static_cast<Integer>(function(x, y));
    }
}

template <typename Element>
void fill(void* dst, const void* scalar, size_t count) {
    Element value;
    std::memcpy(&value, scalar, sizeof value);
    std::fill_n(static_cast<Element*>(dst), count, value);
}

template <typename Test>
void compare_all(Type type, uint8_t* dst, const uint8_t* a, const uint8_t* b, bool scalar, size_t count,
                 Test test) {
    for (size_t first = 0; first < count; first += 8) {
        uint8_t bits = 0;
        for (size_t i = 0; i < 8; ++i)
            bits |= test(load(type, a, first + i), load(type, b, scalar ? 0 : first + i)) << i;
        dst[first / 8] = bits;
    }
}

template <typename Element>
void select_all(void* dst, const uint8_t* mask, size_t period, const void* a, const void* b, bool scalar,
                size_t count) {
    for (size_t i = 0; i < count; ++i) {
        const size_t bit = i & (period - 1);
        const Element chosen[] = {static_cast<const Element*>(b)[scalar ? 0 : i],
                                  static_cast<const Element*>(a)[i]};
        static_cast<Element*>(dst)[i] = chosen[mask[bit / 8] >> bit % 8 & 1];
    }
}

}  // namespace

void binary(Binary operation, Type type, Local dst, Local a, const Operand& b, int32_t count,
            const char* name, Site site) {
    const VectorCall call(name, site);
    if (operation == Binary::Div) call.require_floating(type);
    call.require_type(type, {Type::Float, Type::Half, Type::Int32, Type::Int16});
    const Span result{"dst", dst, bytes_of(call, type, count)};
    call.charge(operation == Binary::Div ? slow_pass(count) : cost::vector_pass(result.bytes));
    const bool scalar = b.scalar != nullptr;
    const void* x = read_beside(call, {"src0", a, result.bytes}, result);
    const void* y = scalar ? b.scalar : read_beside(call, {"src1", b.tensor, result.bytes}, result);
    void* z = call.write(result);

    const auto apply = [&](auto function) {
        if (type == Type::Int32) return zip_integers<int32_t>(z, x, y, scalar, count, function);
        if (type == Type::Int16) return zip_integers<int16_t>(z, x, y, scalar, count, function);
        if (!scalar) return zip(type, z, x, y, count, function);
        zip(type, z, x, x, count,
            [function, right = load(type, y)](float left, float) { return function(left, right); });
    };
    switch (operation) {
        case Binary::Add: return apply(std::plus());
        case Binary::Sub: return apply(std::minus());
        case Binary::Mul: return apply(std::multiplies());
        case Binary::Div: return zip(type, z, x, y, count, std::divides());
        case Binary::Max: return apply([](auto left, auto right) { return maximum(left, right); });
        case Binary::Min: return apply([](auto left, auto right) { return minimum(left, right); });
    }
}

void unary(Unary operation, Type type, Local dst, Local src, int32_t count, const char* name, Site site) {
    const VectorCall call(name, site);
    call.require_floating(type);
    const Span result{"dst", dst, bytes_of(call, type, count)};
    const bool slow = operation == Unary::Exp || operation == Unary::Ln || operation == Unary::Sqrt;
    call.charge(slow ? slow_pass(count) : cost::vector_pass(result.bytes));
    const void* from = read_beside(call, {"src", src, result.bytes}, result);
    map(type, call.write(result), from, count, kUnary[static_cast<int>(operation)]);
}

void duplicate(Type type, Local dst, const void* scalar, int32_t count, Site site) {
    const VectorCall call("Duplicate", site);
    call.require_movable(type);
    const Span result{"dst", dst, bytes_of(call, type, count)};
    call.charge(cost::vector_pass(result.bytes));
    (size_of(type) == 4 ? fill<uint32_t> : fill<uint16_t>)(call.write(result), scalar, count);
}

void compare(CMPMODE mode, Type type, Local dst, Local a, const Operand& b, uint32_t count, Site site) {
    const bool scalar = b.scalar != nullptr;
    const VectorCall call(scalar ? "CompareScalar" : "Compare", site);
    call.require_floating(type);
    const uint64_t bytes = uint64_t{count} * size_of(type);
    call.require(bytes % kRepeatBytes == 0, "parameter", "the count covers ", bytes,
                 " bytes, and the device skips what does not fill a multiple of ", kRepeatBytes);
    call.charge(cost::vector_pass(bytes));
    const Span result{"dst", dst, count / 8};
    const uint8_t* x = read_beside(call, {"src0", a, bytes}, result);
    const uint8_t* y =
        scalar ? static_cast<const uint8_t*>(b.scalar) : read_beside(call, {"src1", b.tensor, bytes}, result);
    uint8_t* bits = call.write(result);

    const auto apply = [&](auto test) { compare_all(type, bits, x, y, scalar, count, test); };
    switch (mode) {
        case CMPMODE::LT: return apply(std::less());
        case CMPMODE::GT: return apply(std::greater());
        case CMPMODE::EQ: return apply(std::equal_to());
        case CMPMODE::LE: return apply(std::less_equal());
        case CMPMODE::GE: return apply(std::greater_equal());
        // Unlike IEEE's, this too is false for a NaN.
        case CMPMODE::NE: return apply([](float left, float right) { return left < right || left > right; });
    }
}

void select(SELMODE mode, Type type, Local dst, Local mask, Local a, const Operand& b, uint32_t count,
            Site site) {
    const VectorCall call("Select", site);
    call.require_floating(type);
    const bool scalar = b.scalar != nullptr;
    call.require(scalar == (mode == SELMODE::VSEL_TENSOR_SCALAR_MODE), "parameter",
                 "VSEL_TENSOR_SCALAR_MODE goes with a scalar src1, and the other modes with a tensor");
    // VSEL_CMPMASK_SPR uses the mask bits of the first repeat for every repeat.
    const size_t period = mode == SELMODE::VSEL_CMPMASK_SPR ? kRepeatBytes / size_of(type) : size_t{1} << 32;
    const Span result{"dst", dst, uint64_t{count} * size_of(type)};
    const Span choice{"the mask", mask, (std::min<size_t>(count, period) + 7) / 8};
    call.charge(cost::vector_pass(result.bytes));
    const uint8_t* bits = call.read(choice);
    call.require_apart(result, choice);
    const void* x = read_beside(call, {"src0", a, result.bytes}, result);
    const void* y = scalar ? b.scalar : read_beside(call, {"src1", b.tensor, result.bytes}, result);
    (type == Type::Float ? select_all<uint32_t> : select_all<uint16_t>)(call.write(result), bits, period, x,
                                                                        y, scalar, count);
}

}  // namespace ttl::ascend
