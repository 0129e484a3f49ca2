// The unpacker and the FPU: copies, elementwise ops on two tiles, reductions and matmul.
#include <algorithm>
#include <cmath>
#include <cstring>

#include "block_floats.h"
#include "fpu_arithmetic.h"

namespace ttl::tensix {
namespace {

using namespace ckernel;

// The unpacker truncates f32 to TF32 beside a 32-bit DST, and else to bf16.
int source_mantissa(Format format) {
    return engine().wide && (format == Format::kF32 || format == Format::kDirectF32) ? 10 : 7;
}

// DST moves to either source register in the format of SrcA.
int moved_mantissa() { return source_mantissa(engine().state.formats[static_cast<int>(Port::kSrcA)]); }

// Returns the bytes read.
uint32_t unpack(Port port, uint32_t id, uint32_t index, Tile& __restrict tile, Site site,
                bool to_dst = false) {
    Buffer& cb = buffer(id, site);
    const std::byte* page = window_page(cb, false, index, site);
    TTL_REQUIRE(to_dst || !cb.direct, site,
                "%s is unpacked straight to DST (unpack_to_dest_fp32), so the FPU cannot read it", cb.name());
    check_format(port, cb, site);
    const bool is_byte = cb.format == Format::kUInt8;
    const Engine::Settings& state = engine().state;
    TTL_REQUIRE(is_byte ? state.integer_math && state.unsigned_a
                        : !state.integer_math || cb.direct || is_integer(cb.format),
                site, "stale format: the FPU is not set for the %s of %s; switch with to_from_int8",
                is_byte ? "bytes" : "floats", cb.name());
    if (TTL_PREDICT_FALSE(is_byte && state.formats[static_cast<int>(Port::kSrcB)] != Format::kUInt8)) {
        warning(site,
                "bytes are copied while SrcB has another format: a copy adds SrcB's zeros, and ttsim adds "
                "bytes only to bytes. Switch both with reconfig_data_format");
    }
    if (is_integer(cb.format)) {
        TTL_REQUIRE(to_dst && engine().wide && (is_byte || cb.page_bytes == sizeof tile), site,
                    "%s holds integers, which only copy_tile takes: those of 8 or 32 bits, to a 32-bit DST",
                    cb.name());
        if (is_byte) {
            for (uint32_t i = 0; i < kTileElements; ++i) tile[i] = float_of(static_cast<uint32_t>(page[i]));
        } else {
            std::memcpy(&tile, page, sizeof tile);
        }
    } else if (cb.format == Format::kBfp8 || cb.format == Format::kBfp4) {
        const auto* bytes = reinterpret_cast<const uint8_t*>(page);
        for (uint32_t i = 0; i < kTileElements; ++i) tile[i] = block_float(bytes, cb.format, i);
    } else if (cb.format == Format::kBf16) {
        const auto* halves = reinterpret_cast<const uint16_t*>(page);
        for (uint32_t i = 0; i < kTileElements; ++i) tile[i] = from_bf16(halves[i]);
    } else if (cb.direct) {
        std::memcpy(&tile, page, sizeof tile);
    } else {
        const auto* floats = reinterpret_cast<const float*>(page);
        const int mantissa = source_mantissa(Format::kF32);
        for (uint32_t i = 0; i < kTileElements; ++i) tile[i] = truncated(floats[i], mantissa);
    }
    return cb.page_bytes;
}

// The source registers have two banks, so UNPACK may start once MATH has begun the op before.
void charge(Cycles unpack, Cycles math, Site site) {
    Kernel& kernel = *this_core->kernel;
    Cycles& started = engine().state.math_started;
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
    const Tile before = tile;
    for (const uint32_t row : {0u, kFace}) {
        for (const uint32_t column : {0u, kFace}) {
            const float* from = before.values + Tile::at(column, row);
            float* to = tile.values + Tile::at(row, column);
            for (uint32_t i = 0; i < kFace; ++i) {
                for (uint32_t j = 0; j < kFace; ++j) to[j * kFace + i] = from[i * kFace + j];
            }
        }
    }
}

// `b` is used up.
void combine(EltwiseBinaryType type, const Tile& a, Tile& b, Slot& slot, bool accumulate) {
    if (type == EltwiseBinaryType::ELWSUB) {
        for (float& value : b.values) value = -value;
    }
    (type == EltwiseBinaryType::ELWMUL ? fpu::multiply : fpu::add)(a, b, slot.tile, accumulate);
    slot.defined = true;
    slot.crossed_init = false;
}

Cycles price(EltwiseBinaryType type) {
    return type == EltwiseBinaryType::ELWMUL ? engine().phases * cost::kMultiply : cost::kAdd;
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

// Raises each of 16 maxima to that of a column of a face. Only the factor's exponent counts.
void raise_columns(const float* face, float factor, float* __restrict maxima) {
    const float scale = truncated(factor, 0);
    for (uint32_t i = 0; i < kFace; ++i) maxima[i] = truncated(maxima[i], 10);
    for (uint32_t row = 0; row < kFace; ++row) {
#pragma GCC unroll 1
        for (uint32_t i = 0; i < kFace; ++i) {
            maxima[i] = larger(maxima[i], flushed_to_plus(face[row * kFace + i] * scale));
        }
    }
}

// Folds a tile, a face at a time, into the results in `slot`. `in` is used up. The rest of the slot becomes
// NaN, since the device leaves garbage there, but for the faces that hold no result.
void fold(ReduceDim dim, bool is_max, Tile& in, float factor, Slot& slot) {
    const bool by_row = dim == ReduceDim::REDUCE_ROW, to_scalar = dim == ReduceDim::REDUCE_SCALAR;
    const auto at = [=](uint32_t i) { return by_row ? Tile::at(i, 0) : Tile::at(0, i); };
    const auto fold_face = [=](const float* face, float* results) {
        if (is_max) return raise_columns(face, factor, results);
        fpu::sum_columns(by_row ? Port::kSrcB : Port::kSrcA, face, factor, results);
    };
    const uint32_t count = to_scalar ? 1 : kSide;
    const float identity = is_max ? float_of(0xFFFF0000) : 0;
    float results[kSide] = {}, columns[kFace];
    for (uint32_t i = 0; i < count; ++i) results[i] = slot.defined ? slot.tile[at(i)] : identity;
    std::fill_n(columns, kFace, identity);
    if (by_row) transpose(in);
    for (uint32_t face = 0; face < 4; ++face) {
        fold_face(&in[face * kFace * kFace], to_scalar ? columns : results + face % 2 * kFace);
    }
    if (to_scalar) {
        // The results of the columns go back through a source register, as a column themselves.
        in = {};
        for (uint32_t i = 0; i < kFace; ++i) in[i * kFace] = truncated(columns[i], moved_mantissa());
        fold_face(in.values, results);
    }
    if (slot.reduced != dim) {
        const uint32_t touched_faces = by_row ? 0b0101 : to_scalar ? 0b0001 : 0b0011;
        const auto is_untouched = [=](uint32_t i) { return !(touched_faces >> i / (kFace * kFace) & 1); };
        store(slot, [&](uint32_t i) { return !is_untouched(i) ? NAN : slot.defined ? slot.tile[i] : 0; });
    }
    slot.reduced = dim;
    // Row maxima are turned in SrcB, and come back by an addition, with no more bits than the scaler has.
    const int mantissa =
        std::min(moved_mantissa(), source_mantissa(engine().state.formats[static_cast<int>(Port::kSrcB)]));
    for (uint32_t i = 0; i < count; ++i) {
        slot.tile[at(i)] = is_max && by_row ? saturated(truncated(results[i], mantissa)) : results[i];
    }
}

}  // namespace

void load(FpuMode mode, uint32_t id, uint32_t index, uint32_t slot_index, Site site) {
    check_mode(mode, site);
    Slot& slot = math_slot(slot_index, site);
    const Buffer& cb = buffer(id, site);
    const Port port = mode.family == FpuMode::kBroadcast && !cb.direct ? Port::kSrcB : Port::kSrcA;
    const uint32_t bytes = unpack(port, id, index, slot.tile, site, true);
    TTL_REQUIRE(cb.direct == engine().state.loads_directly, site,
                "stale init: %s is%s unpacked straight to DST, unlike the buffer of the last init", cb.name(),
                cb.direct ? "" : " not");
    broadcast(mode.broadcast, slot.tile);
    if (mode.family == FpuMode::kTranspose) transpose(slot.tile);
    // A source register reaches DST by a move, or by adding zero.
    const bool adds =
        mode.broadcast == BroadcastType::NONE ? engine().wide : mode.broadcast != BroadcastType::ROW;
    slot.is_integer = is_integer(cb.format);
    TTL_REQUIRE(!slot.is_integer || mode.family == FpuMode::kCopy, site,
                "%s holds integers, which the model neither broadcasts nor transposes", cb.name());
    if (!cb.direct && !slot.is_integer) {
        for (float& value : slot.tile.values) value = adds ? saturated(value) : flushed_to_plus(value);
    }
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
        slot.defined && (mode.op == EltwiseBinaryType::ELWMUL || engine().state.accumulates);
    accumulate ? check_survived(slot, index, site) : slot.reduced.reset();
    slot.is_integer &= accumulate;
    combine(mode.op, left, right, slot, accumulate);
    charge(bytes / cost::kDualUnpackRate, price(mode.op), site);
}

void binary_with_dst(FpuMode mode, uint32_t cb, uint32_t tile, uint32_t index, Site site) {
    check_mode(mode, site);
    Slot& slot = accumulator(index, 0, site);
    const bool dst_first = mode.reuse == EltwiseBinaryReuseDestType::DEST_TO_SRCA;
    Tile held, read;
    const uint32_t bytes = unpack(dst_first ? Port::kSrcB : Port::kSrcA, cb, tile, read, site);
    const int mantissa = moved_mantissa();
    for (uint32_t i = 0; i < kTileElements; ++i) held[i] = truncated(slot.tile[i], mantissa);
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
    TTL_REQUIRE(
        slot.reduced == mode.dim || !(slot.defined && is_max && by_row), site,
        "a MAX with REDUCE_ROW cannot resume from the tile in DST slot %u: it keeps its running value "
        "in another layout",
        index);
    fold(mode.dim, is_max, in, factor, slot);
    charge(bytes / cost::kDualUnpackRate, is_max ? cost::kReduceMax : engine().phases * cost::kReduceSum,
           site);
}

void matmul(FpuMode mode, uint32_t a, uint32_t b, uint32_t a_tile, uint32_t b_tile, uint32_t first,
            Site site) {
    check_mode(mode, site);
    TTL_REQUIRE(mode.rows - 1 < engine().capacity && mode.columns - 1 < engine().capacity, site,
                "a matmul block of %ux%u tiles does not fit the %u tiles of DST", mode.rows, mode.columns,
                engine().capacity);
    if (TTL_PREDICT_FALSE(engine().wide && engine().phases == 4 &&
                          this_core->program.chip.has_accumulator_fault)) {
        warning(site,
                "a matmul at HiFi4 with a 32-bit DST meets a hardware fault of Wormhole, which makes a rare "
                "result wrong: use HiFi3");
    }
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
            fpu::matmul(rights[c], left, slot.tile);
        }
    }
    const uint64_t tiles = mode.rows * mode.columns, cycles = tiles * engine().phases * cost::kMatmul;
    if (recorder) this_core->usage.multiply(tiles * kTileElements * 32, cycles);
    charge(bytes / cost::kDualUnpackRate, cycles, site);
}

void matmul_tile(uint32_t a, uint32_t b, uint32_t a_tile, uint32_t b_tile, uint32_t slot, Site site) {
    FpuMode mode{FpuMode::kMatmul};
    mode.transpose = engine().state.mode.transpose;
    matmul(mode, a, b, a_tile, b_tile, slot, site);
}

}  // namespace ttl::tensix
