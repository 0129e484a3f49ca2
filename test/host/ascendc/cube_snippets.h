// What the snippets of test_ascendc_cube.py are members of.
using P = TPosition;
using E = HardEvent;

constexpr uint16_t Up(int value, int unit) { return (value + unit - 1) / unit * unit; }

// Each letter is all of one memory: l is L1, a and b are L0A and L0B, c is L0C and u is the UB.
struct Cube : Bare {
    LocalTensor<half> l{P::A1, 0, 262144}, a{P::A2, 0, 32768}, b{P::B2, 0, 32768};
    LocalTensor<float> c{P::CO1, 0, 32768}, table{P::C2, 0, 256}, u{P::VECIN, 0, 4096};
    LocalTensor<float> fl = l.ReinterpretCast<float>(), fa = a.ReinterpretCast<float>();

    Cube() { InitSocState(); }

    template <typename T>
    static GlobalTensor<T> As(GM_ADDR address) {
        GlobalTensor<T> tensor;
        tensor.SetGlobalBuffer(reinterpret_cast<T*>(address));
        return tensor;
    }

    template <HardEvent event>
    static void Sync() {
        SetFlag<event>(0);
        WaitFlag<event>(0);
    }

    // Ones in L1, L0A and L0B.
    void Ones() {
        Fill(l, {1, 16384, 0, 1});
        Fill(a, {1, 128, 0, 1});
        Fill(b, {1, 128, 0, 1});
        PipeBarrier<PIPE_ALL>();
    }

    // And a product of 32 x 32 in L0C.
    void Result() {
        Ones();
        Mmad(c, a, b, {32, 32, 16, 0, false, true});
        PipeBarrier<PIPE_ALL>();
    }

    template <typename T>
    static LoadData3DParamsV2<T> Window(int rows, int columns, bool transpose = false) {
        LoadData3DParamsV2<T> p;
        p.l1H = 1, p.l1W = Up(rows, 16), p.channelSize = Up(columns, 32 / sizeof(T));
        p.mExtension = rows, p.kExtension = columns, p.enTranspose = transpose;
        return p;
    }

    // x holds the settings, then the bias, A and B, 32 KiB apart. The product is added up twice.
    template <typename T>
    void Product(GM_ADDR px, GM_ADDR py, QuantMode_t quant) {
        const auto at = [&](int i) { return static_cast<uint16_t>(x.GetValue(i)); };
        const uint16_t m = at(0), k = at(1), n = at(2), c0 = 32 / sizeof(T), fractal = 16 * c0;
        const bool turnedA = at(3), turnedB = at(4), whole = at(5), biased = at(6), relu = at(7),
                   flagged = at(8);
        const LocalTensor<T> a1(P::A1, 0, 16384), b1(P::B1, 65536, 16384), a2(P::A2, 0, 16384),
            b2(P::B2, 0, 16384);
        const LocalTensor<float> row(P::C1, 131072, 256);
        const uint16_t ra = turnedA ? k : m, ca = turnedA ? m : k, rb = turnedB ? n : k, cb = turnedB ? k : n;
        DataCopy(a1, As<T>(px + 32768), Nd2NzParams{1, ra, ca, 0, ca, Up(ra, 16), 1, 0});
        DataCopy(b1, As<T>(px + 65536), Nd2NzParams{1, rb, cb, 0, cb, Up(rb, 16), 1, 0});
        DataCopy(row, x[16], 256);
        Sync<E::MTE2_MTE1>();
        const uint8_t mf = Up(m, 16) / 16, nf = Up(n, 16) / 16, kf = Up(k, c0) / c0;
        const uint16_t af = Up(ra, 16) / 16, bf = Up(rb, 16) / 16;
        if (whole) LoadData(a2, a1, Window<T>(ra, ca, turnedA));
        for (int i = 0; i < mf && !whole; ++i) {
            LoadData(a2[i * kf * fractal], a1,
                     LoadData2DParams(turnedA ? i * af : i, kf, turnedA ? 1 : af, 0, 0, turnedA, 0));
        }
        if (whole && !turnedB) LoadData(b2, b1, Window<T>(rb, cb));
        for (int i = 0; i < kf && (turnedB || !whole); ++i) {
            LoadData(b2[i * nf * fractal], b1,
                     LoadData2DParams(turnedB ? i * bf : i, nf, turnedB ? 1 : bf, 0, 0, !turnedB, 0));
        }
        DataCopy(table, row, DataCopyParams(1, Up(n, 16) / 16, 0, 0));
        Sync<E::MTE1_M>();
        MmadParams sizes(m == 1 ? 16 : m, n, k, 2 * flagged, false, !biased);
        sizes.kDirectionAlign = turnedA;
        biased ? Mmad(c, a2, b2, table, sizes) : Mmad(c, a2, b2, sizes);
        PipeBarrier<PIPE_M>();
        sizes.cmatrixInitVal = false, sizes.unitFlag = 3 * flagged;
        Mmad(c, a2, b2, sizes);
        if (!flagged) Sync<E::M_FIX>();
        Fixpipe(As<T>(py), c, FixpipeParamsV220(n, m, 16 * mf, n + 3, relu, quant, 0, 1, 0, 0, 3 * flagged));
    }

