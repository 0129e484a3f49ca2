#include "api/layout.h"

#include "call.h"

namespace ttl::ascend {
namespace {

constexpr uint32_t kBlocksPerRepeat = 8;

// Calls `function` with an unsigned integer that has the size of `type`.
template <typename Function>
void by_size(Type type, Function function) {
    size_of(type) == 4 ? function(uint32_t{}) : function(uint16_t{});
}

// From asc-devkit's GetBroadCastMaxMinTmpSize.
uint64_t least_broadcast_scratch(int axis, uint32_t size, uint64_t row_bytes) {
    if (axis == 0) return kBlock;
    const uint64_t per_block = kBlock / size;
    return per_block * (kBlock + (row_bytes % kBlock == 0 ? 0 : round_up(row_bytes, kBlock)));
}

}  // namespace

void fill_blocks(Type type, Local dst, Local src, int64_t repeats, AscendC::BrcbRepeatParams strides,
                 Site site) {
    const VectorCall call("Brcb", site);
    call.require_movable(type);
    call.require_range("repeat", repeats, 0, 255);
    call.charge(repeats);
    const uint64_t count = repeats * kBlocksPerRepeat;
    const Span source{"src", src, count * size_of(type)};
    by_size(type, [&](auto element) {
        using Element = decltype(element);
        const Element* from = call.read<Element>(source);
        for (uint64_t i = 0; i < count; ++i) {
            const uint64_t block =
                i / kBlocksPerRepeat * strides.dstRepStride + i % kBlocksPerRepeat * strides.dstBlkStride;
            const Span result{"dst", dst.at(block * kBlock), kBlock};
            call.require_apart(result, source);
            std::fill_n(call.write<Element>(result), kBlock / sizeof element, from[i]);
        }
    });
}

void broadcast(Type type, int axis, Local dst, Local src, const uint32_t dst_shape[],
               const uint32_t src_shape[], const AscendC::LocalTensor<uint8_t>* tmp, Site site) {
    const VectorCall call("Broadcast", site);
    call.require_floating(type);
    const uint64_t rows = dst_shape[0], columns = dst_shape[1], size = size_of(type);
    const uint64_t count = uint64_t{src_shape[0]} * src_shape[1];
    const bool unchanged = src_shape[0] == rows && src_shape[1] == columns;
    const bool along_axis = src_shape[axis] == 1 && src_shape[1 - axis] == dst_shape[1 - axis];
    call.require(rows * columns != 0 && (unchanged || along_axis || count == 1), "parameter", src_shape[0],
                 "x", src_shape[1], " does not broadcast to ", rows, "x", columns, " along axis ", axis);
    const bool trivial = unchanged || count == 1;
    call.require(trivial || axis == 1 || columns * size % kBlock == 0, "alignment",
                 "along axis 0 a row must be a multiple of 32 bytes, not ", columns * size);
    const Span source{"src", src, count * size}, result{"dst", dst, rows * columns * size};
    // Along axis 1 the library first fills a block for each row, then copies the blocks.
    const uint64_t blocks_bytes = trivial || axis == 0 ? 0 : round_up(rows, kBlocksPerRepeat) * kBlock;
    call.charge(cost::vector_pass(result.bytes) + cost::vector_pass(blocks_bytes) + cost::kVectorStart);
    call.use_scratch(tmp, trivial ? 0 : least_broadcast_scratch(axis, size, columns * size), blocks_bytes,
                     {source, result});
    by_size(type, [&](auto element) {
        using Element = decltype(element);
        const Element* from = call.read<Element>(source);
        Element* to = call.write<Element>(result);
        call.require_apart(result, source);
        for (uint64_t row = 0; row < rows; ++row, to += columns) {
            const Element* values = from + (src_shape[0] == 1 ? 0 : row * src_shape[1]);
            src_shape[1] == 1 ? std::fill_n(to, columns, *values) : std::copy_n(values, columns, to);
        }
    });
}

void transpose(Type type, Local dst, Local src, Site site) {
    constexpr uint32_t kSide = 16;
    const VectorCall call("Transpose", site);
    call.require_type(type, {Type::Half, Type::Int16, Type::Uint16});
    uint16_t block[kSide * kSide];
    const Span source{"src", src, sizeof block}, result{"dst", dst, sizeof block};
    call.charge(kSide);
    std::memcpy(block, call.read(source), sizeof block);
    uint16_t* to = call.write<uint16_t>(result);
    call.require_same_or_apart(result, source);
    for (uint32_t i = 0; i < kSide * kSide; ++i) to[i] = block[i % kSide * kSide + i / kSide];
}

void gather(Type type, Local dst, Local src, Local offsets, uint32_t base, uint32_t count, Site site) {
    const VectorCall call("Gather", site);
    call.require_movable(type);
    call.charge((count + cost::kGatherElementsPerCycle - 1) / cost::kGatherElementsPerCycle);
    if (count == 0) return;
    const uint32_t size = size_of(type);
    const Span table{"the offset table", offsets, count * sizeof(uint32_t)},
        result{"dst", dst, uint64_t{count} * size};
    const uint32_t* offset = call.read<uint32_t>(table);
    uint32_t least = UINT32_MAX, most = 0, bits = base;
    for (uint32_t i = 0; i < count; ++i) {
        least = std::min(least, offset[i]);
        most = std::max(most, offset[i]);
        bits |= offset[i];
    }
    const uint8_t* from = call.locate({"src", src, uint64_t{base} + most + size}) + base;
    call.require(bits % size == 0, "alignment",
                 "the base and the offsets count bytes, and must be multiples of ", size);
    const Span gathered{"src", src.at(uint64_t{base} + least), most - least + size};
    call.access<Hazards::VectorRead>(gathered, size);
    call.require_apart(result, gathered);
    call.require_apart(result, table);
    by_size(type, [&](auto element) {
        using Element = decltype(element);
        Element* __restrict to = call.write<Element>(result);
        for (uint32_t i = 0; i < count; ++i) to[i] = *reinterpret_cast<const Element*>(from + offset[i]);
    });
}

}  // namespace ttl::ascend
