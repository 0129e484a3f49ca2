// Copies, and the scalar pipe's reads and writes.
#include "api/copies.h"

#include "fractals.h"
#include "global.h"

namespace ttl::ascend {
namespace {

constexpr int64_t kMaxRows = 4095;
constexpr int64_t kMaxPaddedRowBytes = 2097151;
constexpr int64_t kMaxUbGap = 65535;

// False if there is nothing to copy.
bool begin_transfer(const Call& call, Local local, const Rows& rows, bool with_l1) {
    call.require_range("blockCount", rows.count, 0, kMaxRows);
    if (rows.count == 0 || rows.length == 0) return false;
    const Buffer* buffer = local.buffer;
    if (buffer == nullptr) return call.require_cube(false), true;
    call.require_cube(buffer->memory != Hardware::UB);
    call.require(buffer->memory == Hardware::UB || (with_l1 && buffer->memory == Hardware::L1), "position",
                 "this copy cannot use the ", memory(buffer->memory).name);
    call.require(buffer->position != TPosition::VECCALC, "position",
                 "copies from and to GM use VECIN and VECOUT buffers, not VECCALC");
    return true;
}

void copy_rows(uint8_t* dst, uint64_t dst_pitch, const uint8_t* src, uint64_t src_pitch, const Rows& rows) {
    for (uint32_t row = 0; row < rows.count; ++row)
        std::memcpy(dst + row * dst_pitch, src + row * src_pitch, rows.length);
}

void copy_in(const Call& call, Local dst, Global src, const Rows& rows, Padding padding, uint32_t element,
             uint32_t gm_alignment) {
    const uint64_t padded = round_up(padding.left + rows.length + padding.right, kBlock);
    const uint8_t* from = access_global(call, PIPE_MTE2, src, rows.length, rows.length + rows.src_gap,
                                        rows.count, gm_alignment);
    uint8_t* to = call.core.is_cube
                      ? call.access_rows<Hazards::L1Write>(dst, padded, rows.dst_gap, rows.count)
                      : call.access_rows<Hazards::CopyIn>(dst, padded, rows.dst_gap, rows.count);
    copy_rows(to + padding.left, padded + rows.dst_gap, from, rows.length + rows.src_gap, rows);
    if (padded == rows.length) return;
    for (uint32_t row = 0; row < rows.count; ++row, to += padded + rows.dst_gap) {
        // With no padding asked for, the rest of the last block repeats the row's first element.
        const void* value = padding.left + padding.right == 0 ? to : padding.value;
        fill(to, to + padding.left, value, element);
        fill(to + padding.left + rows.length, to + padded, value, element);
    }
}

void copy_out(const Call& call, Global dst, Local src, const Rows& rows, uint32_t gm_alignment) {
    if (!begin_transfer(call, src, rows, false)) return;
    uint8_t* to = access_global(call, PIPE_MTE3, dst, rows.length, rows.length + rows.dst_gap, rows.count,
                                gm_alignment);
    const uint8_t* from = call.access_rows<Hazards::CopyOut>(src, rows.length, rows.src_gap, rows.count);
    copy_rows(to, rows.length + rows.dst_gap, from, round_up(rows.length, kBlock) + rows.src_gap, rows);
}

void require_valid(const Call& call, const AscendC::DataCopyExtParams& rows, uint32_t ub_gap,
                   uint32_t element) {
    call.require_range("blockLen", rows.blockLen, 0, kMaxPaddedRowBytes);
    call.require(rows.blockLen % element == 0, "parameter", "blockLen is ", rows.blockLen,
                 " bytes, which is not a whole number of elements");
    call.require_range("the stride on the UB side", ub_gap, 0, kMaxUbGap);
    call.require_range("rsv", rows.rsv, 0, 0);
}

}  // namespace

void copy(Local dst, Global src, Rows rows, uint32_t element, Site site) {
    const Call call("DataCopy", site);
    if (begin_transfer(call, dst, rows, true)) copy_in(call, dst, src, rows, {}, element, element);
}

void copy(Global dst, Local src, Rows rows, uint32_t element, Site site) {
    copy_out(Call("DataCopy", site), dst, src, rows, element);
}

void copy(Type dst_type, Type src_type, Local dst, Local src, Rows rows, bool in_blocks, Site site) {
    if (dst_type != src_type || (dst.buffer != nullptr && dst.buffer->memory != Hardware::UB)) {
        return load_bias(dst_type, src_type, dst, src, rows.count,
                         in_blocks ? 2 * rows.length : rows.length / kResultLine * kResultLine, site);
    }
    const VectorCall call("DataCopy", site);
    call.require_range("blockCount", rows.count, 0, kMaxRows);
    if (rows.count == 0 || rows.length == 0) return;
    call.charge(rows.count * cost::vector_pass(rows.length));
    const uint8_t* from = call.access_rows<Hazards::VectorRead>(src, rows.length, rows.src_gap, rows.count);
    uint8_t* to = call.access_rows<Hazards::VectorWrite>(dst, rows.length, rows.dst_gap, rows.count);
    const Strided read{src.begin, rows.length, rows.length + rows.src_gap, rows.count};
    const Strided written{dst.begin, rows.length, rows.length + rows.dst_gap, rows.count};
    if (from == to && read.end() == written.end()) return;
    call.require(!read.overlaps(written), "overlap",
                 "dst and src overlap in part; they must coincide or lie apart");
    copy_rows(to, written.pitch, from, read.pitch, rows);
}

void copy_padded(Local dst, Global src, const AscendC::DataCopyExtParams& rows, Padding padding,
                 uint32_t element, Site site) {
    const Call call("DataCopyPad", site);
    require_valid(call, rows, rows.dstStride, element);
    call.require_range("leftPadding in bytes", padding.left, 0, kBlock);
    call.require_range("rightPadding in bytes", padding.right, 0, kBlock);
    const Rows bytes{rows.blockCount, rows.blockLen, rows.srcStride, rows.dstStride * kBlock};
    if (begin_transfer(call, dst, bytes, false)) copy_in(call, dst, src, bytes, padding, element, 1);
}

void copy_padded(Global dst, Local src, const AscendC::DataCopyExtParams& rows, uint32_t element, Site site) {
    const Call call("DataCopyPad", site);
    require_valid(call, rows, rows.srcStride, element);
    copy_out(call, dst, src, {rows.blockCount, rows.blockLen, rows.srcStride * kBlock, rows.dstStride}, 1);
}

const void* scalar_read(Global view, uint32_t bytes, Site site) {
    const Call call("GetValue", site);
    call.require(
        view.tensor < 0 || !call.core.chip.tensors[view.tensor].writable, "data-cache",
        "scalar reads pass through a cache that copies do not update, so the tensor must be read-only");
    call.core.timeline.scalar(cost::kMemoryLatency);
    return access_global(call, PIPE_S, view, bytes, bytes, 1, bytes);
}

// The device's compiler orders these against the other pipes (--cce-auto-sync), at the price of a stall.
void* scalar_access(Local view, uint32_t bytes, bool writes, Site site) {
    const Call call(writes ? "SetValue" : "GetValue", site);
    call.require_cube(false);
    call.require_in("the element", view, {Hardware::UB});
    uint8_t* data = call.locate({"the element", view, bytes}, bytes);
    const Buffer::Access last = writes ? view.buffer->used : view.buffer->written;
    Event event = call.event(Act::kJoin);
    event.other = last.pipe;
    call.core.timeline.join(PIPE_S, last.done, event);
    call.core.timeline.scalar(cost::kScalarAccess);
    return data;
}

}  // namespace ttl::ascend
