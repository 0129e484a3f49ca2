// The chip works in fixed point: it aligns its terms to the largest exponent, and rounds each. Here that is
// done in floating point, in loops that become vector code. `Real` is float where every value is far from
// the ends of its range, and else double, which has room for the numbers beyond them.
#include "fpu_arithmetic.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

#ifdef __FMA__
#include <immintrin.h>
#endif

namespace ttl::tensix::fpu {
namespace {

constexpr uint32_t kFaceElements = kFace * kFace;
constexpr uint32_t kGroup = 8;  // Products that share an exponent.
constexpr uint32_t kRows = 8;   // Of DST, in one instruction.
constexpr uint32_t kStrip = kRows * kFace;

template <typename Real>
struct Number {
    using Bits = std::conditional_t<sizeof(Real) == 4, uint32_t, uint64_t>;
    static constexpr int kMantissa = std::numeric_limits<Real>::digits - 1;
    static constexpr bool kMeetsLimits = sizeof(Real) > 4;
    static constexpr Real kLeastPower = kMeetsLimits ? 0x1p-126f : 0x1p-100f;

    TTL_LANE static Bits bits(Real x) { return __builtin_bit_cast(Bits, x); }
    TTL_LANE static Real real(Bits bits) { return __builtin_bit_cast(Real, bits); }

    TTL_LANE static Real read(float x) {
        const uint32_t exponent = bits_of(x) & kExponentBits;
        if (kMeetsLimits && exponent == kExponentBits) return 2 * Real{float_of(bits_of(x) - (1 << 23))};
        return exponent ? x : 0;
    }
    TTL_LANE static Real limited(Real x) {
        if constexpr (!kMeetsLimits) return x;
        return std::fabs(x) < 0x1p-126 ? 0 : std::clamp<double>(x, -0x1p128, 0x1p128);
    }

    // The power of two at or below |x|, and the inverse of such a power.
    TTL_LANE static Real power(Real x) { return real(bits(x) & bits(std::numeric_limits<Real>::infinity())); }
    TTL_LANE static Real inverse(Real power) { return real(2 * bits(1) - bits(power)); }

    TTL_LANE static Real truncated(Real x, int mantissa) {
        return real(bits(x) & ~Bits{0} << (kMantissa - mantissa));
    }
    // These round ties away from zero.
    TTL_LANE static Real to_bf16(Real x) {
        return truncated(real(bits(x) + (Bits{1} << (kMantissa - 8))), 7);
    }
    TTL_LANE static int32_t to_integer(Real x) {
        return static_cast<int32_t>(x + std::copysign(real(bits(0.5) - 1), x));
    }
};

// A value on its way to DST, and the power of two that the chip takes for its exponent.
template <typename Real>
struct Term {
    Real value, power;

    TTL_LANE Term(Real value, Real power) : value(value), power(power) {
        if (Number<Real>::kMeetsLimits && power < 0x1p-126f) this->value = this->power = 0;
    }
};

template <typename R, bool kWide>
struct Accumulator : Number<R> {
    using Real = R;
    using N = Number<Real>;

    // What Wormhole makes of a sum that cancels to minus one unit: its hardware fault.
    int32_t minus_one = this_core->program.chip.has_accumulator_fault ? -(1 << 27) : -1;

    // The same as adding to zero.
    TTL_LANE static Real start(Real value) { return N::limited(kWide ? value : N::to_bf16(value)) + 0; }

    // Adds `terms(i)...` to each element. They round to 24 bits of the largest, with ties upwards, and then
    // to 11 for a 16-bit DST. Three short loops run faster than one long one, whose steps wait for each
    // other.
    template <uint32_t kCount, typename... Terms>
    TTL_LANE void add(Real* __restrict dst, Terms... terms) const {
        constexpr Real units = kWide ? 0x1p23 : 0x1p10, half = kWide ? 0.5 : 0.5 + 0x1p-14;
        alignas(64) Real scales[kCount];
        alignas(64) int32_t sums[kCount];
        for (uint32_t i = 0; i < kCount; ++i) {
            const auto largest =
                std::max({N::bits(N::kLeastPower), N::bits(terms(i).power)..., N::bits(N::power(dst[i]))});
            scales[i] = N::real(N::bits(1) + N::bits(units) - largest);
        }
        for (uint32_t i = 0; i < kCount; ++i) {
            sums[i] = (N::to_integer(dst[i] * scales[i]) + ... +
                       static_cast<int32_t>(std::floor(terms(i).value * scales[i] + half)));
        }
        for (uint32_t i = 0; i < kCount; ++i) dst[i] = N::limited(finish(sums[i], N::inverse(2 * scales[i])));
    }

