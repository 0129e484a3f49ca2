// The SFPU: one row for each op. It computes in f32, and DST narrows each result.
#include <cmath>
#include <cstring>

#include "engine.h"
#include "ttl/math.h"

namespace ttl::tensix {

struct SfpuOp {
    const char* name;
    uint32_t operands;
    Cycles cycles[2];  // By chip.
    void (*apply)(const float* const in[3], float scalar, float* out);
};

namespace {

// Three Newton steps on the mantissa, from a poor guess. Zero and infinity are numbers like any other.
inline float legacy_reciprocal(float x) {
    const float mantissa = float_of((bits_of(x) & 0x7FFFFF) | bits_of(0.5f));
    float y = 1.442695f;
    for (int step = 0; step < 3; ++step) y *= 2 - mantissa * y;
    const int32_t bits = static_cast<int32_t>(bits_of(y) + bits_of(0.5f) - (bits_of(x) & 0x7F800000));
    return std::copysign(bits < 0x800000 ? 0 : float_of(bits), x);
}

// The quotient of two polynomials, fitted for bf16.
inline float bf16_erf(float x) {
    x = smaller(larger(x, -10), 10);
    const float s = x * x;
    const float above = x * (1.1280932447f + s * (0.27609212279f + s * (4.5400281738e-2f + s * 7.4481184425e-4f)));
    const float below =
        1 + s * (0.57439188334f + s * (0.1367576481f + s * (8.2844606784e-3f + s * 2.4813862145e-5f)));
    return smaller(larger(above / below, -1), 1);
}

}  // namespace

namespace rows {

// A row in terms of the elements x, y and z of its operands and of its scalar s.
#define TTL_ROW(name, operands, cycles, expression)                                                      \
    extern const SfpuOp name##_row{#name, operands, cycles,                                              \
                                   [](const float* const in[3], [[maybe_unused]] float s, float* out) {  \
                                       const float *xs = in[0], *ys = in[1], *zs = in[2];                \
                                       for (uint32_t i = 0; i < kTileElements; ++i) {                    \
                                           [[maybe_unused]] const float x = xs[i], y = ys[i], z = zs[i]; \
                                           out[i] = expression;                                          \
                                       }                                                                 \
                                   }};

#define TTL_MATH_ROW(name, cycles)                                                                     \
    extern const SfpuOp name##_row{#name, 1, cycles, [](const float* const in[3], float, float* out) { \
                                       math::name(in[0], out, kTileElements);                          \
                                   }};

// The device's approximations are not reproduced. Keeping 6 mantissa bits stands for their loss.
#define TTL_FAST_ROW(name, cycles)                                                          \
    extern const SfpuOp fast_##name##_row{#name, 1, cycles,                                 \
                                          [](const float* const in[3], float, float* out) { \
                                              math::name(in[0], out, kTileElements);        \
                                              for (uint32_t i = 0; i < kTileElements; ++i)  \
                                                  out[i] = round_mantissa<6>(out[i]);       \
                                          }};

