// The cube unit's product in L0C, and the Fixpipe that takes it out.
#include "floats.h"
#include "fractals.h"
#include "global.h"
#include "group.h"

namespace ttl::ascend {
namespace {

constexpr uint32_t kMaxSize = 4095;
constexpr uint32_t kUnitBytes = 512;
// An Mmad with fewer whole fractals in its result may still be writing when the next one starts.
constexpr uint32_t kLeastOrderedFractals = 10;

using Line [[gnu::vector_size(kResultLine)]] = float;

uint32_t offset_in_l0c(Local view) { return view.begin - memory(Hardware::L0C).begin; }

// L0A or L0B as an Mmad sees it: `lines` of A's rows or B's columns, each `depth` long.
struct Factor {
    const uint8_t* data;
    uint32_t bytes;
    uint32_t line_step, depth_step;  // In fractals.

    // In elements, of which a block has `c0`.
    uint32_t at(uint32_t line, uint32_t p, uint32_t c0) const {
        return ((line / kLines * line_step + p / c0 * depth_step) * kLines + line % kLines) * c0 + p % c0;
    }
};

// Reads `height` rows of `width` fractals, which the loads must not have laid out in rows of another length.
Factor read_factor(const CubeCall& call, const char* role, Local view, uint32_t height, uint32_t width,
                   uint32_t used) {
    const uint32_t bytes = ((height - 1) * width + used) * kFractal;
    const uint8_t* data = call.access<Hazards::L0Read>({role, view, bytes}, kFractal);
    for (uint32_t row = 1; row < height; ++row) {
        const uint16_t run = call.runs(view)[row * width];
        call.require(run != kInsideRow && run % width == 0, "layout", "the sizes imply rows of ", width,
                     " fractals in ", role, ", but LoadData laid it out in rows of another length");
    }
    return {data, bytes, width, 1};
}

template <typename Bits>
bool has_poison(const Factor& factor, uint32_t lines, uint32_t depth) {
    constexpr Bits kPoison = static_cast<Bits>(-1);
    const Bits* bits = reinterpret_cast<const Bits*>(factor.data);
    Bits most = 0;
    for (size_t i = 0; i < factor.bytes / sizeof(Bits); ++i) most = std::max(most, bits[i]);
    for (uint32_t line = 0; line < lines && most == kPoison; ++line) {
        for (uint32_t p = 0; p < depth; ++p) {
            if (bits[factor.at(line, p, kBlock / sizeof(Bits))] == kPoison) return true;
        }
    }
    return false;
}

const float* as_floats(Type type, const Factor& factor, std::vector<float>& space) {
    if (type == Type::Float) return reinterpret_cast<const float*>(factor.data);
    space.resize(std::max<size_t>(space.size(), factor.bytes / 2));
    widen(type, space.data(), reinterpret_cast<const uint16_t*>(factor.data), factor.bytes / 2);
    return space.data();
}

// c += a b, on whole fractals of c. Each element's sum goes in the order of k, in float.
template <uint32_t c0>
void multiply(Type type, Line* c, const Factor& a, const Factor& b, uint32_t m, uint32_t n, uint32_t k) {
    constexpr uint32_t kRows = 8;
    thread_local std::vector<float> spaces[2];
    thread_local std::vector<Line> strip(kMaxSize);
    const float *left = as_floats(type, a, spaces[0]), *right = as_floats(type, b, spaces[1]);
    Line* columns = strip.data();
    for (uint32_t j = 0; j < n; j += kLines, c += round_up(m, kLines)) {
        for (uint32_t p = 0; p < k; ++p) {
            const float* first = right + b.at(j, p, c0);
            for (uint32_t line = 0; line < kLines; ++line) columns[p][line] = first[line * c0];
        }
        for (uint32_t i = 0; i < m; i += kRows) {
            Line sums[kRows];
            for (uint32_t row = 0; row < kRows; ++row) sums[row] = c[i + row];
            const float* rows = left + a.at(i, 0, c0);
            for (uint32_t p = 0; p < k; ++p) {
                const float* factors = rows + p / c0 * kLines * c0 + p % c0;
                for (uint32_t row = 0; row < kRows; ++row) sums[row] += factors[row * c0] * columns[p];
            }
            for (uint32_t row = 0; row < kRows; ++row) c[i + row] = sums[row];
        }
    }
}

// Calls `visit` with the flag of each 512 bytes in `strips` runs of L0C.
template <typename Visit>
void each_unit(const Call& call, Local view, const Strided& strips, Visit visit) {
    for (uint64_t strip = 0, at = offset_in_l0c(view); strip < strips.count; ++strip, at += strips.pitch) {
        for (uint64_t unit = at / kUnitBytes; unit * kUnitBytes < at + strips.length; ++unit) {
            visit(call.core.cube.units[unit]);
        }
    }
}

// An Mmad with a unitFlag waits for empty units and a Fixpipe for full ones. Each follows the other unit by
// unit, so that this call, of `cycles` at least, neither starts nor ends before the other does.
void await_units(const Call& call, pipe_t pipe, Local view, const Strided& strips, int flag,
                 uint64_t cycles) {
    call.require(flag == 0 || flag == 2 || flag == 3, "parameter", "unitFlag is ", flag,
                 ", but must be 0, 2 or 3");
    const bool reads = pipe == PIPE_FIX;
    uint64_t start = 0;
    each_unit(call, view, strips, [&](const Unit& unit) {
        if (TTL_PREDICT_FALSE(unit.is_full != (reads && flag != 0))) {
            call.require(unit.is_full, "unit-flag",
                         "no Mmad with unitFlag 3 has filled all of src, so the device would hang");
            call.fail("unit-flag", "this part of L0C waits for a Fixpipe with unitFlag 3", unit.site,
                      "filled here");
        }
        start = std::max({start, unit.begin, unit.end - std::min(unit.end, cycles)});
    });
    if (flag != 0) {
        call.core.timeline.join(
            pipe, start,
            {Act::kJoin, "wait for the unit flag", call.site, -1, {}, reads ? PIPE_M : PIPE_FIX});
    }
}

void flip_units(const Call& call, pipe_t pipe, Local view, const Strided& strips, uint64_t cycles) {
    const uint64_t end = call.core.timeline.free(pipe);
    each_unit(call, view, strips,
              [&](Unit& unit) { unit = {pipe == PIPE_M, end - std::min(end, cycles), end, call.site}; });
}

// A result of more than 16 columns must be read with the height that its Mmad gave it.
void require_height(const Call& call, const char* what, Local view, uint32_t columns, uint32_t height) {
    const uint32_t made = call.core.cube.heights[offset_in_l0c(view) / kResultFractal];
    call.require(columns <= kLines || made == 0 || made == height, "layout", what, " is ", height,
                 ", but the Mmad that made this result laid it out for ", made, " rows");
}

}  // namespace

void mmad(Type type, Local c, Local a, Local b, const Local* bias, const AscendC::MmadParams& p, Site site) {
    const CubeCall call("Mmad", site);
    call.require_type(type, {Type::Float, Type::Half, Type::Bfloat16});
    call.require_in("c", c, {Hardware::L0C});
    call.require_in("a", a, {Hardware::L0A});
    call.require_in("b", b, {Hardware::L0B});
    if (bias) call.require_in("bias", *bias, {Hardware::BIAS});
    const uint32_t m = p.m, n = p.n, k = p.k, c0 = kBlock / size_of(type);
    call.require_range("the largest of m, n and k", std::max({m, n, k}), 0, kMaxSize);
    if (m == 0 || n == 0 || k == 0) return;
    call.require(m != 1, "layout",
                 "with m = 1 the device reads a as a plain row, not as fractals; pass 16 and store one row");
    call.require(!bias || !p.cmatrixInitVal, "parameter",
                 "cmatrixInitVal must be false for the bias to count");
    call.require(bias || !p.cmatrixSource, "parameter", "cmatrixSource is true, but the call has no bias");

    const uint32_t mf = groups_of(m, kLines), nf = groups_of(n, kLines), kf = groups_of(k, c0),
                   height = mf * kLines;
    const Span result{"c", c, uint64_t{mf} * nf * kResultFractal};
    Line* sums = reinterpret_cast<Line*>(call.locate(result, kResultFractal));
    const Strided units{0, result.bytes, 0, 1};
    const uint64_t cycles = cost::mmad(uint64_t{mf} * nf * kf, type == Type::Float);
    await_units(call, PIPE_M, c, units, p.unitFlag, cycles);
    call.core.timeline.work(PIPE_M, cycles, site);
    ++call.core.counts.mmads;
    if (recorder) call.core.group.usage.multiply(uint64_t{m} * n * k, cycles - cost::kMmadStart);
    if (p.unitFlag == 3) flip_units(call, PIPE_M, c, units, cycles);

    const Factor left = read_factor(call, "a", a, mf, p.kDirectionAlign ? round_up(k, kLines) / c0 : kf, kf);
    Factor right = read_factor(call, "b", b, kf, nf, nf);
    std::swap(right.line_step, right.depth_step);
    const unsigned ordered = p.unitFlag != 0 ? 1 << Hazards::FlaggedRead : 0;
    if ((m / kLines) * (n / kLines) < kLeastOrderedFractals) {
        call.access<Hazards::SmallProduct>(result, kResultFractal, ordered);
    } else {
        call.access<Hazards::Product>(result, kResultFractal, ordered);
    }

    // An m of 16 may stand for 1, and then the other rows hold anything.
    const uint32_t rows = m == kLines ? 1 : m;
    const auto is_poisoned = type == Type::Float ? has_poison<uint32_t> : has_poison<uint16_t>;
    const char* problem = " has elements within the sizes that nothing has defined";
    call.require(!is_poisoned(left, rows, k), "undefined", "a", problem);
    call.require(!is_poisoned(right, n, k), "undefined", "b", problem);
    if (bias) {
        const auto* row = reinterpret_cast<const Line*>(
            call.access<Hazards::L0Read>({"bias", *bias, n * sizeof(float)}, kResultLine));
        for (uint32_t j = 0; j < nf; ++j) std::fill_n(sums + j * height, height, row[j]);
    } else if (p.cmatrixInitVal) {
        std::memset(sums, 0, result.bytes);
    } else {
        require_height(call, "m, rounded up,", c, n, height);
    }
    for (uint32_t j = 0; j < n; ++j) {
        const Line* strip = sums + j / kLines * height;
        call.require(
            bits_of(strip[0][j % kLines]) != UINT32_MAX && bits_of(strip[rows - 1][j % kLines]) != UINT32_MAX,
            "undefined", bias ? "bias" : "c", problem);
    }

    (type == Type::Float ? multiply<8> : multiply<16>)(type, sums, left, right, m, n, k);
    for (uint32_t j = 0; j < nf; ++j) poison(sums + j * height + m, (height - m) * kResultLine);
    for (uint32_t i = 0; i < m && n % kLines != 0; ++i) {
        poison(reinterpret_cast<float*>(sums + (nf - 1) * height + i) + n % kLines,
               (kLines - n % kLines) * sizeof(float));
    }
    std::fill_n(call.core.cube.heights + offset_in_l0c(c) / kResultFractal, mf * nf, nf > 1 ? height : 0);
}

void fixpipe(Type type, Global dst, Local src, const AscendC::FixpipeParamsV220& p, Site site) {
    const CubeCall call("Fixpipe", site);
    call.require_type(type, {Type::Float, Type::Half, Type::Bfloat16});
    call.require_in("src", src, {Hardware::L0C});
    const QuantMode_t needed = type == Type::Float ? NoQuant : type == Type::Half ? F322F16 : F322BF16;
    static constexpr const char* kModes[] = {"NoQuant", "F322F16", "F322BF16"};
    call.require(p.quantPre == needed, "round-mode", "a dst of ", name_of(type), " needs the quantPre ",
                 kModes[needed]);
    call.require_range("nSize", p.nSize, 0, kMaxSize);
    call.require_range("mSize", p.mSize, 0, 8192);
    call.require(p.ndNum <= 1, "parameter", "an ndNum above 1 is not modelled");
    const uint32_t m = p.mSize, n = p.nSize, size = size_of(type);
    if (m == 0 || n == 0 || p.ndNum == 0) return;
    call.require_range("dstStride", p.dstStride, m > 1 ? n : 1, UINT32_MAX);

    const Strided strips{0, m * kResultLine, p.srcStride * kResultLine, groups_of(n, kLines)};
    const auto* sums = reinterpret_cast<const Line*>(call.locate({"src", src, strips.end()}, kResultLine));
    require_height(call, "srcStride", src, n, p.srcStride);
    const uint32_t first_row = src.begin % kResultFractal / kResultLine;
    const Strided units{0, (round_up(first_row + m, kLines) - first_row) * kResultLine, strips.pitch,
                        strips.count};
    const uint64_t cycles = uint64_t{m} * n * size / cost::kFixpipeBytesPerCycle,
                   pitch = uint64_t{p.dstStride} * size;
    await_units(call, PIPE_FIX, src, units, p.unitFlag, cycles);
    uint8_t* to = access_global(call, PIPE_FIX, dst, n * size, pitch, m, size);
    if (p.unitFlag == 3) flip_units(call, PIPE_FIX, src, units, cycles);

    for (uint32_t strip = 0; strip < strips.count; ++strip, to += kLines * size) {
        const Span part{"src", src.at(strip * strips.pitch), strips.length};
        if (p.unitFlag == 0) {
            call.access<Hazards::ResultRead>(part);
        } else {
            // The flags have put every earlier Mmad behind this call.
            call.core.hazards.forget<Hazards::Product, Hazards::SmallProduct>(part.view.begin,
                                                                              part.view.begin + units.length);
            call.access<Hazards::FlaggedRead>(part);
        }
        const uint32_t count = std::min(kLines, n - strip * kLines);
        for (uint32_t i = 0; i < m; ++i) {
            float line[kLines];
            uint16_t narrowed[kLines];
            std::memcpy(line, sums + strip * p.srcStride + i, sizeof line);
            if (p.reluEn) zip(line, line, line, kLines, [](float x, float) { return maximum(x, 0.0f); });
            if (size == 2) narrow(type, narrowed, line, kLines);
            std::memcpy(to + i * pitch, size == 2 ? static_cast<void*>(narrowed) : line, count * size);
        }
    }
}

}  // namespace ttl::ascend
