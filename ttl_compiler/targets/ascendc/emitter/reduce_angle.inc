// Splits any float angle into quarters * pi/2 + rest, with `rest` near [-pi/4, pi/4] and good to its last
// bits even beside a multiple of pi/2. `quarters` is right modulo 4. `tmp` holds six arrays of `count`
// floats, each rounded up to 256 bytes.
class AngleReduction {
public:
    __aicore__ inline AngleReduction(const LocalTensor<uint8_t>& tmp, int32_t count)
        : count(count),
          padded((count + 63) / 64 * 64),
          term(tmp.ReinterpretCast<float>()),
          part(term[padded]),
          high(part[padded]),
          low(high[padded]),
          coarse(low[padded]),
          fine(coarse[padded]) {}

    __aicore__ inline void Run(const LocalTensor<float>& rest, const LocalTensor<float>& quarters,
                               const LocalTensor<float>& angle) {
        const float largest = Largest(angle);
        if (largest <= kLargestSmall) return ReduceSmall(rest, quarters, angle);
        ReduceLarge(rest, quarters, angle, largest);
        // A small angle must not depend on its neighbours.
        ReduceSmall(high, low, angle);
        Duplicate(part, 0.0f, padded); Barrier();
        Abs(part, angle, count); Barrier();
        const LocalTensor<uint8_t> is_small = term.ReinterpretCast<uint8_t>();
        CompareScalar(is_small, part, kLargestSmall, CMPMODE::LE, padded); Barrier();
        Select(rest, is_small, high, rest, SELMODE::VSEL_TENSOR_TENSOR_MODE, count); Barrier();
        Select(quarters, is_small, low, quarters, SELMODE::VSEL_TENSOR_TENSOR_MODE, count); Barrier();
    }

private:
    static constexpr float kLargestSmall = 6400.0f;  // Under 2^12 quarters.

    __aicore__ inline static void Barrier() { PipeBarrier<PIPE_V>(); }

    __aicore__ inline float Largest(const LocalTensor<float>& angle) {
        Abs(term, angle, count); Barrier();
        ReduceMax(high, term, part, count); Barrier();
        const int32_t id = GetTPipePtr()->FetchEventID(HardEvent::V_S);
        SetFlag<HardEvent::V_S>(id);
        WaitFlag<HardEvent::V_S>(id);
        return high.GetValue(0);
    }

    // To the nearest multiple of `unit`, a power of two, for up to 2^22 of them. Never gives -0.
    __aicore__ inline void Round(const LocalTensor<float>& to, const LocalTensor<float>& from, float unit) {
        Adds(to, from, 0x1.8p23f * unit, count); Barrier();
        Adds(to, to, -0x1.8p23f * unit, count); Barrier();
    }

    // Cody and Waite's method: pi/2 in pieces so short that their multiples are exact.
    __aicore__ inline void ReduceSmall(const LocalTensor<float>& rest, const LocalTensor<float>& quarters,
                                       const LocalTensor<float>& angle) {
        const float pieces[] = {0x1.92p0f, 0x1.fb4p-12f, 0x1.444p-24f, 0x1.68cp-39f, 0x1.1a6262p-54f};
        Muls(quarters, angle, 0.63661977f, count); Barrier();
        Round(quarters, quarters, 1.0f);
        for (int32_t i = 0; i < 5; ++i) {
            Muls(term, quarters, pieces[i], count); Barrier();
            Sub(rest, i == 0 ? angle : rest, term, count); Barrier();
        }
    }

    // Payne and Hanek's method. Two halves of the angle, times digits of 2^13 / (2 pi), all of 12 bits, are
    // exact numbers of turns. Their fractions add up in `coarse`, `fine` and `rest`, the first two exactly.
    __aicore__ inline void ReduceLarge(const LocalTensor<float>& rest, const LocalTensor<float>& quarters,
                                       const LocalTensor<float>& angle, float largest) {
        const float digits[] = {1303, 3265, 2930, 1826, 169,  1278, 314, 3048,
                                4009, 2670, 3590, 3505, 1196, 3230, 540, 2080};
        Muls(low, angle, 0x1p-13f, count); Barrier();
        Muls(term, low, 4097.0f, count); Barrier();
        Sub(part, term, low, count); Barrier();
        Sub(high, term, part, count); Barrier();
        Sub(low, low, high, count); Barrier();
        Duplicate(coarse, 0.0f, count);
        Duplicate(fine, 0.0f, count);
        Duplicate(rest, 0.0f, count); Barrier();
        // A NaN tells nothing of the other angles, so it takes every digit.
        for (int32_t i = 0; i < 16 && !(largest < 0x1p-58f); ++i, largest *= 0x1p-12f) {
            AddTurns(rest, high, digits[i]);
            AddTurns(rest, low, digits[i]);
        }
        Round(quarters, coarse, 0.25f);
        Sub(coarse, coarse, quarters, count); Barrier();
        Muls(quarters, quarters, 4.0f, count);
        Add(coarse, coarse, fine, count); Barrier();
        Add(rest, coarse, rest, count); Barrier();
        Muls(rest, rest, 6.2831853f, count); Barrier();
    }

    // Also moves `factor` on to the place of the next digit.
    __aicore__ inline void AddTurns(const LocalTensor<float>& rest, const LocalTensor<float>& factor,
                                    float digit) {
        Muls(term, factor, digit, count); Barrier();
        Muls(factor, factor, 0x1p-12f, count);
        Cast(part, term, RoundMode::CAST_RINT, count); Barrier();
        Sub(term, term, part, count); Barrier();
        MoveMultiples(coarse, 0x1p-18f);
        MoveMultiples(fine, 0x1p-37f);
        Add(rest, rest, term, count); Barrier();
    }

    // Moves the multiple of `unit` that is nearest to `term` from there into `total`.
    __aicore__ inline void MoveMultiples(const LocalTensor<float>& total, float unit) {
        Round(part, term, unit);
        Add(total, total, part, count);
        Sub(term, term, part, count); Barrier();
    }

    const int32_t count, padded;
    const LocalTensor<float> term, part, high, low, coarse, fine;
};

__aicore__ inline void ReduceAngle(const LocalTensor<float>& rest, const LocalTensor<float>& quarters,
                                   const LocalTensor<float>& angle, const LocalTensor<uint8_t>& tmp,
                                   int32_t count) {
    AngleReduction(tmp, count).Run(rest, quarters, angle);
}