#define TTL_COMPARISON(name, op)             \
    TTL_ROW(name##z, 1, SIMPLE, x op 0)      \
    TTL_ROW(unary_##name, 1, SIMPLE, x op s) \
    TTL_ROW(name##_binary, 2, SIMPLE, x op y)

// Cycles for a tile on Wormhole and on Blackhole. The numbers were measured in tt-metal's pull requests
// 48925 (Wormhole), 49926 and 57292 (Blackhole). The two names are assumptions.
#define CYCLES(wormhole, blackhole) {wormhole, blackhole}
#define SIMPLE CYCLES(kSimple, kSimple)
#define OTHER CYCLES(kOther, kOther)
constexpr Cycles kSimple = cost::kSimpleSfpu, kOther = cost::kOtherSfpu;

TTL_MATH_ROW(exp, OTHER)
TTL_MATH_ROW(exp2, CYCLES(863, kOther))
TTL_MATH_ROW(expm1, OTHER)
TTL_MATH_ROW(log, OTHER)
TTL_MATH_ROW(tanh, CYCLES(767, 764))
TTL_MATH_ROW(sigmoid, CYCLES(kOther, 1247))
TTL_MATH_ROW(silu, CYCLES(1387, kOther))
TTL_MATH_ROW(gelu, CYCLES(kOther, 2847))
TTL_MATH_ROW(erf, OTHER)
TTL_MATH_ROW(sin, CYCLES(838, kOther))
TTL_MATH_ROW(cos, CYCLES(966, kOther))
TTL_MATH_ROW(tan, OTHER)
TTL_MATH_ROW(asin, OTHER)
TTL_MATH_ROW(acos, OTHER)
TTL_MATH_ROW(atan, CYCLES(kOther, 1672))
TTL_FAST_ROW(exp, OTHER)
TTL_FAST_ROW(erf, OTHER)
TTL_FAST_ROW(gelu, CYCLES(kOther, 221))

TTL_ROW(abs, 1, CYCLES(kSimple, 146), std::fabs(x))
TTL_ROW(negative, 1, SIMPLE, -x)
TTL_ROW(square, 1, SIMPLE, x* x)
TTL_ROW(relu, 1, SIMPLE, larger(x, 0))
TTL_ROW(sign, 1, SIMPLE, x > 0 ? 1 : x < 0 ? -1 : x == 0 ? 0 : x)
TTL_ROW(signbit, 1, CYCLES(kSimple, 180), static_cast<int32_t>(bits_of(x) >> 31))
TTL_ROW(sqrt, 1, OTHER, std::sqrt(x))
TTL_ROW(rsqrt, 1, OTHER, 1 / std::sqrt(x))
TTL_ROW(recip, 1, OTHER, 1 / x)
TTL_ROW(legacy_recip, 1, OTHER, legacy_reciprocal(x))
TTL_ROW(bf16_erf, 1, OTHER, bf16_erf(x))
TTL_ROW(floor, 1, CYCLES(520, 476), std::floor(x))
TTL_ROW(ceil, 1, OTHER, std::ceil(x))
TTL_ROW(trunc, 1, CYCLES(408, kOther), std::trunc(x))
TTL_ROW(frac, 1, OTHER, x - std::trunc(x))
TTL_ROW(softsign, 1, OTHER, x / (1 + std::fabs(x)))
TTL_ROW(hardsigmoid, 1, OTHER, smaller(larger(x / 6 + 0.5f, 0), 1))
TTL_ROW(to_bf16, 1, SIMPLE, round_to_bf16(x))
TTL_ROW(to_f32, 1, SIMPLE, x)
TTL_ROW(copy_dest, 1, SIMPLE, x)
TTL_ROW(fill, 0, SIMPLE, s)
TTL_ROW(where, 3, SIMPLE, x != 0 ? y : z)

TTL_ROW(add_unary, 1, SIMPLE, x + s)
TTL_ROW(sub_unary, 1, SIMPLE, x - s)
TTL_ROW(rsub_unary, 1, SIMPLE, s - x)
TTL_ROW(mul_unary, 1, SIMPLE, x* s)
TTL_ROW(div_unary, 1, SIMPLE, x* s)  // The caller passes the reciprocal.
TTL_ROW(unary_max, 1, SIMPLE, larger(x, s))
TTL_ROW(unary_min, 1, SIMPLE, smaller(x, s))

TTL_ROW(add_binary, 2, SIMPLE, x + y)
TTL_ROW(sub_binary, 2, SIMPLE, x - y)
TTL_ROW(rsub_binary, 2, SIMPLE, y - x)
TTL_ROW(mul_binary, 2, SIMPLE, x* y)
TTL_ROW(div_binary, 2, CYCLES(1347, kOther), x / y)
TTL_ROW(power_binary, 2, OTHER, std::pow(x, y))
TTL_ROW(binary_max, 2, SIMPLE, larger(x, y))
TTL_ROW(binary_min, 2, SIMPLE, smaller(x, y))

TTL_COMPARISON(eq, ==)
TTL_COMPARISON(ne, !=)
TTL_COMPARISON(lt, <)
TTL_COMPARISON(le, <=)
TTL_COMPARISON(gt, >)
TTL_COMPARISON(ge, >=)

}  // namespace rows

const Slot& sfpu_operand(const char* op, uint32_t index, Site site) {
    const Slot& slot = math_slot(index, site);
    TTL_REQUIRE(slot.defined, site,
                "the SFPU op %s reads DST slot %u, which holds nothing: no value survives a release", op,
                index);
    check_survived(slot, index, site);
    return slot;
}

void sfpu(const SfpuOp& op, const char* init, const SfpuOperands& operands, Site site) {
    Slot& out = math_slot(operands.out, site);
    TTL_REQUIRE(std::strcmp(init, engine.state.sfpu_init) == 0, site,
                "stale init: the SFPU op %s needs %s, but follows %s", op.name, init, engine.state.sfpu_init);
    const float* in[3] = {out.tile.values, out.tile.values, out.tile.values};
    std::optional<ckernel::ReduceDim> reduced;
    for (uint32_t i = 0; i < op.operands; ++i) {
        const Slot& slot = sfpu_operand(op.name, operands.in[i], site);
        in[i] = slot.tile.values;
        if (slot.reduced) reduced = slot.reduced;
    }
    Tile result;
    op.apply(in, float_of(operands.scalar_bits), result.values);
    store(out, [&](uint32_t i) { return result[i]; });
    out.reduced = reduced;
    this_core->kernel->math_clock += op.cycles[this_core->program.chip->column];
}

}  // namespace ttl::tensix
