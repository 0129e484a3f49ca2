// Each function reduces its argument and sums a short series, without branches, so that its loop
// becomes vector code.
#include "ttl/math.h"

#include <algorithm>
#include <cmath>

#include "ttl/floats.h"

namespace ttl::math {
namespace {

constexpr double kPi = 3.14159265358979323846;
constexpr float kLog2E = 1.44269504f;
// ln 2 in two parts. The first is short, so that its product with an exponent is exact.
constexpr float kLn2High = 0x1.62e4p-1f;
constexpr float kLn2Low = static_cast<float>(0.69314718055994530942 - 0x1.62e4p-1);

// first + x * (second + x * (...))
template <typename... Rest>
TTL_LANE float series(float x, float first, Rest... rest) {
    if constexpr (sizeof...(rest) == 0) {
        return first;
    } else {
        return first + x * series(x, rest...);
    }
}

// NaN passes through.
TTL_LANE float clamp(float x, float low, float high) {
    x = x < low ? low : x;
    return x > high ? high : x;
}

// The integer nearest to a small number. Adding 1.5 * 2^23 leaves it in the low bits.
struct Nearest {
    float value;
    int32_t integer;

    TTL_LANE explicit Nearest(float x) {
        const float shifted = x + 0x1.8p23f;
        value = shifted - 0x1.8p23f;
        integer = static_cast<int32_t>(bits_of(shifted) - bits_of(0x1.8p23f));
    }
};

TTL_LANE float power_of_two(int32_t n) { return float_of(static_cast<uint32_t>(n + 127) << 23); }

// x * 2^n, in two steps so that the result may be subnormal or infinite.
TTL_LANE float scale(float x, int32_t n) { return x * power_of_two(n >> 1) * power_of_two(n - (n >> 1)); }

// e^r - 1 for |r| <= ln 2 / 2, by Taylor's series.
TTL_LANE float small_expm1(float r) {
    return r + r * r * series(r, 1 / 2.f, 1 / 6.f, 1 / 24.f, 1 / 120.f, 1 / 720.f, 1 / 5040.f);
}

TTL_LANE float exp_of(float x) {
    x = clamp(x, -105, 89);
    const Nearest n(x * kLog2E);
    return scale(1 + small_expm1(x - n.value * kLn2High - n.value * kLn2Low), n.integer);
}

TTL_LANE float exp2_of(float x) {
    x = clamp(x, -151, 129);
    const Nearest n(x);
    return scale(1 + small_expm1((x - n.value) * (kLn2High + kLn2Low)), n.integer);
}

TTL_LANE float expm1_of(float x) {
    x = clamp(x, -30, 89);
    const Nearest n(x * kLog2E);
    const float small = small_expm1(x - n.value * kLn2High - n.value * kLn2Low);
    const float half = power_of_two(n.integer - 1);
    return n.integer == 0 ? std::copysign(small, x) : 2 * (half * small + (half - 0.5f));
}

// With x = m * 2^n and m near 1, log m = 2 atanh((m - 1) / (m + 1)).
TTL_LANE float log_of(float x) {
    const bool subnormal = x < 0x1p-126f;
    const uint32_t bits = bits_of(subnormal ? x * 0x1p24f : x);
    const int32_t exponent = static_cast<int32_t>(bits - bits_of(0.70710678f)) >> 23;
    const float m = float_of(bits - (static_cast<uint32_t>(exponent) << 23));
    const float n = static_cast<float>(exponent) - (subnormal ? 24.f : 0.f);
    const float s = (m - 1) / (m + 1);
    const float log_m = s * series(s * s, 2.f, 2 / 3.f, 2 / 5.f, 2 / 7.f, 2 / 9.f);
    const float positive = x < INFINITY ? n * kLn2High + (log_m + n * kLn2Low) : x;
    const float other = x == 0 ? -INFINITY : NAN;
    return x > 0 ? positive : other;
}

TTL_LANE float tanh_of(float x) {
    const float grown = expm1_of(clamp(2 * std::fabs(x), 0, 40));
    return std::copysign(grown / (grown + 2), x);
}

TTL_LANE float sigmoid_of(float x) {
    const float small = exp_of(-std::fabs(x));
    return (x < 0 ? small : 1) / (1 + small);
}

// erfc(x) for x >= 0.4, given x^2. The coefficients are a least-squares fit of erfc(x) e^(x^2) / t on
// [0.4, 10.2], with a relative error of 2e-8.
TTL_LANE float erfc_tail(float x, float square) {
    const float t = 2 / (2 + x);
    return t * exp_of(-square) *
           series(t - 0.5f, 0.510791353f, 0.687160635f, 0.558943755f, 0.145775844f, -0.1720433f, -0.10392674f,
                  0.0975800261f, 0.0572812579f, -0.0684769006f, -0.0290250706f);
}

// erf(x) for |x| <= 0.5, by Taylor's series.
TTL_LANE float small_erf(float x) {
    return x * 1.12837917f * series(x * x, 1.f, -1 / 3.f, 1 / 10.f, -1 / 42.f, 1 / 216.f, -1 / 1320.f);
}

TTL_LANE float erf_of(float x) {
    const float small = small_erf(x), large = std::copysign(1 - erfc_tail(std::fabs(x), x * x), x);
    return std::fabs(x) < 0.5f ? small : large;
}

TTL_LANE float gelu_of(float x) {
    const float z = x * 0.707106781f;
    const float small = 1 + small_erf(z), tail = erfc_tail(std::fabs(z), 0.5f * x * x);
    const float large = x < 0 ? tail : 2 - tail;
    return 0.5f * x * (std::fabs(z) < 0.5f ? small : large);
}

// sin(x + quarter_turns * pi / 2) for |x| <= kLargestAngle.
constexpr float kLargestAngle = 65536;
TTL_LANE float sine_of(float x, int32_t quarter_turns) {
    const Nearest n(x * static_cast<float>(2 / kPi));
    const float r = static_cast<float>(double{x} - double{n.value} * (kPi / 2));
    const float sine = r * series(r * r, 1.f, -1 / 6.f, 1 / 120.f, -1 / 5040.f, 1 / 362880.f);
    const float cosine = series(r * r, 1.f, -1 / 2.f, 1 / 24.f, -1 / 720.f, 1 / 40320.f, -1 / 3628800.f);
    const uint32_t quadrant = static_cast<uint32_t>(n.integer + quarter_turns);
    return float_of(bits_of(quadrant & 1 ? cosine : sine) ^ (quadrant & 2) << 30);
}

template <typename Lane>
void map(const float* in, float* out, size_t count, Lane lane) {
    for (size_t i = 0; i < count; ++i) out[i] = lane(in[i]);
}

bool has_large_angle(const float* in, size_t count) {
    unsigned large = 0;
    for (size_t i = 0; i < count; ++i) large |= std::fabs(in[i]) > kLargestAngle;
    return large;
}

}  // namespace

#define TTL_MAP(name, expression)                                \
    void name(const float* in, float* out, size_t count) {       \
        map(in, out, count, [](float x) { return expression; }); \
    }

TTL_MAP(exp, exp_of(x))
TTL_MAP(exp2, exp2_of(x))
TTL_MAP(expm1, expm1_of(x))
TTL_MAP(log, log_of(x))
TTL_MAP(tanh, tanh_of(x))
TTL_MAP(sigmoid, sigmoid_of(x))
TTL_MAP(silu, sigmoid_of(x) * x)
TTL_MAP(erf, erf_of(x))
TTL_MAP(gelu, gelu_of(x))
TTL_MAP(tan, std::tan(x))
TTL_MAP(asin, std::asin(x))
TTL_MAP(acos, std::acos(x))
TTL_MAP(atan, std::atan(x))

void sin(const float* in, float* out, size_t count) {
    if (has_large_angle(in, count)) return map(in, out, count, [](float x) { return std::sin(x); });
    map(in, out, count, [](float x) { return sine_of(x, 0); });
}

void cos(const float* in, float* out, size_t count) {
    if (has_large_angle(in, count)) return map(in, out, count, [](float x) { return std::cos(x); });
    map(in, out, count, [](float x) { return sine_of(x, 1); });
}

}  // namespace ttl::math