    // Two tiles of 128 x 256 with a K of 1024, tiled as in the vendor's measurement: B is stored as N x K, L1
    // gets 512 of K from A and 256 from B at a time, an Mmad takes 64, and every buffer but C has a twin.
    void Measured(GM_ADDR px, GM_ADDR py) {
        for (int id : {0, 1, 2, 3}) SetFlag<E::MTE1_MTE2>(id);
        for (int id : {0, 1}) SetFlag<E::M_MTE1>(id);
        for (int step = 0; step < 32; ++step) {
            const int ia = step / 8 % 2, ib = 2 + step / 4 % 2, i0 = step % 2, k = step % 16 * 64;
            const auto fetch = [&](int id, int first, uint16_t rows, uint16_t depth) {
                if (k % depth != 0) return;
                WaitFlag<E::MTE1_MTE2>(id);
                DataCopy(l[id * 65536], As<half>(px)[first * 1024 + k],
                         Nd2NzParams{1, rows, depth, 0, 1024, rows, 1, 0});
                SetFlag<E::MTE2_MTE1>(id), WaitFlag<E::MTE2_MTE1>(id);
            };
            fetch(ia, 256 + step / 16 * 128, 128, 512), fetch(ib, 0, 256, 256);
            WaitFlag<E::M_MTE1>(i0);
            LoadData(a[i0 * 16384], l[ia * 65536 + k % 512 * 128], Window<half>(128, 64));
            for (int i = 0; i < 4; ++i) {
                LoadData(b[i0 * 16384 + i * 4096], l[ib * 65536 + (k % 256 + 16 * i) * 256],
                         {0, 16, 1, 0, 0, false, 0});
            }
            if (step % 8 == 7) SetFlag<E::MTE1_MTE2>(ia);
            if (step % 4 == 3) SetFlag<E::MTE1_MTE2>(ib);
            Sync<E::MTE1_M>();
            Mmad(c, a[i0 * 16384], b[i0 * 16384], MmadParams(128, 256, 64, k == 960 ? 3 : 2, false, k == 0));
            SetFlag<E::M_MTE1>(i0);
            if (k == 960)
                Fixpipe(As<half>(py)[step / 16 * 32768], c,
                        {256, 128, 128, 256, false, F322F16, 0, 1, 0, 0, 3});
        }
        for (int id : {0, 1, 2, 3}) WaitFlag<E::MTE1_MTE2>(id);
        for (int id : {0, 1}) WaitFlag<E::M_MTE1>(id);
    }
};
