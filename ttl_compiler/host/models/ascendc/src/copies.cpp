// Copies, and the scalar pipe's reads and writes.
#include "api/copies.h"

#include "call.h"

namespace ttl::ascend {
namespace {

constexpr int64_t kMaxRows = 4095;
constexpr int64_t kMaxPaddedRowBytes = 2097151;
constexpr int64_t kMaxUbGap = 65535;

// The address of the rows of `view`, once they are known to lie in their tensor and to be safe to touch.
uint8_t* access_global(const Call& call, pipe_t pipe, Global view, uint64_t length, uint64_t gap,
                       uint32_t rows, uint32_t alignment) {
    const bool writes = pipe == PIPE_MTE3;
    const char* role = writes ? "dst" : "src";
    call.require(view.tensor >= 0, "unbound", role,
                 " has had no SetGlobalBuffer with an address in a tensor");
    const Tensor& tensor = call.core.chip.tensors[view.tensor];
    const Strided bytes{static_cast<uint64_t>(view.begin), length, length + gap, rows};
    call.require(bytes.begin <= tensor.bytes && bytes.end() <= tensor.bytes, "gm-bounds", role,
                 " covers bytes ", view.begin, " to ", static_cast<int64_t>(bytes.end()), " of arg",
                 view.tensor, ", which has ", tensor.bytes);
    call.require(static_cast<int64_t>(bytes.end()) <= view.end, "gm-bounds", role, " ends at byte ",
                 bytes.end(), " of arg", view.tensor, ", but the count given to SetGlobalBuffer ends at ",
                 view.end);
    call.require(bytes.begin % alignment == 0, "alignment", role, " starts at byte ", view.begin, " of arg",
                 view.tensor, ", which is not a multiple of ", alignment);
    call.require(tensor.writable || !writes, "read-only", "program.json does not let the kernel write arg",
                 view.tensor);
    if (tensor.writable) {
        if (const auto conflict =
                call.core.gm_hazards[view.tensor].access(call.core.order, pipe, bytes, call.site)) {
            call.refuse_hazard(role, pipe, writes, *conflict);
        }
    }
    return tensor.data + view.begin;
}

template <UbHazards::Kind kind>
uint8_t* access_rows(const Call& call, Local view, uint64_t length, uint64_t gap, uint32_t rows) {
    const char* role = UbHazards::writes(kind) ? "dst" : "src";
    const uint64_t pitch = round_up(length, kBlock) + gap;
    const Span all{role, view, (rows - 1) * pitch + length};
    if (gap == 0) return call.access<kind>(all);
    uint8_t* data = call.locate(all);
    for (uint32_t row = 0; row < rows; ++row) call.access<kind>({role, view.at(row * pitch), length});
    return data;
}

// False if there is nothing to copy.
bool begin_transfer(const Call& call, pipe_t pipe, Local local, const Rows& rows) {
    call.require_range("blockCount", rows.count, 0, kMaxRows);
    if (rows.count == 0 || rows.length == 0) return false;
    call.require(local.buffer == nullptr || local.buffer->position != TPosition::VECCALC, "position",
                 "copies from and to GM use VECIN and VECOUT buffers, not VECCALC");
    ++call.core.counts.copies;
    call.core.counts.gm_bytes += uint64_t{rows.count} * rows.length;
    call.core.timeline.transfer(pipe, rows.count * round_up(rows.length, kBlock), call.site);
    return true;
}

void copy_rows(uint8_t* dst, uint64_t dst_pitch, const uint8_t* src, uint64_t src_pitch, const Rows& rows) {
    for (uint32_t row = 0; row < rows.count; ++row)
        std::memcpy(dst + row * dst_pitch, src + row * src_pitch, rows.length);
}

void fill(uint8_t* begin, const uint8_t* end, const void* value, uint32_t element) {
    if (value == nullptr) return poison(begin, end - begin);
    for (; begin < end; begin += element) std::memcpy(begin, value, element);
}

void copy_in(const Call& call, Local dst, Global src, const Rows& rows, Padding padding, uint32_t element,
             uint32_t gm_alignment) {
    if (!begin_transfer(call, PIPE_MTE2, dst, rows)) return;
    const uint64_t padded = round_up(padding.left + rows.length + padding.right, kBlock);
    const uint8_t* from =
        access_global(call, PIPE_MTE2, src, rows.length, rows.src_gap, rows.count, gm_alignment);
    uint8_t* to = access_rows<UbHazards::CopyIn>(call, dst, padded, rows.dst_gap, rows.count);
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
    if (!begin_transfer(call, PIPE_MTE3, src, rows)) return;
    const uint8_t* from = access_rows<UbHazards::CopyOut>(call, src, rows.length, rows.src_gap, rows.count);
    uint8_t* to = access_global(call, PIPE_MTE3, dst, rows.length, rows.dst_gap, rows.count, gm_alignment);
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
    copy_in(Call("DataCopy", site), dst, src, rows, {}, element, element);
}

void copy(Global dst, Local src, Rows rows, uint32_t element, Site site) {
    copy_out(Call("DataCopy", site), dst, src, rows, element);
}

void copy(Local dst, Local src, Rows rows, Site site) {
    const VectorCall call("DataCopy", site);
    call.require_range("blockCount", rows.count, 0, kMaxRows);
    if (rows.count == 0 || rows.length == 0) return;
    call.charge(rows.count * cost::vector_pass(rows.length));
    const uint8_t* from =
        access_rows<UbHazards::VectorRead>(call, src, rows.length, rows.src_gap, rows.count);
    uint8_t* to = access_rows<UbHazards::VectorWrite>(call, dst, rows.length, rows.dst_gap, rows.count);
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
    copy_in(call, dst, src, {rows.blockCount, rows.blockLen, rows.srcStride, rows.dstStride * kBlock},
            padding, element, 1);
}

void copy_padded(Global dst, Local src, const AscendC::DataCopyExtParams& rows, uint32_t element, Site site) {
    const Call call("DataCopyPad", site);
    require_valid(call, rows, rows.srcStride, element);
    copy_out(call, dst, src, {rows.blockCount, rows.blockLen, rows.srcStride * kBlock, rows.dstStride}, 1);
}

Global bind_global(const void* pointer, uint64_t bytes) {
    const uint64_t address = reinterpret_cast<uintptr_t>(pointer);
    const uint64_t nearest = (address + kTensorSpacing / 2) / kTensorSpacing;
    if (nearest == 0 || nearest > this_core->chip.tensors.size()) return {};
    const auto begin = static_cast<int64_t>(address - nearest * kTensorSpacing);
    return {static_cast<int>(nearest - 1), begin,
            begin + static_cast<int64_t>(std::min<uint64_t>(bytes, kTensorSpacing))};
}

const void* address_of(Global view) {
    return reinterpret_cast<const void*>(kTensorSpacing * (view.tensor + 1) + view.begin);
}

const void* scalar_read(Global view, uint32_t bytes, Site site) {
    const Call call("GetValue", site);
    call.require(
        view.tensor < 0 || !call.core.chip.tensors[view.tensor].writable, "data-cache",
        "scalar reads pass through a cache that copies do not update, so the tensor must be read-only");
    call.core.timeline.scalar(cost::kMemoryLatency);
    return access_global(call, PIPE_S, view, bytes, 0, 1, bytes);
}

// The device's compiler orders these against the other pipes (--cce-auto-sync), at the price of a stall.
void* scalar_access(Local view, uint32_t bytes, bool writes, Site site) {
    const Call call(writes ? "SetValue" : "GetValue", site);
    uint8_t* data = call.locate({"the element", view, bytes}, bytes);
    const Buffer::Access last = writes ? view.buffer->used : view.buffer->written;
    Event event = call.event(Act::kJoin);
    event.other = last.pipe;
    call.core.timeline.join(PIPE_S, last.done, event);
    call.core.timeline.scalar(cost::kScalarAccess);
    return data;
}

}  // namespace ttl::ascend
