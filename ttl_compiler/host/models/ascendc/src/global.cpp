#include "global.h"

#include "group.h"

namespace ttl::ascend {
namespace {

TTL_COLD_CODE [[gnu::noinline]] std::string tensor_name(const Call& call, Global view) {
    return view.tensor == call.core.chip.workspace ? "the workspace" : join("arg", view.tensor);
}

[[noreturn]] TTL_COLD_CODE [[gnu::noinline]] void refuse_place(const Call& call, const char* role,
                                                               Global view, const Strided& bytes,
                                                               uint32_t alignment) {
    const std::string name = tensor_name(call, view);
    const uint64_t size = call.core.chip.tensors[view.tensor].bytes;
    const auto end = static_cast<int64_t>(bytes.end());
    call.require(bytes.begin <= size && bytes.end() <= size, "gm-bounds", role, " covers bytes ", view.begin,
                 " to ", end, " of ", name, ", which has ", size);
    call.require(end <= view.end, "gm-bounds", role, " ends at byte ", end, " of ", name,
                 ", but the count given to SetGlobalBuffer ends at ", view.end);
    call.require(bytes.begin % alignment == 0, "alignment", role, " starts at byte ", view.begin, " of ",
                 name, ", which is not a multiple of ", alignment);
    call.refuse("read-only", "program.json does not let the kernel write ", name);
}

[[noreturn]] TTL_COLD_CODE [[gnu::noinline]] void refuse_race(const Call& call, pipe_t pipe, Global view,
                                                              const Core& other, const Conflict& earlier) {
    call.fail("race",
              join("pipe ", kPipeNames[pipe], pipe == PIPE_MTE2 ? " reads" : " writes", " bytes of ",
                   tensor_name(call, view), " that pipe ", kPipeNames[earlier.pipe], " of ", other.name,
                   earlier.wrote ? " writes" : " reads", ", and no cross-core flag orders the two"),
              earlier.site, earlier.wrote ? "that write" : "that read");
}

void require_ordered(const Call& call, const char* role, pipe_t pipe, Global view, const Strided& bytes) {
    Core& core = call.core;
    for (const auto& other : core.group.cores) {
        const auto conflict = other->gm_hazards[view.tensor].find(core.order, pipe, bytes);
        if (TTL_PREDICT_TRUE(!conflict)) continue;
        if (other.get() != &core) refuse_race(call, pipe, view, *other, *conflict);
        call.refuse_hazard(role, pipe, pipe != PIPE_MTE2, *conflict);
    }
    GmHazards& own = core.gm_hazards[view.tensor];
    if (core.group.cores.size() == 1) own.retire(core.order);
    own.record(core.order, pipe, bytes, call.site);
}

// The part of a copy that goes to memory and not only to L2, from 0 to 1.
double part_from_memory(Core& core, bool writes, Global view, const Strided& bytes) {
    const auto direction = writes ? AscendC::CacheRwMode::WRITE : AscendC::CacheRwMode::READ;
    if (!core.chip.has_cube() || (view.bypasses_l2 & static_cast<int>(direction))) return 1;
    const double missing = core.chip.l2.missing(view.tensor, bytes);
    if (missing == 0) return 0;
    Miss miss{view.tensor, bytes, 1};
    core.miss = &miss;
    core.suspend();
    return missing * miss.share;
}

void charge(const Call& call, pipe_t pipe, Global view, const Strided& bytes) {
    Core& core = call.core;
    const double moved = bytes.count * round_up(bytes.length, kBlock);
    const double far = moved * part_from_memory(core, pipe != PIPE_MTE2, view, bytes);
    const Rates& rates = core.is_cube ? core.chip.cube_rates : core.chip.vector_rates;
    double cycles = far / rates.memory + (moved - far) / rates.l2;
    const bool is_one_run = bytes.count == 1 || bytes.pitch == bytes.length;
    if (core.is_cube && (bytes.begin | (is_one_run ? 0 : bytes.pitch)) % cost::kGmLine != 0) {
        cycles /= cost::kOffLineRate;
    }
    if (recorder) {
        core.group.usage.transfer(view.tensor, pipe != PIPE_MTE2, call.site, bytes.begin, bytes.length,
                                  bytes.pitch, bytes.count);
    }
    ++core.counts.copies;
    core.counts.gm_bytes += bytes.count * bytes.length;
    core.counts.memory_bytes += std::llround(far);
    core.timeline.transfer(pipe, static_cast<uint64_t>(std::ceil(cycles)), call.site);
}

}  // namespace

uint8_t* access_global(const Call& call, pipe_t pipe, Global view, uint64_t length, uint64_t pitch,
                       uint32_t rows, uint32_t alignment) {
    const bool writes = pipe == PIPE_MTE3 || pipe == PIPE_FIX;
    const char* role = writes ? "dst" : "src";
    call.require(view.tensor >= 0, "unbound", role,
                 " has had no SetGlobalBuffer with an address in a tensor");
    const Tensor& tensor = call.core.chip.tensors[view.tensor];
    const Strided bytes{static_cast<uint64_t>(view.begin), length, pitch, rows};
    if (TTL_PREDICT_FALSE(bytes.begin > tensor.bytes || bytes.end() > tensor.bytes ||
                          static_cast<int64_t>(bytes.end()) > view.end || bytes.begin % alignment != 0 ||
                          (writes && !tensor.writable))) {
        refuse_place(call, role, view, bytes, alignment);
    }
    if (tensor.writable) require_ordered(call, role, pipe, view, bytes);
    if (pipe != PIPE_S) charge(call, pipe, view, bytes);
    return tensor.data + view.begin;
}

Global bind_global(const void* pointer, uint64_t bytes, uint8_t bypasses_l2) {
    const uint64_t address = reinterpret_cast<uintptr_t>(pointer);
    const uint64_t nearest = (address + kTensorSpacing / 2) / kTensorSpacing;
    if (nearest == 0 || nearest > this_core->chip.tensors.size()) return {};
    const auto begin = static_cast<int64_t>(address - nearest * kTensorSpacing);
    return {static_cast<int>(nearest - 1), begin,
            begin + static_cast<int64_t>(std::min<uint64_t>(bytes, kTensorSpacing)), bypasses_l2};
}

const void* address_of(Global view) {
    return reinterpret_cast<const void*>(kTensorSpacing * (view.tensor + 1) + view.begin);
}

}  // namespace ttl::ascend
