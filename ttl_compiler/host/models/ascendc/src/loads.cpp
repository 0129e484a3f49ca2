// The ways of an operand to the cube unit: from GM to L1, and from there to L0A, L0B and the bias table.
#include "floats.h"
#include "fractals.h"
#include "global.h"

namespace ttl::ascend {
namespace {

// Checks the two places of a LoadData, and charges for its fractals.
void begin_load(const CubeCall& call, Local dst, Local src, uint64_t fractals) {
    const bool is_left = call.require_in("dst", dst, {Hardware::L0A, Hardware::L0B}) == Hardware::L0A;
    call.require_in("src", src, {Hardware::L1});
    call.core.timeline.work(PIPE_MTE1, cost::load(fractals * kFractal, is_left), call.site);
}

// Makes `columns` lines of a block each, from as many elements of each line of the source as a block holds.
template <typename Element>
void transpose(uint8_t* dst, const uint8_t* src, uint32_t lines, uint32_t columns) {
    constexpr uint32_t kWidth = kBlock / sizeof(Element);
    auto* __restrict to = reinterpret_cast<Element*>(dst);
    const auto* from = reinterpret_cast<const Element*>(src);
    for (uint32_t column = 0; column < columns; ++column) {
        for (uint32_t line = 0; line < lines; ++line)
            to[column * kWidth + line] = from[line * kWidth + column];
    }
}

void require_valid(const Call& call, const Window& w, uint32_t c0) {
    const bool is_plain = (w.padList[0] | w.padList[1] | w.padList[2] | w.padList[3]) == 0 &&
                          w.strideW == 1 && w.strideH == 1 && w.filterW == 1 && w.filterH == 1 &&
                          w.dilationFilterW == 1 && w.dilationFilterH == 1 &&
                          !(w.enSmallK || w.filterSizeW || w.filterSizeH || w.fMatrixCtrl);
    call.require(is_plain, "parameter", "padding, strides and filters of a convolution are not modelled");
    call.require_range("the larger of l1H and l1W", std::max(w.l1H, w.l1W), 1, INT16_MAX);
    const int64_t rows = w.l1H * w.l1W, bottom = w.mStartPt + w.mExtension, right = w.kStartPt + w.kExtension;
    call.require_range("mStartPt + mExtension", bottom, 1, rows);
    call.require_range("kStartPt + kExtension", right, 1, w.channelSize);
    call.require(w.channelSize % c0 == 0 && w.kStartPt % c0 == 0, "parameter",
                 "channelSize and kStartPt must be multiples of ", c0);
    call.require(w.kExtension % c0 == 0 || round_up(right, c0) == w.channelSize, "parameter",
                 "kExtension must be a multiple of ", c0, " unless it reaches the last fractal");
    call.require(
        c0 != kLines || w.mExtension % kLines == 0 || round_up(bottom, kLines) == round_up(rows, kLines),
        "parameter", "mExtension must be a multiple of 16 unless it reaches the last fractal");
}

}  // namespace

void copy_to_nz(Type type, Local dst, Global src, const AscendC::Nd2NzParams& p, Site site) {
    const CubeCall call("DataCopy", site);
    call.require_movable(type);
    call.require_in("dst", dst, {Hardware::L1});
    call.require_range("ndNum", p.ndNum, 0, 4095);
    call.require_range("nValue", p.nValue, 0, 16384);
    if (p.ndNum == 0 || p.nValue == 0 || p.dValue == 0) return;
    const uint64_t row_length = src.tensor < 0 ? 0 : call.core.chip.tensors[src.tensor].row_length;
    call.require(
        p.nValue == 1 || row_length <= UINT16_MAX || p.srcDValue != static_cast<uint16_t>(row_length),
        "parameter", "srcDValue has 16 bits, so the tensor's row length of ", row_length, " has become ",
        p.srcDValue, "; copy row by row");
    call.require_range("srcDValue", p.srcDValue, 1, UINT16_MAX);
    call.require_range("dstNzC0Stride", p.dstNzC0Stride, 1, 16384);
    call.require_range("dstNzNStride", p.dstNzNStride, 1, 16384);
    call.require_range("dstNzMatrixStride", p.dstNzMatrixStride, 0, 16384);
    const uint64_t size = size_of(type), length = p.dValue * size, pitch = p.srcDValue * size;
    const uint64_t step = p.dstNzNStride * kBlock;
    call.require(length <= kBlock || p.dstNzNStride > 1 || p.dstNzC0Stride >= p.nValue, "overlap",
                 "dstNzC0Stride is ", p.dstNzC0Stride, ", so groups of columns with ", p.nValue,
                 " rows overlap");
    for (uint32_t matrix = 0; matrix < p.ndNum; ++matrix) {
        const uint8_t* from = access_global(call, PIPE_MTE2, src, length, pitch, p.nValue, size);
        for (uint64_t done = 0; done < length; done += kBlock) {
            uint8_t* to = call.access_rows<Hazards::L1Write>(dst.at(done * p.dstNzC0Stride), kBlock,
                                                             step - kBlock, p.nValue);
            for (uint32_t row = 0; row < p.nValue; ++row, to += step) {
                if (length - done >= kBlock) {
                    std::memcpy(to, from + row * pitch + done, kBlock);
                } else {
                    std::memcpy(std::memset(to, 0, kBlock), from + row * pitch + done, length - done);
                }
            }
        }
        src.begin += p.srcNdMatrixStride * size;
        dst = dst.at(p.dstNzMatrixStride * size);
    }
}

void fill_blocks(Type type, Local dst, uint32_t repeats, uint32_t blocks, uint32_t gap, const void* value,
                 Site site) {
    const CubeCall call("Fill", site);
    call.require_movable(type);
    const Hardware place = call.require_in("dst", dst, {Hardware::L1, Hardware::L0A, Hardware::L0B});
    call.require_range("the largest count", std::max({repeats, blocks, gap}), 0, INT16_MAX);
    if (repeats == 0 || blocks == 0) return;
    const bool in_l1 = place == Hardware::L1;
    const uint64_t unit = in_l1 ? kBlock : kFractal, length = blocks * unit;
    call.core.timeline.work(in_l1 ? PIPE_MTE2 : PIPE_MTE1,
                            cost::load(repeats * length, place != Hardware::L0B), site);
    for (uint32_t repeat = 0; repeat < repeats; ++repeat) {
        const Span part{"dst", dst.at(repeat * (blocks + gap) * unit), length};
        uint8_t* to =
            in_l1 ? call.access<Hazards::L1Write>(part) : call.access<Hazards::L0Write>(part, kFractal);
        fill(to, to + length, value, size_of(type));
        if (!in_l1) std::fill_n(call.runs(part.view), blocks, 0);
    }
}

void load_fractals(Type type, Local dst, Local src, const AscendC::LoadData2DParams& p, Site site) {
    const CubeCall call("LoadData", site);
    call.require_movable(type);
    call.require(!p.ifTranspose || size_of(type) == 2, "type", "ifTranspose is for 16-bit types; transpose ",
                 name_of(type), " with LoadData3DParamsV2");
    call.require(p.sid == 0 && p.addrMode == 0, "parameter", "sid and addrMode must be 0");
    if (p.repeatTimes == 0) return;
    begin_load(call, dst, src, p.repeatTimes);
    for (uint64_t t = 0; t < p.repeatTimes; ++t) {
        const Local source = src.at((p.startIndex + t * p.srcStride) * kFractal);
        const Local result = dst.at(t * (1 + p.dstGap) * kFractal);
        const uint8_t* from = call.access<Hazards::L1Read>({"src", source, kFractal});
        uint8_t* to = call.access<Hazards::L0Write>({"dst", result, kFractal}, kFractal);
        if (p.ifTranspose) {
            transpose<uint16_t>(to, from, kLines, kLines);
        } else {
            std::memcpy(to, from, kFractal);
        }
        *call.runs(result) = t > 0 && p.dstGap == 0 ? p.repeatTimes : 0;
    }
}

void load_squares(Type type, Local dst, Local src, const AscendC::LoadData2dTransposeParams& p, Site site) {
    const CubeCall call("LoadDataWithTranspose", site);
    call.require_movable(type);
    if (p.repeatTimes == 0) return;
    // A square of floats is two fractals side by side, before and after.
    const uint32_t parts = size_of(type) / 2, c0 = kLines / parts;
    begin_load(call, dst, src, p.repeatTimes * parts);
    for (uint64_t t = 0; t < p.repeatTimes; ++t) {
        const Local square = src.at((p.startIndex + t * p.srcStride) * parts * kFractal);
        const uint8_t* from = call.access<Hazards::L1Read>({"src", square, parts * kFractal});
        for (uint32_t part = 0; part < parts; ++part) {
            const Local result = dst.at((t * (1 + p.dstGap) + part * (1 + p.dstFracGap)) * kFractal);
            uint8_t* to = call.access<Hazards::L0Write>({"dst", result, kFractal}, kFractal);
            for (uint32_t side = 0; side < parts; ++side) {
                (parts == 1 ? transpose<uint16_t>
                            : transpose<uint32_t>)(to + side * c0 * kBlock,
                                                   from + side * kFractal + part * c0 * kBlock, c0, c0);
            }
            *call.runs(result) = 0;
        }
    }
}

void load_window(Type type, Local dst, Local src, const Window& w, Site site) {
    const CubeCall call("LoadData", site);
    call.require_movable(type);
    if (w.l1H == 0 || w.l1W == 0 || w.channelSize == 0 || w.kExtension == 0 || w.mExtension == 0) return;
    const uint32_t size = size_of(type), c0 = kBlock / size, rows = w.mExtension, columns = w.kExtension;
    require_valid(call, w, c0);
    // The result is `height` rows of `width` fractals.
    const bool is_left = dst.buffer != nullptr && dst.buffer->memory == Hardware::L0A;
    const bool turns = !is_left || w.enTranspose;
    const uint32_t height = !is_left ? groups_of(rows, c0) : groups_of(turns ? columns : rows, kLines);
    const uint32_t width = !is_left ? groups_of(columns, kLines)
                           : turns  ? round_up(rows, kLines) / c0
                                    : groups_of(columns, c0);
    const uint64_t fractals = uint64_t{height} * width;
    begin_load(call, dst, src, fractals);
    uint8_t* to = call.access<Hazards::L0Write>({"dst", dst, fractals * kFractal}, kFractal);
    poison(to, fractals * kFractal);
    for (uint32_t i = 0; i < fractals; ++i) call.runs(dst)[i] = height > 1 && i % width != 0 ? kInsideRow : 0;

    for (uint32_t column = 0; column < columns; column += c0) {
        const uint64_t first = uint64_t{(w.kStartPt + column) / c0} * w.l1H * w.l1W + w.mStartPt;
        const uint8_t* from = call.access<Hazards::L1Read>({"src", src.at(first * kBlock), rows * kBlock});
        for (uint32_t row = 0, step = turns ? c0 : kLines; row < rows; row += step) {
            const uint32_t lines = std::min(step, rows - row);
            if (!turns) {
                std::memcpy(to + (row / kLines * width + column / c0) * kFractal, from + row * kBlock,
                            lines * kBlock);
                continue;
            }
            const uint32_t fractal =
                is_left ? column / kLines * width + row / c0 : row / c0 * width + column / kLines;
            (size == 2 ? transpose<uint16_t>
                       : transpose<uint32_t>)(to + fractal * kFractal + column % kLines * kBlock,
                                              from + row * kBlock, lines, std::min(c0, columns - column));
        }
    }
}

void load_bias(Type to, Type from, Local dst, Local src, uint32_t rows, uint64_t bytes, Site site) {
    const CubeCall call("DataCopy", site);
    call.require_in("dst", dst, {Hardware::BIAS});
    call.require_in("src", src, {Hardware::L1});
    call.require_floating(from);
    call.require_type(to, {Type::Float});
    call.require_range("blockCount", rows, 0, 1);
    if (rows == 0 || bytes == 0) return;
    const uint64_t count = bytes / size_of(from);
    call.core.timeline.work(PIPE_MTE1, cost::kLoadStart + bytes / cost::kBiasBytesPerCycle, site);
    const uint8_t* values = call.access<Hazards::L1Read>({"src", src, bytes});
    uint8_t* table = call.access<Hazards::L0Write>({"dst", dst, count * sizeof(float)}, kResultLine);
    for (uint64_t i = 0; i < count; ++i) store(to, table, i, load(from, values, i));
}

}  // namespace ttl::ascend