    TTL_LANE Real finish(int32_t sum, Real half_unit) const {
        if constexpr (!kWide) return N::to_bf16(static_cast<Real>(2 * sum) * half_unit);
        sum = sum == -1 ? minus_one : sum;
        // The extra bit makes the conversion round ties away from zero.
        return static_cast<float>(2 * sum + (sum > 1 << 24) - (sum < -(1 << 24))) * half_unit;
    }
};

// Whether float can stand in for the chip with these values: each is zero, or within 2^+-`reach`.
bool moderate(const float* values, uint32_t count, uint32_t reach) {
    uint32_t least = -1, most = 0;
    for (uint32_t i = 0; i < count; ++i) {
        const uint32_t exponent = bits_of(values[i]) & kExponentBits;
        least = std::min(least, exponent - 1);
        most = std::max(most, exponent);
    }
    return least >= (127 - reach) << 23 && most < (127 + reach) << 23;
}
constexpr uint32_t kFactorReach = 32, kSumReach = 76;

template <typename Run>
void with_accumulator(bool is_moderate, Run run) {
    if (is_moderate)
        return engine().wide ? run(Accumulator<float, true>{}) : run(Accumulator<float, false>{});
    engine().wide ? run(Accumulator<double, true>{}) : run(Accumulator<double, false>{});
}

// The multiplier takes 5 bits of SrcA and 7 of SrcB. Each fidelity phase gives it the high or the low
// part of each, so the last of SrcA's 11 bits is never used.
constexpr int width(Port port) { return port == Port::kSrcA ? 5 : 7; }
constexpr uint32_t part(Port port, uint32_t phase) { return port == Port::kSrcA ? phase % 2 : phase / 2; }
constexpr float kPhaseWeights[] = {1, 0x1p-5f, 0x1p-7f, 0x1p-12f};

template <typename Real, uint32_t kCount>
struct Factors {
    using N = Number<Real>;
    alignas(64) Real parts[2][kCount], powers[kCount];
    Port port;

    Factors(Port port, const float* values, Real scale = 1) : port(port) {
        for (uint32_t i = 0; i < kCount; ++i) {
            const Real value = N::read(values[i]), high = N::truncated(value, width(port) - 1);
            parts[0][i] = high * scale;
            parts[1][i] = (N::truncated(value, 2 * width(port) - 1) - high) * scale;
            powers[i] = N::power(value);
        }
    }
    const Real* in_phase(uint32_t phase) const { return parts[part(port, phase)]; }
};

// Scaling one factor by this moves no product to another integer, but moves each tie away from zero.
constexpr float kTieBreaker = 1 + 0x1p-13f;

// The product of `kHeight` rows of a face with a whole face: two groups for each element.
template <typename Real, uint32_t kHeight>
class FaceProduct {
public:
    // `columns` was scaled by kTieBreaker.
    template <uint32_t kLeft, uint32_t kRight>
    FaceProduct(const Factors<Real, kLeft>& rows, uint32_t row_start, const Factors<Real, kRight>& columns,
                uint32_t column_start) {
        for (uint32_t phase = 0; phase < 4; ++phase) {
            rows_[phase] = rows.in_phase(phase) + row_start;
            columns_[phase] = columns.in_phase(phase) + column_start;
        }
        find_powers(rows.powers + row_start, columns.powers + column_start);
    }

