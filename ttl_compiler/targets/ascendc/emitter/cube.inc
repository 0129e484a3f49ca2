template <typename T>
__aicore__ inline GlobalTensor<T> At(GM_ADDR address) {
    GlobalTensor<T> tensor;
    tensor.SetGlobalBuffer(reinterpret_cast<__gm__ T*>(address));
    return tensor;
}

// Rows of a dense tensor. What lies beyond `rows` and `columns` reads as `fill`, and is not written.
template <typename T>
struct Matrix {
    GlobalTensor<T> data;
    uint32_t pitch, rows, columns, fill;
};

// Up to 128 by 128 floats in one of L0C's two banks.
struct Sum {
    uint32_t bank, m, n;
    bool is_empty;
};

// An operand that stays in L1, from the byte `start` on, for all trips of a loop. Trip 0 loads it.
struct Kept {
    enum { None, Lhs, Rhs } side;
    uint32_t start, trip;
};

// Operands pass through the slots of L1, a GM line of depth at a time, and in halves through two slots of L0A
// and L0B. A slot's number is the id of its flags. Every size is a multiple of 16, so no fractal is ragged.
class Cube {
public:
    __aicore__ inline void Start() {
        for (uint32_t slot = 0; slot < kL1Slots; ++slot) SetFlag<HardEvent::MTE1_MTE2>(slot);
        for (uint32_t bank = 0; bank < 2; ++bank) {
            SetFlag<HardEvent::M_MTE1>(bank);
            SetFlag<HardEvent::FIX_M>(bank);
        }
    }

    __aicore__ inline void Finish() {
        for (uint32_t slot = 0; slot < kL1Slots; ++slot) WaitFlag<HardEvent::MTE1_MTE2>(slot);
        for (uint32_t bank = 0; bank < 2; ++bank) {
            WaitFlag<HardEvent::M_MTE1>(bank);
            WaitFlag<HardEvent::FIX_M>(bank);
        }
        PipeBarrier<PIPE_ALL>();
    }

    template <HardEvent Event>
    __aicore__ inline void Order() {
        SetFlag<Event>(kL1Slots);
        WaitFlag<Event>(kL1Slots);
    }

    __aicore__ inline Sum Begin(uint32_t m, uint32_t n) { return Begin(m, n, l0c ^= 1); }
    __aicore__ inline Sum Begin(uint32_t m, uint32_t n, uint32_t bank) {
        WaitFlag<HardEvent::FIX_M>(bank);
        return {bank, m, n, true};
    }

    // sum += a * b. An operand that is transposed lies in GM as depth by m, or as n by depth.
    template <bool TransposeA, bool TransposeB, typename T>
    __aicore__ inline void Multiply(Sum& sum, const Matrix<T>& a, const Matrix<T>& b, uint32_t depth,
                                    const Kept& kept = {}) {
        constexpr uint32_t kSize = sizeof(T), kLine = 512 / kSize, kStep = kLine / 2, kElements = kOperandBytes / kSize;
        for (uint32_t first = 0; first < depth; first += kLine) {
            const uint32_t loaded = Inside(depth, first, kLine);
            const bool keeps_a = kept.side == Kept::Lhs, keeps_b = kept.side == Kept::Rhs;
            const uint32_t slot = l1 * kL1SlotBytes, second = slot + (keeps_a ? 0 : sum.m * loaded * kSize);
            const uint32_t stays = kept.start + first * kSize * (keeps_a ? sum.m : sum.n);
            const LocalTensor<T> a1(TPosition::A1, keeps_a ? stays : slot, sum.m * loaded);
            const LocalTensor<T> b1(TPosition::B1, keeps_b ? stays : second, sum.n * loaded);
            WaitFlag<HardEvent::MTE1_MTE2>(l1);
            if (!keeps_a || kept.trip == 0) {
                TransposeA ? Load(a1, a, first, 0, loaded, sum.m) : Load(a1, a, 0, first, sum.m, loaded);
            }
            if (!keeps_b || kept.trip == 0) {
                TransposeB ? Load(b1, b, 0, first, sum.n, loaded) : Load(b1, b, first, 0, loaded, sum.n);
            }
            SetFlag<HardEvent::MTE2_MTE1>(l1);
            WaitFlag<HardEvent::MTE2_MTE1>(l1);
            for (uint32_t at = 0; at < loaded; at += kStep) {
                const uint32_t k = Inside(loaded, at, kStep);
                const LocalTensor<T> a2(TPosition::A2, l0 * kOperandBytes, kElements);
                const LocalTensor<T> b2(TPosition::B2, l0 * kOperandBytes, kElements);
                WaitFlag<HardEvent::M_MTE1>(l0);
                if (TransposeA) {
                    LoadData(a2, a1, Rows<T>(loaded, at, k, sum.m, true));
                } else {
                    LoadData(a2, a1[at * sum.m], Rows<T>(sum.m, 0, sum.m, k, false));
                }
                if (TransposeB) {
                    // NZ of the transpose is the ZN that L0B wants.
                    const auto fractals = static_cast<uint8_t>(sum.n * k * sizeof(T) / 512);
                    LoadData(b2, b1[at * sum.n], LoadData2DParams{0, fractals, 1, 0, 0, false, 0});
                } else {
                    LoadData(b2, b1, Rows<T>(loaded, at, k, sum.n, false));
                }
                SetFlag<HardEvent::MTE1_M>(l0);

                WaitFlag<HardEvent::MTE1_M>(l0);
                if (!sum.is_empty && (sum.m / 16) * (sum.n / 16) < 10) PipeBarrier<PIPE_M>();
                Mmad(Floats(sum), a2, b2,
                     MmadParams{Short(sum.m), Short(sum.n), Short(k), 0, false, sum.is_empty});
                SetFlag<HardEvent::M_MTE1>(l0);
                sum.is_empty = false;
                l0 ^= 1;
            }
            SetFlag<HardEvent::MTE1_MTE2>(l1);
            l1 = l1 + 1 == kL1Slots ? 0 : l1 + 1;
        }
    }

