#include "api/library.h"

#include "floats.h"

namespace ttl::ascend {
namespace {

constexpr uint64_t kLeastPass = 256;

constexpr double kPi = 3.14159265358979323846;
constexpr float kHalfPi = kPi / 2, kHalfPiRest = kPi / 2 - kHalfPi;

// Each function takes the steps of the vendor's (asc-devkit, impl/adv_api/detail/{math,activation}/), with
// its constants and in float, so that it has the same error.

float clamp(float x, float limit) { return maximum(minimum(x, limit), -limit); }

// Highest power first.
template <size_t size>
float polynomial(float x, const float (&coefficients)[size]) {
    float total = coefficients[0];
    for (size_t i = 1; i < size; ++i) total = total * x + coefficients[i];
    return total;
}

// finish(x, e^(exponent(x))), with the exponentials taken together.
template <float (*exponent)(float), float (*finish)(float, float)>
void from_exp(const float* in, float* out, size_t count) {
    float powers[kChunk];
    for (size_t done = 0; done < count; done += kChunk) {
        const size_t size = std::min(kChunk, count - done);
        each<exponent>(in + done, powers, size);
        math::exp(powers, powers, size);
        zip(out + done, in + done, powers, size, [](float x, float power) { return finish(x, power); });
    }
}

float negated(float x) { return -x; }
float tanh_exponent(float x) { return 2 * clamp(x, 8.8f); }
float gelu_exponent(float x) { return -1.5957691216f * (x + 0.044715f * x * x * x); }
float tanh(float, float power) { return (power - 1) / (power + 1); }
float sigmoid(float, float power) { return 1 / (1 + power); }
float gated(float x, float power) { return x / (1 + power); }

float erf(float x) {
    x = clamp(x, 3.92f);
    const float above = polynomial(
        x * x, {0.053443748819f, 7.5517016694f, 101.62808918f, 1393.8061484f, 5063.791506f, 29639.384698f});
    const float below =
        polynomial(x * x, {1.f, 31.212858877f, 398.56963806f, 3023.124815f, 13243.365831f, 26267.224157f});
    return x * above / below;
}

// The sign, as a quotient that fades to 0 below 2^-100.
float soft_sign(float x) { return x * 0x1p62f / (std::fabs(x * 0x1p62f) + 0x1p-62f); }

float asin_series(float x, float square) {
    return x * polynomial(square, {143 / 10240.f, 231 / 13312.f, 63 / 2816.f, 35 / 1152.f, 5 / 112.f,
                                   3 / 40.f, 1 / 6.f, 1.f});
}

float asin(float x) {
    const float size = std::sqrt(x * x), cosine = std::sqrt(1 - x * x);
    const float small = asin_series(size, x * x), large = kHalfPi - asin_series(cosine, cosine * cosine);
    return (size < 0.70710678f ? small : large) * soft_sign(x);
}

float acos(float x) { return kHalfPi - asin(x); }

// The least of four series, about the angles 0, pi/8, pi/4 and 3 pi/8.
float atan(float x) {
    constexpr float kEighth = kPi / 8, kQuarter = kPi / 4, kTangent = 0.41421356237f;
    const auto series = [](float t) {
        return t * polynomial(t * t, {1 / 9.f, -1 / 7.f, 1 / 5.f, -1 / 3.f, 1.f});
    };
    const auto turned = [](float t, float by) { return std::fabs((t - by) / (t * by + 1)); };
    x = clamp(x, 10000);
    const float size = std::fabs(x), past = turned(size, 1), far = turned(past, kTangent);
    const float last =
        far * polynomial(far * far, {1 / 13.f, -1 / 11.f, 1 / 9.f, -1 / 7.f, 1 / 5.f, -1 / 3.f, 1.f});
    const float low = minimum(series(size), series(turned(size, kTangent)) + kEighth);
    return minimum(low, minimum(series(past) + kQuarter, last + kEighth + kQuarter)) * soft_sign(x);
}

// The vendor promises nothing for an angle past the largest half.
constexpr float kLargestAngle = 65504, kInversePi = 1 / kPi;
constexpr float kPiParts[] = {3.140625f, 9.670257568359375e-4f, 6.2771141529083e-7f, 1.2164491636213e-10f,
                              -1.02906232e-13f};

float sine(float rest, float half_turns) {
    const float series =
        polynomial(rest * rest, {2.604926501e-6f, -1.980894471e-4f, 8.33304934e-3f, -0.1666665792f, 1.f});
    return series * rest * (4 * std::floor(half_turns / 2) - 2 * half_turns + 1);
}

float sin(float x) {
    const float n = std::round(x * kInversePi);
    const float rest = x - n * kPiParts[0] - n * kPiParts[1] - n * kPiParts[2] - n * kPiParts[3];
    return std::fabs(x) <= kLargestAngle ? sine(rest, n) : NAN;
}

float cos(float x) {
    const float n = std::nearbyint(x * kInversePi + 0.5f);
    const float rough = x - n * kPiParts[0] - n * kPiParts[1] + kHalfPi;
    const float rest = rough - n * kPiParts[2] - n * kPiParts[3] - n * kPiParts[4] + kHalfPiRest;
    return std::fabs(x) <= kLargestAngle ? sine(rest, n) : NAN;
}

// A quotient whose divisor has the distances to the two nearest poles as factors.
float tan(float x) {
    const float n = std::nearbyint(x * kInversePi), rough = x - n * kPiParts[0] - n * kPiParts[1];
    const auto from_pole = [&](float side) {
        return rough + side * kHalfPi - n * kPiParts[2] + side * kHalfPiRest - n * kPiParts[3] -
               n * kPiParts[4];
    };
    const float rest = from_pole(0), square = rest * rest;
    const float above = polynomial(square, {0.0698520831552f, -6.87115736516f, 61.2036257281f}) * rest;
    const float below = (square - 24.8048928861f) * from_pole(1) * from_pole(-1);
    return std::fabs(x) < kLargestAngle ? above / below : NAN;
}

// These end in a Cast, which loses the sign of a zero.
float floor(float x) { return std::floor(x) + 0.0f; }
float ceil(float x) { return std::ceil(x) + 0.0f; }
float trunc(float x) { return std::trunc(x) + 0.0f; }
float frac(float x) { return x - trunc(x); }
float sign(float x) { return x > 0 ? 1 : x < 0 ? -1 : 0; }

struct Function {
    const char* name;
    // Scratch per byte of input, from asc-devkit's impl/adv_api/tiling/{math,activation}/.
    uint64_t float_scratch;
    uint64_t half_scratch;
    bool in_place;
    uint64_t steps;  // How many basic calls it is priced as: an assumption.
    math::Function* value;
};

// In the order of `Library`.
constexpr Function kFunctions[] = {
    {"Tanh", 1, 4, false, 10, from_exp<tanh_exponent, tanh>},
    {"Sigmoid", 1, 1, false, 7, from_exp<negated, sigmoid>},
    {"Gelu", 3, 6, true, 15, from_exp<gelu_exponent, gated>},
    {"Erf", 3, 8, false, 25, each<erf>},
    {"Silu", 0, 0, false, 6, from_exp<negated, gated>},
    {"Sin", 3, 8, false, 30, each<sin>},
    {"Cos", 3, 8, false, 30, each<cos>},
    {"Tan", 4, 10, false, 30, each<tan>},
    {"Asin", 2, 6, false, 30, each<asin>},
    {"Acos", 2, 6, false, 30, each<acos>},
    {"Atan", 5, 12, false, 30, each<atan>},
    {"Floor", 0, 2, false, 5, each<floor>},
    {"Ceil", 1, 2, false, 5, each<ceil>},
    {"Trunc", 1, 2, true, 5, each<trunc>},
    {"Frac", 0, 4, false, 5, each<frac>},
    {"Sign", 3, 3, false, 5, each<sign>},
};

}  // namespace

void library(Library which, Type type, Local dst, Local src, const AscendC::LocalTensor<uint8_t>* tmp,
             uint32_t count, Site site) {
    const Function& function = kFunctions[static_cast<int>(which)];
    const VectorCall call(function.name, site);
    call.require_floating(type);
    const uint64_t bytes = uint64_t{count} * size_of(type);
    const Span source{"src", src, bytes}, result{"dst", dst, bytes};
    const uint64_t factor = type == Type::Float ? function.float_scratch : function.half_scratch;
    const uint64_t least = (which == Library::Gelu ? function.float_scratch : factor) * kLeastPass;
    const uint64_t wanted = factor * std::max(bytes, kLeastPass);
    const uint64_t scratch = call.use_scratch(tmp, least, wanted, {source, result});
    // With less scratch than it wants, the function works in several passes.
    const uint64_t passes = scratch == 0 ? 1 : (wanted + scratch - 1) / scratch;
    call.charge(function.steps * (cost::vector_pass(count * sizeof(float)) + passes * cost::kVectorStart));
    const void* from = call.read(source);
    void* to = call.write(result);
    function.in_place ? call.require_same_or_apart(result, source) : call.require_apart(result, source);
    map(type, to, from, count, function.value);
}

}  // namespace ttl::ascend
