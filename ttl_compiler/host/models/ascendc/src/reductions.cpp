#include "api/reductions.h"

#include "floats.h"

namespace ttl::ascend {
namespace {

using AscendC::ReduceOrder;

constexpr uint32_t kRepeatBytes = 256;
constexpr int64_t kMaxRepeats = 255;
constexpr int64_t kMaxStride = 65535;

// A value, and for a maximum the first place that has it.
struct Partial {
    float value;
    uint32_t index;
};

// A sum of halves stays in half, so a partial sum can overflow.
float add(Type type, float a, float b) { return type == Type::Float ? a + b : from_f16(to_f16(a + b)); }

Partial combine(Reduction reduction, Type type, Partial a, Partial b) {
    if (reduction == Reduction::Sum) return {add(type, a.value, b.value), 0};
    return a.value >= b.value || a.value != a.value ? a : b;
}

// One repeat, whose blocks start `block_pitch` bytes apart. Sums go by pairs, as a tree.
Partial reduce_repeat(Reduction reduction, Type type, const uint8_t* data, uint32_t count,
                      uint64_t block_pitch) {
    float values[kRepeatBytes / 2];
    const uint32_t per_block = kBlock / size_of(type);
    for (uint32_t first = 0; first < count; first += per_block, data += block_pitch) {
        for (uint32_t i = 0; i < std::min(per_block, count - first); ++i)
            values[first + i] = load(type, data, i);
    }
    if (reduction == Reduction::Max) {
        Partial best{values[0], 0};
        for (uint32_t i = 1; i < count; ++i) best = combine(reduction, type, best, {values[i], i});
        return best;
    }
    for (; count > 1; count = (count + 1) / 2) {
        for (uint32_t i = 0; i < count / 2; ++i) values[i] = add(type, values[2 * i], values[2 * i + 1]);
        if (count % 2 != 0) values[count / 2] = values[count - 1];
    }
    return {values[0], 0};
}

// Consecutive elements: repeat by repeat, then the repeats in order.
Partial reduce_run(Reduction reduction, Type type, const uint8_t* data, uint32_t count) {
    const uint32_t per_repeat = kRepeatBytes / size_of(type);
    Partial total{};
    for (uint32_t first = 0; first < count; first += per_repeat, data += kRepeatBytes) {
        Partial part = reduce_repeat(reduction, type, data, std::min(per_repeat, count - first), kBlock);
        part.index += first;
        total = first == 0 ? part : combine(reduction, type, total, part);
    }
    return total;
}

bool is_pair(ReduceOrder order) {
    return order == ReduceOrder::ORDER_VALUE_INDEX || order == ReduceOrder::ORDER_INDEX_VALUE;
}

// An index is stored as an unsigned integer of the element's size.
void store_result(Type type, uint8_t* dst, Partial result, ReduceOrder order) {
    const uint32_t size = size_of(type);
    if (order != ReduceOrder::ORDER_ONLY_INDEX)
        store(type, dst, order == ReduceOrder::ORDER_INDEX_VALUE, result.value);
    if (order != ReduceOrder::ORDER_ONLY_VALUE) {
        std::memcpy(dst + (order == ReduceOrder::ORDER_VALUE_INDEX) * size, &result.index, size);
    }
}

// The largest power of two below `n`, or 1.
uint64_t fold_width(uint64_t n) {
    uint64_t width = 1;
    while (2 * width < n) width *= 2;
    return width;
}

// From asc-devkit's impl/adv_api/tiling/reduce/reduce_tiling.cpp.
uint64_t axis_scratch(Reduction reduction, uint32_t size, uint64_t rows, uint64_t columns, int axis) {
    const uint64_t row_bytes = columns * size;
    if (axis == 0) return fold_width(rows) * round_up(row_bytes, kBlock);
    if (reduction == Reduction::Max)
        return row_bytes <= kBlock ? 0 : rows * (row_bytes < kRepeatBytes ? kBlock : kRepeatBytes);
    return row_bytes <= kRepeatBytes ? 0 : rows * fold_width(columns + (rows == 1)) * size;
}

}  // namespace

void reduce_repeats(Reduction reduction, Type type, Local dst, Local src, Repeats repeats, ReduceOrder order,
                    Site site) {
    const VectorCall call(reduction == Reduction::Sum ? "WholeReduceSum" : "WholeReduceMax", site);
    call.require_floating(type);
    const uint32_t size = size_of(type);
    call.require_range("mask", repeats.mask, 1, kRepeatBytes / size);
    call.require_range("repeat", repeats.count, 0, kMaxRepeats);
    for (int32_t stride : {repeats.dst_stride, repeats.src_block_stride, repeats.src_stride}) {
        call.require_range("a stride", stride, 0, kMaxStride);
    }
    call.charge(repeats.count * cost::kReduceRepeat);

    const uint32_t result_bytes = order == ReduceOrder::ORDER_ONLY_INDEX ? 4 : size * (1 + is_pair(order));
    const uint64_t row_bytes = repeats.mask * size, block_pitch = uint64_t{kBlock} * repeats.src_block_stride;
    const uint64_t extent = (row_bytes - 1) / kBlock * block_pitch + (row_bytes - 1) % kBlock + 1;
    Span written{"dst", dst, 0};
    for (uint64_t repeat = 0; repeat < static_cast<uint64_t>(repeats.count); ++repeat) {
        const Span source{"src", src.at(repeat * repeats.src_stride * kBlock), extent};
        const Span result{"dst", dst.at(repeat * repeats.dst_stride * result_bytes), result_bytes};
        call.require(!written.overlaps(source), "overlap", "a repeat reads what an earlier one wrote");
        const Partial value = reduce_repeat(reduction, type, call.read(source), repeats.mask, block_pitch);
        uint8_t* place = call.write(result, result_bytes);
        std::memset(place, 0, result_bytes);
        store_result(type, place, value, order);
        written.bytes = result.view.begin + result_bytes - dst.begin;
    }
}

void reduce_all(Reduction reduction, Type type, Local dst, Local src, Local tmp, int32_t count,
                bool with_index, Site site) {
    const VectorCall call(reduction == Reduction::Sum ? "ReduceSum" : "ReduceMax", site);
    call.require_floating(type);
    call.require_range("the count", count, 1, INT32_MAX);
    const uint32_t size = size_of(type), result_size = size * (reduction == Reduction::Sum ? 1 : 2);
    const Span source{"src", src, static_cast<uint64_t>(count) * size};
    const uint64_t repeats = cost::vector_pass(source.bytes);
    call.charge((repeats + 1) * cost::kReduceRepeat + cost::kVectorStart);
    const Partial total = reduce_run(reduction, type, call.read(source), count);
    // Finding the index keeps the results of a second and a third round as well.
    const uint64_t first_round = round_up(repeats * result_size, kBlock);
    const uint64_t later_rounds = round_up(cost::vector_pass(first_round) * result_size, kBlock) + kBlock;
    const uint64_t needed = first_round + (with_index ? later_rounds : 0);
    const AscendC::LocalTensor<uint8_t> scratch(tmp);
    call.use_scratch(&scratch, needed, needed, {});
    uint8_t* place = call.write({"dst", dst, size * (1 + with_index)}, result_size);
    store_result(type, place, total,
                 with_index ? ReduceOrder::ORDER_VALUE_INDEX : ReduceOrder::ORDER_ONLY_VALUE);
}

void reduce_axis(Reduction reduction, Type type, Local dst, Local src,
                 const AscendC::LocalTensor<uint8_t>& tmp, const uint32_t shape[], int axis, bool padded,
                 Site site) {
    const VectorCall call(reduction == Reduction::Sum ? "ReduceSum" : "ReduceMax", site);
    reduction == Reduction::Sum ? call.require_type(type, {Type::Float}) : call.require_floating(type);
    call.require(padded, "parameter",
                 "on this chip srcInnerPad must be true: rows start on 32-byte boundaries");
    const uint32_t rows = shape[0], columns = shape[1], size = size_of(type);
    call.require_range("a size", std::min(rows, columns), 1, kUbBytes);
    const uint64_t pitch = round_up(uint64_t{columns} * size, kBlock);
    const Span source{"src", src, rows * pitch},
        result{"dst", dst, uint64_t{axis == 0 ? columns : rows} * size};
    const uint64_t needed = axis_scratch(reduction, size, rows, columns, axis);
    call.charge(cost::vector_pass(source.bytes) + (axis == 1 ? rows * cost::kReduceRepeat : 0) +
                4 * cost::kVectorStart);
    call.use_scratch(&tmp, needed, needed, {source, result});
    const uint8_t* from = call.read(source);
    uint8_t* to = call.write(result);
    call.require_apart(result, source);
    if (axis == 1) {
        for (uint32_t row = 0; row < rows; ++row)
            store(type, to, row, reduce_run(reduction, type, from + row * pitch, columns).value);
        return;
    }
    std::memcpy(to, from, result.bytes);
    for (uint32_t row = 1; row < rows; ++row) {
        zip(type, to, to, from + row * pitch, columns,
            [reduction](float a, float b) { return reduction == Reduction::Sum ? a + b : maximum(a, b); });
    }
}

}  // namespace ttl::ascend
