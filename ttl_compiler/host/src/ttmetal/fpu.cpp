// The unpacker and the FPU: copies, elementwise ops on two tiles, reductions and matmul.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <functional>

#include "engine.h"
#include "tile_matmul.h"

namespace ttl::tensix {
namespace {

using namespace ckernel;

// The source registers keep 10 bits of an f32's mantissa.
float to_source_width(float value) { return round_mantissa<10>(value); }

// Returns the bytes read.
uint32_t unpack(Port port, uint32_t id, uint32_t index, Tile& __restrict tile, Site site,
                bool to_dst = false) {
    Buffer& cb = buffer(id, site);
    const std::byte* page = window_page(cb, false, index, site);
    TTL_REQUIRE(to_dst || !cb.direct, site,
                "%s is unpacked straight to DST (unpack_to_dest_fp32), so the FPU cannot read it", cb.name());
    check_format(port, cb, site);
    if (cb.page_bytes < sizeof tile) {
        const auto* halves = reinterpret_cast<const uint16_t*>(page);
        for (uint32_t i = 0; i < kTileElements; ++i) tile[i] = from_bf16(halves[i]);
    } else if (cb.direct) {
        std::memcpy(&tile, page, sizeof tile);
    } else {
        const auto* floats = reinterpret_cast<const float*>(page);
        for (uint32_t i = 0; i < kTileElements; ++i) tile[i] = to_source_width(floats[i]);
    }
    return cb.page_bytes;
}

// The source registers have two banks, so UNPACK may start once MATH has begun the op before.
void charge(Cycles unpack, Cycles math, Site site) {
    Kernel& kernel = *this_core->kernel;
    Cycles& started = engine.state.math_started;
    kernel.join(kUnpack, kMath, started, "wait for a source register", site);
    kernel.clock += unpack;
    kernel.join(kMath, kUnpack, kernel.clock, "wait for operands", site);
    started = kernel.math_clock;
    kernel.math_clock += math;
}

void broadcast(BroadcastType type, Tile& tile) {
    if (type == BroadcastType::NONE) return;
    float line[kSide];
    for (uint32_t i = 0; i < kSide; ++i) {
        line[i] = tile[type == BroadcastType::COL   ? Tile::at(i, 0)
                       : type == BroadcastType::ROW ? Tile::at(0, i)
                                                    : 0];
    }
    for (uint32_t row = 0; row < kSide; ++row) {
        for (const uint32_t half : {0u, kFace}) {
            float* out = &tile[Tile::at(row, half)];
            if (type == BroadcastType::ROW) {
                std::memcpy(out, line + half, kFace * sizeof(float));
            } else {
                std::fill_n(out, kFace, line[row]);
            }
        }
    }
}

void transpose(Tile& tile) {
    for (uint32_t row = 0; row < kSide; ++row) {
        for (uint32_t column = 0; column < row; ++column) {
            std::swap(tile[Tile::at(row, column)], tile[Tile::at(column, row)]);
        }
    }
}

void combine(EltwiseBinaryType type, const Tile& a, const Tile& b, Slot& slot, bool accumulate) {
    const auto apply = [&](auto op) {
        if (accumulate) return store(slot, [&](uint32_t i) { return slot.tile[i] + op(a[i], b[i]); });
        store(slot, [&](uint32_t i) { return op(a[i], b[i]); });
    };
    if (type == EltwiseBinaryType::ELWADD) return apply(std::plus{});
    if (type == EltwiseBinaryType::ELWSUB) return apply(std::minus{});
    apply(std::multiplies{});
}

Cycles price(EltwiseBinaryType type) {
    return type == EltwiseBinaryType::ELWMUL ? engine.phases * cost::kMultiply : cost::kAdd;
}

float scale_factor(const Tile& scaler, uint32_t id, Site site) {
    unsigned differs = 0;
    for (uint32_t face = 0; face < kTileElements; face += kFace * kFace) {
        for (uint32_t i = 0; i < kFace; ++i) differs |= scaler[face + i] != scaler[0];
    }
    TTL_REQUIRE(!differs, site,
                "the scaler in %s must have one factor across the first row of all four faces",
                buffer(id, site).name());
    return scaler[0];
}

// Folds a tile into the results in `slot`. `in` is used up.
template <typename Op>
void fold(ReduceDim dim, Tile& in, float factor, Slot& slot, Op op) {
    const auto add = [&](uint32_t at, float value) {
        const float result = op(slot.tile[at], value * factor);
        slot.tile[at] = engine.wide ? result : round_to_bf16(result);
    };
    const auto halve = [&](uint32_t first, uint32_t count) {
        for (uint32_t i = first; i < first + count; ++i) in[i] = op(in[i], in[i + count]);
    };
    if (dim == ReduceDim::REDUCE_SCALAR) {
        for (uint32_t count = kTileElements / 2; count > 0; count /= 2) halve(0, count);
        add(0, in[0] * factor);
    } else if (dim == ReduceDim::REDUCE_COL) {
        halve(0, kTileElements / 2);
        for (const uint32_t face : {Tile::at(0, 0), Tile::at(0, kFace)}) {
            for (uint32_t count = kFace * kFace / 2; count >= kFace; count /= 2) halve(face, count);
            for (uint32_t i = face; i < face + kFace; ++i) add(i, in[i]);
        }
    } else {
        // Pairs of neighbours are folded four times, which leaves one value for each row of a face.
        Tile other;
        for (uint32_t i = 0; i < 512; ++i) other[i] = op(in[2 * i], in[2 * i + 1]);
        for (uint32_t i = 0; i < 256; ++i) in[i] = op(other[2 * i], other[2 * i + 1]);
        for (uint32_t i = 0; i < 128; ++i) other[i] = op(in[2 * i], in[2 * i + 1]);
        for (uint32_t i = 0; i < 64; ++i) in[i] = op(other[2 * i], other[2 * i + 1]);
        for (uint32_t row = 0; row < kSide; ++row) {
            add(Tile::at(row, 0), op(in[Tile::at(row, 0) / kFace], in[Tile::at(row, kFace) / kFace]));
        }
    }
}

// Makes everything but a reduction's results NaN, since the device leaves garbage there.
void start_reduction(Slot& slot, ReduceDim dim, float identity) {
    const auto at = [=](uint32_t i) {
        return dim == ReduceDim::REDUCE_ROW ? Tile::at(i, 0) : Tile::at(0, i);
    };
    const uint32_t count = dim == ReduceDim::REDUCE_SCALAR ? 1 : kSide;
    float results[kSide];
    for (uint32_t i = 0; i < count; ++i) results[i] = slot.defined ? slot.tile[at(i)] : identity;
    store(slot, [](uint32_t) { return NAN; });
    for (uint32_t i = 0; i < count; ++i) slot.tile[at(i)] = results[i];
    slot.reduced = dim;
}

}  // namespace

void load(FpuMode mode, uint32_t id, uint32_t index, uint32_t slot_index, Site site) {
    check_mode(mode, site);
    Slot& slot = math_slot(slot_index, site);
    const Buffer& cb = buffer(id, site);
    const Port port = mode.family == FpuMode::kBroadcast && !cb.direct ? Port::kSrcB : Port::kSrcA;
    const uint32_t bytes = unpack(port, id, index, slot.tile, site, true);
    TTL_REQUIRE(cb.direct == engine.state.loads_directly, site,
                "stale init: %s is%s unpacked straight to DST, unlike the buffer of the last init", cb.name(),
                cb.direct ? "" : " not");
    broadcast(mode.broadcast, slot.tile);
    if (mode.family == FpuMode::kTranspose) transpose(slot.tile);
    if (bytes == sizeof(Tile) && !engine.wide) store(slot, [&](uint32_t i) { return slot.tile[i]; });
    slot.defined = true;
    slot.crossed_init = false;
    slot.reduced.reset();
    charge(bytes / cost::kUnpackRate, cost::kCopy, site);
}

void binary(FpuMode mode, uint32_t a, uint32_t b, uint32_t a_tile, uint32_t b_tile, uint32_t index,
            Site site) {
    check_mode(mode, site);
    Slot& slot = math_slot(index, site);
    Tile left, right;
    uint32_t bytes = unpack(Port::kSrcA, a, a_tile, left, site);
    bytes += unpack(Port::kSrcB, b, b_tile, right, site);
    broadcast(mode.broadcast, right);
    // The multiply instruction always adds to DST.
    const bool accumulate =
        slot.defined && (mode.op == EltwiseBinaryType::ELWMUL || engine.state.accumulates);
    accumulate ? check_survived(slot, index, site) : slot.reduced.reset();
    combine(mode.op, left, right, slot, accumulate);
    charge(bytes / cost::kDualUnpackRate, price(mode.op), site);
}

void binary_with_dst(FpuMode mode, uint32_t cb, uint32_t tile, uint32_t index, Site site) {
    check_mode(mode, site);
    Slot& slot = accumulator(index, 0, site);
    const bool dst_first = mode.reuse == EltwiseBinaryReuseDestType::DEST_TO_SRCA;
    Tile held, read;
    const uint32_t bytes = unpack(dst_first ? Port::kSrcB : Port::kSrcA, cb, tile, read, site);
    for (uint32_t i = 0; i < kTileElements; ++i) held[i] = to_source_width(slot.tile[i]);
    combine(mode.op, dst_first ? held : read, dst_first ? read : held, slot, false);
    charge(bytes / cost::kUnpackRate, cost::kCopy + price(mode.op), site);
}

void reduce(FpuMode mode, uint32_t cb, uint32_t scaler_cb, uint32_t tile, uint32_t scaler_tile,
            uint32_t index, Site site) {
    check_mode(mode, site);
    Slot& slot = math_slot(index, site);
    check_survived(slot, index, site);
    const bool is_max = mode.pool == PoolType::MAX, by_row = mode.dim == ReduceDim::REDUCE_ROW;
    const bool swapped = by_row && !is_max;
    Tile in, scaler;
    uint32_t bytes = unpack(swapped ? Port::kSrcB : Port::kSrcA, cb, tile, in, site);
    bytes += unpack(swapped ? Port::kSrcA : Port::kSrcB, scaler_cb, scaler_tile, scaler, site);
    const float factor = scale_factor(scaler, scaler_cb, site);
    if (slot.reduced != mode.dim) {
        TTL_REQUIRE(
            !(slot.defined && is_max && by_row), site,
            "a MAX with REDUCE_ROW cannot resume from the tile in DST slot %u: it keeps its running value "
            "in another layout",
            index);
        start_reduction(slot, mode.dim, is_max ? -INFINITY : 0);
    }
    if (is_max) {
        const float exponent_only = float_of(bits_of(factor) & 0x7F800000);
        fold(mode.dim, in, exponent_only, slot, [](float a, float b) { return larger(a, b); });
    } else {
        fold(mode.dim, in, factor, slot, std::plus{});
    }
    charge(bytes / cost::kDualUnpackRate, is_max ? cost::kReduceMax : engine.phases * cost::kReduceSum, site);
}

void matmul(FpuMode mode, uint32_t a, uint32_t b, uint32_t a_tile, uint32_t b_tile, uint32_t first,
            Site site) {
    check_mode(mode, site);
    TTL_REQUIRE(mode.rows - 1 < engine.capacity && mode.columns - 1 < engine.capacity, site,
                "a matmul block of %ux%u tiles does not fit the %u tiles of DST", mode.rows, mode.columns,
                engine.capacity);
    Tile left, rights[std::extent_v<decltype(Engine::slots)>];
    uint32_t bytes = 0;
    for (uint32_t c = 0; c < mode.columns; ++c) {
        bytes += unpack(Port::kSrcA, b, b_tile + c, rights[c], site);
        if (mode.transpose) transpose(rights[c]);
    }
    for (uint32_t r = 0; r < mode.rows; ++r) {
        bytes += unpack(Port::kSrcB, a, a_tile + r * mode.row_stride, left, site);
        for (uint32_t c = 0; c < mode.columns; ++c) {
            Slot& slot = accumulator(first + r * mode.columns + c, 0, site);
            add_product(left, rights[c], slot.tile);
            if (!engine.wide) store(slot, [&](uint32_t i) { return slot.tile[i]; });
        }
    }
    charge(bytes / cost::kDualUnpackRate, mode.rows * mode.columns * engine.phases * cost::kMatmul, site);
}

void matmul_tile(uint32_t a, uint32_t b, uint32_t a_tile, uint32_t b_tile, uint32_t slot, Site site) {
    FpuMode mode{FpuMode::kMatmul};
    mode.transpose = engine.state.mode.transpose;
    matmul(mode, a, b, a_tile, b_tile, slot, site);
}

}  // namespace ttl::tensix
