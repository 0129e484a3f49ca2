#include "api/elementwise.h"

#include <functional>

#include "floats.h"

namespace ttl::ascend {
namespace {

using AscendC::CMPMODE;
using AscendC::SELMODE;

constexpr uint32_t kRepeatBytes = 256, kRepeatBlocks = kRepeatBytes / kBlock;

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

// The blocks of one repeat that a mask reaches, and in each a bit for every element that takes part.
std::array<uint32_t, kRepeatBlocks> lanes_of(const Call& call, Mask mask, uint32_t size) {
    const uint32_t per_block = kBlock / size;
    if (mask.bits == nullptr) call.require_range("mask", mask.count, 0, kRepeatBytes / size);
    call.require(mask.bits == nullptr || size == 2 || mask.bits[1] == 0, "parameter",
                 "a repeat has 64 elements of this type, so the mask's second word must be 0");
    std::array<uint32_t, kRepeatBlocks> lanes = {};
    for (uint32_t i = 0; i < kRepeatBytes / size; ++i) {
        lanes[i / per_block] |= (mask.bits ? mask.bits[i / 64] >> i % 64 & 1 : i < mask.count)
                                << i % per_block;
    }
    return lanes;
}

using Compute = std::function<void(void* dst, const void* a, const void* b, size_t count)>;

// Each repeat gathers its sources, computes on all elements, and stores those of the mask.
void run_masked(const VectorCall& call, uint32_t size, const Masked& masked, const Span* operands,
                int sources, const Compute& compute) {
    const auto lanes = lanes_of(call, masked.mask, size);
    for (int i = 0; i <= sources; ++i) call.locate(operands[i]);
    alignas(64) uint8_t staged[3][kRepeatBytes] = {};
    std::vector<bool> written(kUbBytes / kBlock);
    for (uint64_t repeat = 0; repeat < masked.repeats; ++repeat) {
        // Blocks that follow each other without a gap are checked as one.
        const auto blocks = [&](int i) {
            return masked.mask.bits == nullptr && masked.block_strides[i] == 1 ? kRepeatBlocks : 1;
        };
        const auto part = [&](int i, uint64_t block) {
            const uint64_t offset = repeat * masked.repeat_strides[i] + block * masked.block_strides[i];
            return Span{operands[i].role, operands[i].view.at(offset * kBlock),
                        (blocks(i) > 1 ? masked.mask.count : 32u - __builtin_clz(lanes[block])) * size};
        };
        for (int i = 1; i <= sources; ++i) {
            // The vendor allows a sum that stays in place: src1 on dst, with a repeat stride of 0.
            const bool may_follow = i == 2 && masked.repeat_strides[0] * masked.repeat_strides[2] == 0;
            for (uint32_t block = 0; block < kRepeatBlocks; block += blocks(i)) {
                if (lanes[block] == 0) continue;
                const Span source = part(i, block);
                std::memcpy(staged[i] + block * kBlock, call.read(source), source.bytes);
                for (uint64_t at = 0; at < source.bytes && !may_follow; at += kBlock) {
                    call.require(!written[(source.view.begin + at) / kBlock], "overlap",
                                 "a repeat reads what an earlier one wrote");
                }
            }
        }
        compute(staged[0], staged[1], staged[2], kRepeatBytes / size);
        for (uint32_t block = 0; block < kRepeatBlocks; block += blocks(0)) {
            if (lanes[block] == 0) continue;
            const Span result = part(0, block);
            uint8_t* to = call.write(result);
            for (uint64_t at = 0; at < result.bytes; at += kBlock)
                written[(result.view.begin + at) / kBlock] = true;
            if (masked.mask.bits == nullptr) {
                std::memcpy(to, staged[0] + block * kBlock, result.bytes);
                continue;
            }
            for (uint32_t at = 0; at < result.bytes; at += size) {
                if (lanes[block] >> at / size & 1)
                    std::memcpy(to + at, staged[0] + block * kBlock + at, size);
            }
        }
    }
}

// `operands` are dst and then that many `sources`, whose lengths the extent gives.
template <typename Function>
void run(const VectorCall& call, Type type, Extent extent, bool slow, std::array<Span, 3> operands,
         int sources, Function compute) {
    const uint32_t size = size_of(type);
    const uint64_t bytes =
        extent.masked ? extent.masked->repeats * kRepeatBytes : bytes_of(call, type, extent.count);
    call.charge(slow ? slow_pass(bytes / size) : cost::vector_pass(bytes));
    if (extent.masked) return run_masked(call, size, *extent.masked, operands.data(), sources, compute);
    for (Span& operand : operands) operand.bytes = bytes;
    const void* a = sources > 0 ? read_beside(call, operands[1], operands[0]) : nullptr;
    const void* b = sources > 1 ? read_beside(call, operands[2], operands[0]) : nullptr;
    compute(call.write(operands[0]), a, b, extent.count);
}

[[gnu::noinline]] void compute_binary(Binary operation, Type type, void* z, const void* x, const void* y,
                                      bool scalar, size_t count) {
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
        case Binary::LeakyRelu:
            return zip(type, z, x, x, count, [slope = load(type, y)](float value, float) {
                return value < 0 ? value * slope : value;
            });
    }
}

}  // namespace

void binary(Binary operation, Type type, Local dst, Local a, const Operand& b, Extent extent,
            const char* name, Site site) {
    const VectorCall call(name, site);
    if (operation == Binary::Div || operation == Binary::LeakyRelu) call.require_floating(type);
    call.require_type(type, {Type::Float, Type::Half, Type::Int32, Type::Int16});
    const bool scalar = b.scalar != nullptr;
    run(call, type, extent, operation == Binary::Div,
        {{{"dst", dst, 0}, {"src0", a, 0}, {"src1", b.tensor, 0}}}, scalar ? 1 : 2,
        [&](void* z, const void* x, const void* y, size_t count) {
            compute_binary(operation, type, z, x, scalar ? b.scalar : y, scalar, count);
        });
}

void unary(Unary operation, Type type, Local dst, Local src, Extent extent, const char* name, Site site) {
    const VectorCall call(name, site);
    call.require_floating(type);
    const bool slow = operation == Unary::Exp || operation == Unary::Ln || operation == Unary::Sqrt;
    run(call, type, extent, slow, {{{"dst", dst, 0}, {"src", src, 0}}}, 1,
        [&](void* to, const void* from, const void*, size_t count) {
            map(type, to, from, count, kUnary[static_cast<int>(operation)]);
        });
}

void duplicate(Type type, Local dst, const void* scalar, Extent extent, Site site) {
    const VectorCall call("Duplicate", site);
    call.require_movable(type);
    run(call, type, extent, false, {{{"dst", dst, 0}}}, 0,
        [&](void* to, const void*, const void*, size_t count) {
            (size_of(type) == 4 ? fill<uint32_t> : fill<uint16_t>)(to, scalar, count);
        });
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