    template <typename Accumulator>
    void add_to(Real* __restrict dst, uint32_t phase, Accumulator accumulator) const {
        alignas(64) Real sums[2][kCount];
        sum_groups(phase, sums);
        const Real weight = kPhaseWeights[phase];
        const auto group = [&](uint32_t n) {
            return [&, n](uint32_t i) { return Term(sums[n][i], powers_[n][i] * weight); };
        };
        accumulator.template add<kCount>(dst, group(0), group(1));
    }

private:
#ifdef __AVX__
    typedef Real Lanes __attribute__((vector_size(32)));
#else
    typedef Real Lanes __attribute__((vector_size(16)));
#endif
    static constexpr uint32_t kCount = kHeight * kFace, kLanes = sizeof(Lanes) / sizeof(Real);

    TTL_LANE static Lanes load(const Real* values) { return *reinterpret_cast<const Lanes*>(values); }
    TTL_LANE static void store(Real* values, Lanes lanes) { *reinterpret_cast<Lanes*>(values) = lanes; }

    // Folds the eight products of each element's group into `first(at)`, and gives that to `last(at, ..)`.
    // The rows go side by side, so that no step waits for the one before.
    template <typename First, typename Fold, typename Last>
    TTL_LANE static void by_groups(const Real* rows, const Real* columns, First first, Fold fold, Last last) {
        for (uint32_t group = 0; group < 2; ++group) {
#pragma GCC unroll 1
            for (uint32_t column = 0; column < kFace; column += kLanes) {
                Lanes folded[kHeight];
                for (uint32_t row = 0; row < kHeight; ++row) folded[row] = first(group, row * kFace + column);
#pragma GCC unroll 1
                for (uint32_t k = group * kGroup; k < (group + 1) * kGroup; ++k) {
                    const Lanes right = load(columns + k * kFace + column);
                    for (uint32_t row = 0; row < kHeight; ++row) {
                        folded[row] = fold(folded[row], rows[row * kFace + k], right);
                    }
                }
                for (uint32_t row = 0; row < kHeight; ++row) last(group, row * kFace + column, folded[row]);
            }
        }
    }

    void find_powers(const Real* rows, const Real* columns) {
        by_groups(
            rows, columns, [](uint32_t, uint32_t) { return Lanes{}; },
            [](Lanes most, Real left, Lanes right) {
                // Powers have the order of their bits, and a maximum of integers is one instruction.
                using Integers = decltype(most < most);
                const Integers old = Integers(most), product = Integers(left * right);
                return Lanes(old > product ? old : product);
            },
            [&](uint32_t group, uint32_t at, Lanes most) { store(powers_[group] + at, most); });
    }

    // Each product is rounded to 2^-10 of its group's power, by adding it to a number whose last bit has
    // that weight. Fusing the multiplication changes no result.
    void sum_groups(uint32_t phase, Real (&sums)[2][kCount]) const {
        constexpr Real kOffset = Real{1.5} * (uint64_t{1} << (Number<Real>::kMantissa - 10));
        const Real weight = kPhaseWeights[phase] * kOffset;
        const auto offset = [&](uint32_t group, uint32_t at) { return load(powers_[group] + at) * weight; };
        by_groups(rows_[phase], columns_[phase], offset, multiply_add,
                  [&](uint32_t group, uint32_t at, Lanes sum) {
                      store(sums[group] + at, sum - offset(group, at));
                  });
    }

    static constexpr auto multiply_add = [](Lanes sum, Real left, Lanes right) {
#ifdef __FMA__
        if constexpr (sizeof(Real) == 4) return Lanes(_mm256_fmadd_ps(_mm256_set1_ps(left), right, sum));
#endif
        return sum + left * right;
    };

    const Real *rows_[4], *columns_[4];
    alignas(64) Real powers_[2][kCount];
};

// Some of DST, held as Real until the end of the scope.
template <typename Real, uint32_t kCount>
struct Held {
    alignas(64) Real values[kCount];
    float* home;

