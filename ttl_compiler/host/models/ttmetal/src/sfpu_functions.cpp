// The functions that the SFPU approximates, with the errors of tt-metal's routines for Wormhole. Methods and
// coefficients are those of llk_sfpu/ in ttnn 0.74.0. Most have a cheaper form for a 16-bit DST.
#include "sfpu.h"

namespace ttl::tensix {
namespace {

constexpr float kLog2E = 1.442695f, kHalfPi = 1.57079637f;
// ln 2 in two parts. The first is short, so that its product with an exponent is exact.
constexpr float kLn2High = 0.693145752f, kLn2Low = 1.42860677e-6f;

// The chip's multiply-add keeps 27 bits of the product, and whether any more were set. A fused one stands
// in for it, and may differ in the last place, except where the sum cancels.
TTL_LANE float mad(float a, float b, float c) { return std::fma(a, b, c); }
TTL_LANE float cancelling_mad(float a, float b, float c) {
    const double exact = double{flushed(a)} * flushed(b), power = double{truncated(a, 0)} * truncated(b, 0);
    const uint64_t dropped = std::fabs(exact) < 2 * std::fabs(power) ? (1 << 26) - 1 : (1 << 25) - 1;
    const uint64_t bits = __builtin_bit_cast(uint64_t, exact);
    const uint64_t kept = (bits | ((bits & dropped) + dropped)) & ~dropped;
    return flushed_to_plus(static_cast<float>(__builtin_bit_cast(double, kept) + flushed(c)));
}

// first + x * (second + x * (...))
template <typename... Rest>
TTL_LANE float series(float x, float first, Rest... rest) {
    if constexpr (sizeof...(rest) == 0) {
        return first;
    } else {
        return mad(series(x, rest...), x, first);
    }
}

TTL_LANE int32_t exponent(float x) { return static_cast<int32_t>(bits_of(x) >> 23 & 255); }
TTL_LANE float with_exponent(float x, int32_t biased) {
    return float_of((bits_of(x) & ~kExponentBits) | static_cast<uint32_t>(biased & 255) << 23);
}
TTL_LANE float mantissa(float x) { return with_exponent(std::fabs(x), 127); }
TTL_LANE float clamp(float x, float low, float high) { return smaller(larger(x, low), high); }
TTL_LANE int32_t nearest(float small) {
    return static_cast<int32_t>(small + std::copysign(0.49999997f, small));
}
// `result`, but for a NaN, whose sign would be this processor's choice.
TTL_LANE float or_nan(float result, float sign) {
    return result != result ? std::copysign(NAN, sign) : result;
}

// By masks, since a choice would make the compiler branch round the work for `result`.
TTL_LANE float keeping_nan(float x, float result) {
    const uint32_t mask = -static_cast<uint32_t>(x != x);
    return float_of((bits_of(x) & mask) | (bits_of(result) & ~mask));
}

// Newton's steps on the mantissa. It gives 0 above 2^126, and so for NaN.
template <int kSteps>
TTL_LANE float reciprocal(float x) {
    const float m = -mantissa(x);
    float y = series(m, 2.12121248f, 1.45454597f, 0.323232502f);
    for (int step = 0; step < kSteps; ++step) y = mad(y, mad(m, y, 1), y);
    return std::copysign(flushed(y * flushed(float_of(~bits_of(x) & kExponentBits) / 2)), x);
}

// The older routine starts from a poor guess, and takes zero and infinity for ordinary numbers.
TTL_LANE float legacy_reciprocal(float x) {
    const float m = -mantissa(x) / 2;
    float y = kLog2E;
    for (int step = 0; step < 3; ++step) y *= mad(m, y, 2);
    const int32_t biased = exponent(y) - exponent(x) + 126;
    return std::copysign(biased < 0 ? 0 : with_exponent(y, biased), x);
}

// With a 32-bit DST the remainder corrects the quotient, and makes it NaN for an infinite divisor.
template <bool kWide>
TTL_LANE float quotient(float x, float y) {
    const float inverse = reciprocal<2>(y), rough = product(x, inverse);
    const float corrected = or_nan(mad(cancelling_mad(-rough, y, x), inverse, rough), y);
    const float result = kWide && exponent(rough) != 255 ? flushed_to_plus(corrected) : rough;
    return bits_of(y) ? result : bits_of(x) ? std::copysign(INFINITY, x) : NAN;
}

// The sign bit alone makes the result NaN, so that of -0 is.
template <bool kInverse>
TTL_LANE float root(float x) {
    const float a = flushed(x), guess = float_of(0x5F1110A0 - (bits_of(x) >> 1)), c = -guess * (a * guess);
    const float y = guess * mad(c, 2.2533049f + c, 2.2825186f), error = mad(-y, a * y, 1);
    const float first = kInverse ? y : a * y, finite = mad(error, first / 2, first);
    const float at_ends = kInverse ? float_of(kExponentBits - bits_of(x)) : x;
    const float result = (bits_of(x) == 0) | (x == INFINITY) ? at_ends : finite;
    return (rank(x) < 0) | (x != x) ? NAN : result;
}

// value * 2^n, or 0 or infinity beyond the normal numbers.
TTL_LANE float scaled(float value, int32_t n) {
    const int32_t biased = exponent(value) + n;
    const uint32_t is_normal = static_cast<uint32_t>(biased - 1) < 254;
    return with_exponent(float_of(bits_of(value) & -is_normal), std::min(std::max(biased, 0), 255));
}

TTL_LANE float exp_wide(float x) {
    const float a = clamp(x, -200, 200);
    const int32_t n = nearest(a * kLog2E);
    const float f = mad(n, -kLn2Low, mad(n, -kLn2High, a));
    const float y =
        series(f, 1.f, 1.f, 0.499999851f, 0.16666472f, 4.16695364e-2f, 8.37312452e-3f, 1.37805939e-3f);
    return keeping_nan(x, scaled(y, n));
}

TTL_LANE float exp2_wide(float x) {
    const float a = clamp(x, -200, 200);
    const int32_t n = nearest(a);
    const float y = series(a - n, 1.f, 0x1.62e42ep-1f, 0x1.ebfbap-3f, 0x1.c6afd8p-5f, 0x1.3b4p-7f,
                           0x1.5f4p-10f, 0x1.41cp-13f);
    return keeping_nan(x, scaled(y, n));
}

// 2^(biased - 127), by a parabola through each octave.
TTL_LANE float rough_exp2(float biased, float at_zero = 1.0017248f) {
    const int32_t fixed = static_cast<int32_t>(clamp(biased, 0, 255) * 0x1p23f);
    const float fraction = static_cast<int32_t>(fixed & kMantissaBits);
    return with_exponent(series(fraction, at_zero, 7.83963549e-8f, 4.79175014e-15f), fixed >> 23);
}

// A straight line through each octave, in 256 steps. It overflows into the sign.
TTL_LANE float fast_exp(float x) {
    const float steps = mad(larger(x, -88.5f), 256 * kLog2E, 32500.818359375f);
    return float_of(static_cast<uint32_t>(nearest(smaller(std::fabs(steps), 65535))) << 15);
}

template <bool kWide>
TTL_LANE float expm1_of(float x) {
    const float a = clamp(x, -200, 200), n = mad(a, kLog2E, 0x1.8p23f) - 0x1.8p23f;
    const float f = kWide ? mad(n, -kLn2Low, mad(n, -kLn2High, a)) : mad(n, -0.693147182f, a);
    const float curve = kWide ? series(f, 0.49999997f, 0.166666716f, 4.166680202e-2f, 8.333439939e-3f,
                                       1.39310793e-3f, 1.974105835e-4f)
                              : series(f, 0.5f, 0.1666259766f, 4.177856445e-2f, 8.361816406e-3f);
    const float small = mad(curve, f * f, f), half = with_exponent(1, static_cast<int32_t>(n) + 126);
    const float large = n < -124 ? -1 : n > 128 ? INFINITY : 2 * mad(half, small, half - 0.5f);
    return x != x ? x : n == 0 ? flushed_to_plus(small) : large;
}

template <bool kWide>
TTL_LANE float log_of(float x) {
    const int32_t n = static_cast<int32_t>(bits_of(x) - bits_of(0.75f)) >> 23;
    const float m = float_of(bits_of(x) - (static_cast<uint32_t>(n) << 23)) - 1;
    const float curve = kWide ? series(m, -0.5f, 0x1.555572p-2f, -0x1.00001ap-2f, 0x1.998p-3f, -0x1.55p-3f,
                                       0x1.274p-3f, -0x1.0c4p-3f, 0x1.b84p-4f, -0x1.92cp-5f)
                              : series(m, -0x1.008p-1f, 0x1.744p-2f, -0.25f);
    const float positive = x < INFINITY ? mad(n, 0.693147182f, mad(curve, m * m, m)) : x;
    return exponent(x) == 0 ? -INFINITY : (rank(x) < 0) ? NAN : positive;
}

template <bool kWide>
TTL_LANE float sigmoid(float x) {
    return kWide ? reciprocal<2>(1 + exp_wide(-x)) : reciprocal<1>(1 + rough_exp2(mad(-x, kLog2E, 127)));
}

TTL_LANE float tanh_wide(float x) {
    const float small =
        x * series(x * x, 0.99999994f, -0.333323598f, 0.133106694f, -5.21197654e-2f, 1.54979276e-2f);
    return x != x ? NAN : std::fabs(x) < 0.6f ? small : mad(2, sigmoid<true>(2 * x), -1);
}

TTL_LANE float tanh_narrow(float x) {
    const float a = smaller(std::fabs(x), 100);
    const float y = a * series(a, 0.999004364f, 3.08974385e-2f, -0.489065975f, 0.281917632f, -6.66490197e-2f,
                               5.87673392e-3f);
    return std::copysign(smaller(y, 1), x);
}

// A quotient of polynomials. Only INP_FLOAT32 selects the fit for f32, whatever DST's width.
template <bool kForF32, int kSteps>
TTL_LANE float erf_of(float x) {
    const float a = std::copysign(smaller(std::fabs(x), 10), x), s = a * a;
    const float above = kForF32
                            ? series(s, 1.1283791065f, 0.21477432549f, 6.213343516e-2f, 5.6230435148e-3f,
                                     6.1307044234e-4f, 1.7678321456e-5f, 2.7384647439e-8f, -2.8632063387e-10f)
                            : series(s, 1.1280932447f, 0.27609212279f, 4.5400281738e-2f, 7.4481184425e-4f);
    const float below =
        kForF32 ? series(s, 1.f, 0.52367275953f, 0.12961706519f, 1.9642570987e-2f, 1.9545555115e-3f,
                         1.3179056987e-4f, 1.3156344494e-6f, -3.5153888689e-9f, -6.7350725691e-12f)
                : series(s, 1.f, 0.57439188334f, 0.1367576481f, 8.2844606784e-3f, 2.4813862145e-5f);
    return clamp(flushed_to_plus(flushed(a) * above * reciprocal<kSteps>(below)), -1, 1);
}

// 1 + erf cancels in the negative tail, which is cut to 0 below this.
constexpr float kGeluEnd = -5.54259443f;

TTL_LANE float gelu_wide(float x) {
    const float erf = erf_of<true, 2>(x * 0.707106781f);
    return rank(x) > rank(kGeluEnd) ? product(x, erf == -1 ? 0x1p-25f : mad(0.5f, erf, 0.5f)) : 0;
}

TTL_LANE float gelu_narrow(float x) {
    const float s = x * x, density = rough_exp2(mad(s, -0.72134752f, 127));
    const float tail =
        mad(density, series(x, 0.30369991064f, 9.5413386822e-2f, 1.3809983619e-2f, 7.5950479368e-4f),
            0.375f) -
        0.375f;
    const float odd = series(s, 0.39894227818f, -6.6361041488e-2f, 9.7720050615e-3f, -1.0717806322e-3f,
                             8.1812159812e-5f, -3.8082057209e-6f, 7.9821413868e-8f);
    const float weight = x < -3.125f ? tail : x < 2.78125f ? mad(x, odd, 0.5f) : 1;
    return rank(x) > rank(kGeluEnd) ? x * weight : 0;
}

// Six straight lines.
TTL_LANE float fast_gelu(float x) {
    const float a = std::fabs(x);
    float even = a / 2;
    even = a < 3 ? mad(a, 0.5400390625f, -0.11938476562f) : even;
    even = a < 2 ? mad(a, 0.60986328125f, -0.26342773438f) : even;
    even = a < 1.5f ? mad(a, 0.61865234375f, -0.27954101562f) : even;
    even = a < 1 ? mad(a, 0.49389648438f, -0.16040039062f) : even;
    even = a < 0.5f ? mad(a, 0.19274902344f, -1.0442733765e-4f) : even;
    return sum(x / 2, even);
}

// x - n * pi / 2, with pi in four parts. Their products with n stop being exact as n grows.
TTL_LANE float reduced_angle(float x, float n) {
    x = cancelling_mad(n, -0x1.fbp-12f, cancelling_mad(n, -0x1.92p0f, x));
    return cancelling_mad(n, -0x1.0b4612p-34f, cancelling_mad(n, -0x1.51p-22f, x));
}

// Adding this leaves the nearest integer in the low bits.
constexpr float kShifter = 0x1.8p23f;

template <bool kWide, bool kCosine>
TTL_LANE float sine(float x) {
    const float shifted = kCosine ? cancelling_mad(x, 0.318309873f, 0.5f) + kShifter
                                  : cancelling_mad(x, 0.318309873f, kShifter);
    const float angle = reduced_angle(x, 2 * (shifted - kShifter) - kCosine), s = angle * angle;
    const float a = float_of(bits_of(angle) ^ bits_of(shifted) << 31);
    const float curve = kWide ? series(s, -0x1.55554cp-3f, 0x1.110edap-7f, -0x1.9f70fp-13f, 0x1.5dc908p-19f)
                              : series(s, -0x1.5554a4p-3f, 0x1.10c2a2p-7f, -0x1.8b10a4p-13f);
    return or_nan(mad(curve, a * s, a), 1);
}

template <bool kWide>
TTL_LANE float tangent(float x) {
    const float shifted = cancelling_mad(x, 0.636619747f, kShifter), a = reduced_angle(x, shifted - kShifter),
                s = a * a;
    const float curve = kWide ? series(s, 0x1.555556p-2f, 0x1.111072p-3f, 0x1.ba5716p-5f, 0x1.620abcp-6f,
                                       0x1.4787dp-7f, 0x1.2b404p-10f, 0x1.fa9f82p-9f)
                              : series(s, 0x1.55953p-2f, 0x1.02b98p-3f, 0x1.4f1f4ep-4f);
    const float even = mad(curve * s, a, a), rough = -reciprocal<1>(even);
    const float error = mad(mad(curve * s, a, a - even), rough, mad(even, rough, 1));
    return or_nan(bits_of(shifted) & 1 ? kWide ? mad(error, rough, rough) : rough : even, 1);
}

// Near 1 it rests on a root with two Newton steps, which is off by up to 5e-6.
template <bool kWide>
TTL_LANE float arcsine(float x) {
    const float size = std::fabs(x), rest = (1 - size) / 2;
    float y = float_of(0x5F370000 - (bits_of(rest) >> 1));
    for (int step = 0; step < 2; ++step) y *= mad(y * y, rest * -0.5f, 1.5f);
    const float a = size <= 0.625f ? flushed(size) : rest == 0 ? 0 : y * rest, s = a * a;
    const float near_zero =
        a * (kWide ? series(s, 1.f, 1 / 6.f, 3 / 40.f, 5 / 112.f, 35 / 1152.f, 63 / 2816.f, 231 / 13312.f,
                            143 / 10240.f, 6435 / 557056.f, 12155 / 1245184.f)
                   : series(s, 0.999978602f, 0.167712256f, 6.38126284e-2f, 8.31488445e-2f));
    return size <= 1 ? std::copysign(size <= 0.625f ? near_zero : kHalfPi - 2 * near_zero, x) : NAN;
}

template <bool kWide>
TTL_LANE float arctangent(float x) {
    const float size = std::fabs(flushed(x)), a = size > 1 ? reciprocal<2>(size) : size, s = a * a;
    const float near_zero =
        a * (kWide ? series(s, 1.f, -0.333331436f, 0.199935794f, -0.142095789f, 0.106604725f, -7.54088834e-2f,
                            4.30826172e-2f, -1.62907355e-2f, 2.90188403e-3f)
                   : series(s, 0.999787867f, -0.325808585f, 0.155579001f, -4.4326745e-2f));
    return x != x ? NAN : std::copysign(size > 1 ? kHalfPi - near_zero : near_zero, x);
}

// |x|^y as exp(y log |x|). Both logarithms are good to about three digits.
TTL_LANE float power_wide(float x, float y) {
    const bool halved = mantissa(x) >= 1.41421354f;
    const float m = halved ? mantissa(x) / 2 : mantissa(x);
    float inverse = mad(m + 1, -0.242640687f, 1);
    for (int step = 0; step < 2; ++step) inverse *= mad(m + 1, -inverse, 2);
    const float z = (m - 1) * inverse;
    const float log_m = 2 * (z * series(z * z, 1.f, 1 / 3.f, 1 / 5.f, 1 / 7.f, 1 / 9.f, 1 / 11.f));
    return exp_wide(product(y, mad(log_m, kLog2E, exponent(x) - 127 + halved)) * 0.693147182f);
}

TTL_LANE float power_narrow(float x, float y) {
    const float log_m = series(mantissa(x), -0x1.952992p0f, 0x2.4f5388p0f, -0xd.e712ap-4f, 0x2.44734p-4f);
    return nearest_bf16(rough_exp2(sum(product(y, mad(log_m, kLog2E, exponent(x) - 127)), 127)));
}

TTL_LANE float signed_power(float size, float x, float y) {
    const int32_t whole = nearest(clamp(y, -32767, 32767));
    const float negative = whole != y ? NAN : whole & 1 ? -size : size;
    return (bits_of(x) == 0) & (rank(y) < 0) ? NAN : (rank(x) < 0) ? negative : size;
}

}  // namespace

namespace rows {

// The usual shape: the form for a 16-bit DST is rounded, with ties away from zero.
#define TTL_FUNCTION(name, cycles, wide, narrow) TTL_ROW_BY_WIDTH(name, 1, cycles, wide, nearest_bf16(narrow))
constexpr Cycles kSimple = cost::kSimpleSfpu, kOther = cost::kOtherSfpu;

#define TTL_UNARY(name, cycles, ...) TTL_ROW(name, 1, cycles, (__VA_ARGS__))
#define TTL_UNARY_BY_WIDTH TTL_FUNCTION
#define TTL_ROUNDING TTL_UNARY
#define TTL_DEFINE_ROWS
#include "tensix/unary_ops.inc"

TTL_FUNCTION(recip, OTHER, reciprocal<2>(x), reciprocal<1>(x))
TTL_FUNCTION(legacy_recip, OTHER, legacy_reciprocal(x), legacy_reciprocal(x))
TTL_FUNCTION(exp, OTHER, exp_wide(x), rough_exp2(mad(x, kLog2E, 127), 1.001953125f))
TTL_FUNCTION(gelu, CYCLES(kOther, 2847), gelu_wide(x), gelu_narrow(x))

TTL_ROW(erf, 1, OTHER, (erf_of<true, 2>(x)))
TTL_ROW(fast_erf, 1, OTHER, (erf_of<true, 1>(x)))
TTL_ROW(bf16_erf, 1, OTHER, (erf_of<false, 2>(x)))
TTL_ROW(fast_bf16_erf, 1, OTHER, (erf_of<false, 1>(x)))
TTL_ROW(fast_exp, 1, OTHER, fast_exp(x))
TTL_ROW(fast_gelu, 1, CYCLES(kOther, 221), fast_gelu(x))

TTL_ROW_BY_WIDTH(div_binary, 2, CYCLES(1347, kOther), quotient<true>(x, y),
                 round_to_bf16(quotient<false>(x, y)))
TTL_ROW_BY_WIDTH(power_binary, 2, OTHER, signed_power(power_wide(x, y), x, y),
                 signed_power(power_narrow(x, y), x, y))

}  // namespace rows
}  // namespace ttl::tensix
