// Reductions on the SFPU. They work in place on tiles in DST, and so keep all of f32.
#include <cmath>

#include "engine.h"

namespace ttl::tensix {
namespace {

using ckernel::PoolType, ckernel::ReduceDim;

constexpr const char* kInits[] = {"sfpu_reduce_init<SUM>", "sfpu_reduce_init<AVG>", "sfpu_reduce_init<MAX>",
                                  "sfpu_reduce_init<MIN>"};
// A row maximum records its own instructions over those of its init.
constexpr const char* kAfterRowMaximum = "sfpu_reduce<MAX, REDUCE_ROW>";

// The brackets in these two are the chip's.
template <typename Op>
float fold_row(const Tile& tile, uint32_t row, Op op) {
    const float *left = tile.values + Tile::at(row, 0), *right = tile.values + Tile::at(row, kFace);
    float lane[8];
    for (uint32_t i = 0; i < 8; ++i) {
        lane[i] = op(left[2 * i], op(left[2 * i + 1], op(right[2 * i], right[2 * i + 1])));
    }
    return op(op(op(lane[0], lane[4]), op(lane[2], lane[6])), op(op(lane[1], lane[5]), op(lane[3], lane[7])));
}

template <typename Op>
float fold_column(const Tile& tile, uint32_t column, Op op) {
    const auto every_fourth = [&](uint32_t row) {
        const float* x = tile.values + Tile::at(row, column);
        return op(x[0], op(x[4 * kFace], op(x[8 * kFace], x[12 * kFace])));
    };
    float lane[4];
    for (uint32_t i = 0; i < 4; ++i) lane[i] = op(every_fourth(i), every_fourth(kFace + i));
    return op(op(lane[0], lane[1]), op(lane[2], lane[3]));
}

// Folds `count` slots into the first. The rest of each is garbage, for which NaN stands.
template <typename Op>
void fold(Slot* slots, uint32_t count, bool by_row, float factor, Op op) {
    float results[kSide];
    for (uint32_t t = 0; t < count; ++t) {
        for (uint32_t i = 0; i < kSide; ++i) {
            const float part =
                stored(by_row ? fold_row(slots[t].tile, i, op) : fold_column(slots[t].tile, i, op) * factor,
                       engine().wide);
            results[i] = t == 0 ? part : op(results[i], part);
        }
        store(slots[t], [](uint32_t) { return NAN; });
        slots[t].reduced.reset();
    }
    for (uint32_t i = 0; i < kSide; ++i) {
        slots[0].tile[by_row ? Tile::at(i, 0) : Tile::at(0, i)] = stored(results[i], engine().wide);
    }
}

}  // namespace

void sfpu_reduce_init(PoolType pool) { sfpu_init(kInits[static_cast<int>(pool)]); }

void sfpu_reduce(PoolType pool, DataFormat format, ReduceDim dim, uint32_t first, uint32_t columns,
                 uint32_t rows, Site site) {
    const bool by_row = dim == ReduceDim::REDUCE_ROW, row_maximum = by_row && pool == PoolType::MAX;
    const char*& last = engine().state.sfpu_init;
    const char* init = kInits[static_cast<int>(pool)];
    TTL_REQUIRE(last == init || (row_maximum && last == kAfterRowMaximum), site,
                "stale init: sfpu_reduce needs %s, but follows %s", init, last);
    if (row_maximum) last = kAfterRowMaximum;
    TTL_REQUIRE(engine().wide || format != DataFormat::Float32, site,
                "sfpu_reduce of Float32 needs a 32-bit DST (fp32_dest_acc_en)");
    const uint32_t most = by_row ? engine().capacity : 1;
    TTL_REQUIRE(rows - 1 < most && columns - 1 < most, site, "sfpu_reduce of %s cannot take %ux%u tiles",
                by_row ? "rows" : "columns", rows, columns);
    for (uint32_t i = 0; i < rows * columns; ++i) sfpu_operand("sfpu_reduce", first + i, site);
    for (uint32_t row = 0; row < rows; ++row) {
        Slot* slots = engine().slots + first + row * columns;
        if (pool == PoolType::MAX) {
            fold(slots, columns, by_row, 1, [](float a, float b) { return larger(a, b); });
        } else if (pool == PoolType::MIN) {
            fold(slots, columns, by_row, 1, [](float a, float b) { return smaller(a, b); });
        } else {
            fold(slots, columns, by_row, pool == PoolType::AVG ? 1.f / kSide : 1, 
                 [](float a, float b) { return sum(a, b); });
        }
    }
    this_core->kernel->math_clock += rows * columns * cost::kOtherSfpu;
}

}  // namespace ttl::tensix