    explicit Held(float* dst) : home(dst) {
        for (uint32_t i = 0; i < kCount; ++i) values[i] = Number<Real>::read(dst[i]);
    }
    ~Held() { std::copy_n(values, kCount, home); }
};

bool moderate(const Tile& tile, uint32_t reach) { return moderate(tile.values, kTileElements, reach); }

// A constant such as 1 has no low part. The phases that take that part add zeros, which changes nothing.
TTL_LANE bool has_low_part(Port port, float value) { return value != truncated(value, width(port) - 1); }

template <uint32_t kCount, typename Unit>
void multiply_in_phases(const float* src_a, const float* src_b, float* dst, bool accumulate, Unit unit) {
    using Real = typename Unit::Real;
    int needs_low_part = unit.kMeetsLimits;
    for (uint32_t i = 0; i < kCount; ++i) needs_low_part |= has_low_part(Port::kSrcA, src_a[i]);
    const Factors<Real, kCount> a(Port::kSrcA, src_a), b(Port::kSrcB, src_b);
    Held<Real, kCount> held(dst);
    for (uint32_t phase = 0; phase < engine().phases; ++phase) {
        const Real *left = a.in_phase(phase), *right = b.in_phase(phase), weight = kPhaseWeights[phase];
        const auto product = [&](uint32_t i) {
            return Term(left[i] * right[i], a.powers[i] * b.powers[i] * weight);
        };
        if (!accumulate && phase == 0) {
            for (uint32_t i = 0; i < kCount; ++i) held.values[i] = unit.start(product(i).value);
        } else if (needs_low_part || !part(Port::kSrcA, phase)) {
            unit.template add<kCount>(held.values, product);
        }
    }
}

// Four phases onto a 32-bit DST. No phase rounds, or meets the hardware fault, where every term is a multiple
// of 2^-22 of the largest sum's power. Only the other elements are gathered to go through the phases.
void multiply_add_wide(const float* a, const float* b, float* __restrict dst) {
    using N = Number<float>;
    alignas(64) uint8_t rounds[kTileElements];
    for (uint32_t i = 0; i < kTileElements; ++i) {
        const float product = N::read(a[i]) * N::read(b[i]), old = N::read(dst[i]), size = std::fabs(old);
        const float top = 2 * N::power(size + std::fabs(product));
        const bool is_bf16 = ((bits_of(a[i]) | bits_of(b[i])) & 0xFFFF) == 0;
        const bool fits = (N::power(a[i]) * N::power(b[i]) * 0x1p9f >= top) & (size + top - top == size);
        const bool is_exact = (is_bf16 & fits) | (product == 0);
        rounds[i] = !is_exact;
        dst[i] = old + float_of(bits_of(product) & -uint32_t{is_exact}) + 0;
    }
    uint16_t places[kTileElements];
    uint32_t count = 0;
    for (uint32_t start = 0; start < kTileElements; start += 8) {
        uint64_t any;
        std::memcpy(&any, rounds + start, 8);
        for (; any; any &= any - 1) places[count++] = start + __builtin_ctzll(any) / 8;
    }
    constexpr uint32_t kBatch = 32;
    for (uint32_t start = 0; start < count; start += kBatch) {
        alignas(64) float left[kBatch] = {}, right[kBatch] = {}, sums[kBatch] = {};
        const uint32_t size = std::min(kBatch, count - start);
        const uint16_t* at = places + start;
        for (uint32_t i = 0; i < size; ++i) left[i] = a[at[i]], right[i] = b[at[i]], sums[i] = dst[at[i]];
        multiply_in_phases<kBatch>(left, right, sums, true, Accumulator<float, true>{});
        for (uint32_t i = 0; i < size; ++i) dst[at[i]] = sums[i];
    }
}

}  // namespace

void add(const Tile& src_a, const Tile& src_b, Tile& __restrict dst, bool accumulate) {
    const bool is_moderate =
        moderate(src_a, kSumReach) && moderate(src_b, kSumReach) && (!accumulate || moderate(dst, kSumReach));
    with_accumulator(is_moderate, [&](auto unit) {
        using Real = typename decltype(unit)::Real;
        // The smaller operand is rounded to the 11 bits of the larger.
        const auto sum = [unit, left = src_a.values, right = src_b.values](uint32_t i) {
            const Real a = unit.read(left[i]), b = unit.read(right[i]);
            const auto larger = std::max(unit.bits(unit.power(a)), unit.bits(unit.power(b)));
            const Real power = unit.real(larger);
            const Real last_bit = unit.real(std::max(larger, unit.bits(unit.kLeastPower))) / 1024;
            const Real scale = unit.inverse(last_bit);
            return Term((unit.to_integer(a * scale) + unit.to_integer(b * scale)) * last_bit, power);
        };
        if (accumulate) {
            Held<Real, kTileElements> held(dst.values);
            unit.template add<kTileElements>(held.values, sum);
        } else {
            float* __restrict out = dst.values;
            for (uint32_t i = 0; i < kTileElements; ++i) out[i] = unit.start(sum(i).value);
        }
    });
}

void multiply(const Tile& src_a, const Tile& src_b, Tile& dst, bool accumulate) {
    const bool is_moderate = moderate(src_a, kFactorReach) && moderate(src_b, kFactorReach) &&
                             (!accumulate || moderate(dst, kSumReach));
    const float *a = src_a.values, *b = src_b.values;
    if (is_moderate && engine().wide && engine().phases == 4) {
        if (accumulate) return multiply_add_wide(a, b, dst.values);
        // One whole product fits in f32, so nothing is rounded.
        float* __restrict out = dst.values;
        for (uint32_t i = 0; i < kTileElements; ++i) out[i] = truncated(flushed(a[i]), 9) * flushed(b[i]) + 0;
        return;
    }
    with_accumulator(is_moderate, [&](auto unit) {
        for (uint32_t start = 0; start < kTileElements; start += kStrip) {
            multiply_in_phases<kStrip>(a + start, b + start, dst.values + start, accumulate, unit);
        }
    });
}

void matmul(const Tile& src_a, const Tile& src_b, Tile& dst) {
    const bool is_moderate =
        moderate(src_a, kFactorReach) && moderate(src_b, kFactorReach) && moderate(dst, kSumReach);
    with_accumulator(is_moderate, [&](auto unit) {
        using Real = typename decltype(unit)::Real;
        const Factors<Real, kTileElements> a(Port::kSrcA, src_a.values, kTieBreaker),
            b(Port::kSrcB, src_b.values);
        for (const uint32_t column : {0u, kFace}) {
            for (uint32_t row = 0; row < kSide; row += kRows) {
                const FaceProduct<Real, kRows> halves[] = {
                    {b, Tile::at(row, 0), a, Tile::at(0, column)},
                    {b, Tile::at(row, kFace), a, Tile::at(kFace, column)}};
                Held<Real, kRows * kFace> held(&dst[Tile::at(row, column)]);
                for (uint32_t step = 0; step < 2 * engine().phases; ++step) {
                    halves[step % 2].add_to(held.values, step / 2, unit);
                }
            }
        }
    });
}

void sum_columns(Port port, const float* face, float factor, float* sums) {
    const bool is_moderate = moderate(face, kFaceElements, kFactorReach) &&
                             moderate(&factor, 1, kFactorReach) && moderate(sums, kFace, kSumReach);
    float row[kFace];
    std::fill_n(row, kFace, factor);
    with_accumulator(is_moderate, [&](auto unit) {
        using Real = typename decltype(unit)::Real;
        const Port other = port == Port::kSrcA ? Port::kSrcB : Port::kSrcA;
        const bool needs_low_part = unit.kMeetsLimits || has_low_part(other, factor);
        const Factors<Real, kFace> scaler(other, row);
        const Factors<Real, kFaceElements> data(port, face, kTieBreaker);
        const FaceProduct<Real, 1> product(scaler, 0, data, 0);
        Held<Real, kFace> held(sums);
        for (uint32_t phase = 0; phase < engine().phases; ++phase) {
            if (needs_low_part || !part(other, phase)) product.add_to(held.values, phase, unit);
        }
    });
}

}  // namespace ttl::tensix::fpu