    template <QuantMode_t Conversion, typename T>
    __aicore__ inline void Store(Sum& sum, const Matrix<T>& c, bool relu) {
        if (sum.is_empty) Multiply<false, false>(sum, Matrix<T>{}, Matrix<T>{}, 16);
        SetFlag<HardEvent::M_FIX>(sum.bank);
        WaitFlag<HardEvent::M_FIX>(sum.bank);
        const uint16_t m = Short(Inside(c.rows, 0, sum.m)), n = Short(Inside(c.columns, 0, sum.n));
        if (m != 0 && n != 0) {
            Fixpipe(c.data, Floats(sum), FixpipeParamsV220{n, m, Short(sum.m), c.pitch, relu, Conversion, 0, 1, 0, 0, 0});
        }
        SetFlag<HardEvent::FIX_M>(sum.bank);
    }

private:
    static constexpr uint32_t kOperandBytes = 32768, kSumBytes = 65536;

    __aicore__ static inline uint16_t Short(uint32_t value) { return static_cast<uint16_t>(value); }

    // How many of `count` places from `first` on lie below `size`.
    __aicore__ static inline uint32_t Inside(uint32_t size, uint32_t first, uint32_t count) {
        return size <= first ? 0 : size - first < count ? size - first : count;
    }

    __aicore__ static inline LocalTensor<float> Floats(const Sum& sum) {
        return LocalTensor<float>(TPosition::CO1, sum.bank * kSumBytes, kSumBytes / sizeof(float));
    }

    // `height` by `width` elements from (row, column) on, as NZ.
    template <typename T>
    __aicore__ static inline void Load(const LocalTensor<T>& to, const Matrix<T>& from, uint32_t row,
                                       uint32_t column, uint32_t height, uint32_t width) {
        const uint32_t columns = Inside(from.columns, column, width);
        const uint32_t rows = columns == 0 ? 0 : Inside(from.rows, row, height);
        if (rows < height || columns < width) {
            const uint16_t blocks = Short(height * width * sizeof(T) / 32);
            Fill(to.template ReinterpretCast<uint32_t>(), InitConstValueParams<uint32_t>{1, blocks, 0, from.fill});
            PipeBarrier<PIPE_MTE2>();
        }
        // The distance between the rows of one copy has 16 bits.
        const uint32_t step = from.pitch <= 65535 ? rows : 1;
        for (uint32_t i = 0; i < rows; i += step) {
            const uint16_t pitch = Short(step > 1 ? from.pitch : columns);
            DataCopy(to[i * 32 / sizeof(T)], from.data[uint64_t{row + i} * from.pitch + column],
                     Nd2NzParams{1, Short(step), Short(columns), 0, pitch, Short(height), 1, 0});
        }
    }

    // `count` rows from `first` on, of a matrix in L1 that is `height` by `columns`.
    template <typename T>
    __aicore__ static inline LoadData3DParamsV2<T> Rows(uint32_t height, uint32_t first, uint32_t count,
                                                        uint32_t columns, bool transposes) {
        LoadData3DParamsV2<T> window;
        window.l1H = 1;
        window.l1W = Short(height);
        window.mStartPt = Short(first);
        window.mExtension = Short(count);
        window.channelSize = window.kExtension = Short(columns);
        window.enTranspose = transposes;
        return window;
    }

    uint32_t l1 = 0, l0 = 0, l0c = 0;
};
