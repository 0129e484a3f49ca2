// Inits, formats, the DST hand-over and the packer.
#include "engine.h"

#include <algorithm>
#include <cstring>

#include "block_floats.h"

namespace ttl::tensix {
namespace {

using ckernel::ReduceDim;
using Phase = Engine::Phase;

constexpr const char* kHandOver[] = {"tile_regs_acquire", "tile_regs_commit", "tile_regs_wait",
                                     "tile_regs_release"};

template <typename Enum, size_t N>
const char* word(const char* const (&words)[N], Enum value) {
    return words[static_cast<size_t>(value)];
}

TTL_COLD_CODE std::string describe(const FpuMode& mode) {
    using std::string, std::to_string;
    const char* broadcast =
        word({"", " with COL broadcast", " with ROW broadcast", " with SCALAR broadcast"}, mode.broadcast);
    switch (mode.family) {
        case FpuMode::kNone: return "no op";
        case FpuMode::kCopy: return "copy_tile";
        case FpuMode::kTranspose: return "transpose_tile";
        case FpuMode::kBroadcast: return string("unary_bcast") + broadcast;
        case FpuMode::kBinary:
            return string(word({"mul_tiles", "add_tiles", "sub_tiles"}, mode.op)) + broadcast +
                   word({"", " with DEST_TO_SRCA", " with DEST_TO_SRCB"}, mode.reuse);
        case FpuMode::kReduce:
            return string("reduce_tile<") + word({"SUM", "AVG", "MAX"}, mode.pool) +
                   word({", REDUCE_ROW>", ", REDUCE_COL>", ", REDUCE_SCALAR>"}, mode.dim);
        case FpuMode::kMatmul: break;
    }
    return "matmul (transpose " + to_string(mode.transpose) + ", ct " + to_string(mode.columns) + ", rt " +
           to_string(mode.rows) + ", kt " + to_string(mode.row_stride) + ")";
}

Format format_of(Port port, const Buffer& cb) {
    return cb.direct && port != Port::kPack ? Format::kDirectF32 : cb.format;
}

Format& configured(Port port) { return engine().state.formats[static_cast<int>(port)]; }

void configure(Port port, uint32_t cb, Site site) { configured(port) = format_of(port, buffer(cb, site)); }

// As in llk_math_common.h and llk_unpack_common.h, for the source registers that are being configured.
void configure_integers(bool src_a, bool src_b) {
    const auto is_int = [](Port port) {
        return configured(port) == Format::kInt32 || configured(port) == Format::kUInt8;
    };
    engine().state.integer_math = (src_a && is_int(Port::kSrcA)) || (src_b && is_int(Port::kSrcB));
    if (src_a) engine().state.unsigned_a = configured(Port::kSrcA) == Format::kUInt8;
}

// One bit for each format, and one for any pack with the mask or accumulation.
uint32_t packer_setting() {
    const bool is_plain = !engine().state.mask && !engine().state.adds_to_l1;
    return 1u << (is_plain ? static_cast<int>(configured(Port::kPack)) : 31);
}

void require_started(Site site) {
    TTL_REQUIRE(configured(Port::kPack) != Format::kUnset, site,
                "the engine is used before any full init, such as compute_kernel_hw_startup");
}

void charge_init(Cycles unpack, Cycles math, Cycles pack) {
    Kernel& kernel = *this_core->kernel;
    kernel.clock += unpack;
    kernel.math_clock += math;
    kernel.pack_clock += pack;
    ++this_core->counts.inits;
}

void load_mode(const FpuMode& mode, uint32_t cb, bool accumulate, Site site) {
    engine().state.mode = mode;
    engine().state.accumulates = accumulate;
    engine().state.loads_directly = buffer(cb, site).direct;
}

// The call that ends phase `from`.
void hand_over(Phase from, Site site) {
    Phase& phase = engine().state.phase;
    TTL_REQUIRE(phase == from, site, "%s is out of order: the DST hand-over needs %s next",
                word(kHandOver, from), word(kHandOver, phase));
    phase = static_cast<Phase>((static_cast<int>(from) + 1) % 4);
}

// When the DST section that is in use, or next, was last released.
Cycles& section_free() {
    return engine().state.section_free[this_core->program.full_sync ? 0 : this_core->counts.dst_sections % 2];
}

Slot& slot_at(uint32_t index, Site site) {
    TTL_REQUIRE(index < engine().capacity, site,
                "DST slot %u does not exist: an acquire gives %u tiles of %d bits", index, engine().capacity,
                engine().wide ? 32 : 16);
    return engine().slots[index];
}

void clear_dst() {
    for (Slot& slot : engine().slots) {
        slot.defined = slot.crossed_init = slot.is_integer = false;
        slot.reduced.reset();
    }
}

// What the packer sees of a slot: zeros if it is cleared, and zeros wherever the reduce mask is on.
const Tile& packed_view(const Slot& slot, Tile& scratch, Site site) {
    std::optional<ReduceDim> mask = engine().state.mask;
    if (TTL_PREDICT_FALSE(slot.reduced && !mask)) {
        warning(site,
                "a reduce result is packed after reduce_uninit: its zeros come from the packer's mask, so "
                "on a device the rest of the tile may be garbage");
        mask = slot.reduced;
    }
    if (slot.defined && !mask) return slot.tile;
    scratch = {};
    if (!slot.defined) return scratch;
    // Wormhole has a packer for each face, and so a mask for each. The one for rows is alike in all four.
    const bool by_row = mask == ReduceDim::REDUCE_ROW, to_scalar = mask == ReduceDim::REDUCE_SCALAR;
    const uint32_t faces = by_row || this_core->program.chip.masks_each_face ? 4 : to_scalar ? 1 : 2;
    for (uint32_t face = 0; face < faces; ++face) {
        for (uint32_t i = 0; i < (to_scalar ? 1 : kFace); ++i) {
            const uint32_t at = face * kFace * kFace + (by_row ? i * kFace : i);
            scratch[at] = slot.tile[at];
        }
    }
    return scratch;
}

// The packer adds as IEEE 754 does, but for denormals. In bf16 it takes a NaN in L1 for a huge number.
void write_page(const Tile& tile, uint16_t* __restrict page) {
    if (!engine().state.adds_to_l1) {
        for (uint32_t i = 0; i < kTileElements; ++i) page[i] = bits_of(nearest_bf16(tile[i])) >> 16;
        return;
    }
    for (uint32_t i = 0; i < kTileElements; ++i) {
        const float old = flushed(from_bf16(page[i])), total = flushed(old + nearest_bf16(tile[i]));
        page[i] = to_bf16(old != old ? saturated(old) : total != total ? NAN : total);
    }
}

void write_page(const Tile& tile, float* __restrict page) {
    const bool wide = engine().wide, adds = engine().state.adds_to_l1;
    for (uint32_t i = 0; i < kTileElements; ++i) {
        const float value = wide ? tile[i] : saturated(tile[i]),
                    total = flushed(flushed(page[i]) + flushed(value));
        page[i] = !adds ? value : total != total ? NAN : total;
    }
}

}  // namespace

void start_engine() {
    this_core->engine = new Engine{};
    engine().wide = this_core->program.wide_dst;
    engine().phases = this_core->program.fidelity_phases;
    engine().capacity = (this_core->program.full_sync ? 16 : 8) / (engine().wide ? 2 : 1);
    clear_dst();
}

void finish_engine() {
    TTL_REQUIRE(engine().state.phase == Phase::kFree, engine().state.acquired_at,
                "the kernel ends with this DST section open: %s never came",
                word(kHandOver, engine().state.phase));
}

void full_init(uint32_t src_a, uint32_t src_b, uint32_t out, FpuMode mode, Site site) {
    configure(Port::kSrcA, src_a, site);
    configure(Port::kSrcB, src_b, site);
    configure(Port::kPack, out, site);
    configure_integers(true, true);
    load_mode(mode, src_a, false, site);
    engine().state.mask.reset();
    engine().state.adds_to_l1 = false;
    // As configure_pack in cpack_common.h, which writes the registers past the queue of instructions.
    if (TTL_PREDICT_FALSE(engine().state.queued & ~packer_setting())) {
        warning(site,
                "a full init changes the packer's settings at once, while packs that need the old ones may "
                "still be queued: call tensix_sync first");
    }
    drain_queues();
    for (Slot& slot : engine().slots) slot.crossed_init = slot.defined;
    Kernel& kernel = *this_core->kernel;
    kernel.join(kMath, kPack, kernel.pack_clock, "a full init", site);
    charge_init(cost::kFullInit, cost::kFullInit, cost::kFullInit);
}

void drain_queues() { engine().state.queued = 0; }

void short_init(FpuMode mode, uint32_t cb, bool accumulate, Site site) {
    require_started(site);
    load_mode(mode, cb, accumulate, site);
    const bool masks = mode.family == FpuMode::kReduce;
    if (masks) engine().state.mask = mode.dim;
    charge_init(cost::kShortInit, cost::kShortInit, masks ? cost::kShortInit : 0);
}

void reduce_uninit() {
    engine().state.mask.reset();
    if (engine().state.mode.family == FpuMode::kReduce) engine().state.mode = {};
    charge_init(cost::kShortInit, cost::kShortInit, cost::kShortInit);
}

void sfpu_init(const char* init) {
    engine().state.sfpu_init = init;
    charge_init(0, cost::kShortInit, 0);
}

void switch_format(Port port, uint32_t cb, Site site) {
    require_started(site);
    if (TTL_PREDICT_FALSE(port == Port::kPack && engine().state.mask)) {
        warning(site,
                "the packer's format is switched while the reduce mask is on, which trips an assert of "
                "tt-metal: switch it before reduce_init");
    }
    configure(port, cb, site);
    if (port == Port::kPack) engine().state.queued |= packer_setting();
    const Cycles sources = port == Port::kPack ? 0 : cost::kShortInit;
    charge_init(sources, sources, cost::kShortInit - sources);
}

void switch_formats(uint32_t src_a, uint32_t src_b, Site site) {
    switch_format(Port::kSrcA, src_a, site);
    configure(Port::kSrcB, src_b, site);
}

void switch_integers(bool src_a, bool src_b, Site site) {
    TTL_REQUIRE(engine().wide, site, "a switch of formats with to_from_int8 needs a 32-bit DST");
    configure_integers(src_a, src_b);
}

bool same_format(Port port, uint32_t old_cb, uint32_t new_cb, Site site) {
    return format_of(port, buffer(old_cb, site)) == format_of(port, buffer(new_cb, site));
}

void set_l1_accumulation(bool on) {
    engine().state.adds_to_l1 = on;
    charge_init(0, 0, cost::kShortInit);
}

void check_format(Port port, const Buffer& cb, Site site) {
    constexpr const char* kNames[] = {"nothing", "bf16", "f32", "bfp8", "bfp4", "i32",
                                      "u32",     "u16",  "u8",  "f32 unpacked to DST"};
    TTL_REQUIRE(
        configured(port) == format_of(port, cb), site,
        "stale format: %s holds %s, but %s is configured for %s; call %s first", cb.name(),
        word(kNames, format_of(port, cb)), word({"SrcA", "SrcB", "the packer"}, port),
        word(kNames, configured(port)),
        word({"reconfig_data_format_srca", "reconfig_data_format_srcb", "pack_reconfig_data_format"}, port));
}

void check_mode(const FpuMode& wanted, Site site) {
    static_assert(std::has_unique_object_representations_v<FpuMode>);
    require_started(site);
    TTL_REQUIRE(__builtin_memcmp(&wanted, &engine().state.mode, sizeof wanted) == 0, site,
                "stale init: %s runs, but the last init was for %s", describe(wanted).c_str(),
                describe(engine().state.mode).c_str());
}

void check_survived(const Slot& slot, uint32_t index, Site site) {
    if (TTL_PREDICT_TRUE(!slot.crossed_init)) return;
    warning(site,
            "DST slot %u was live at a full init, which restarts the DST hand-over: on a device its "
            "value may be lost",
            index);
}

Slot& math_slot(uint32_t index, Site site) {
    require_started(site);
    TTL_REQUIRE(engine().state.phase == Phase::kAcquired, site,
                "a math op must come between tile_regs_acquire and tile_regs_commit");
    return slot_at(index, site);
}

Slot& accumulator(uint32_t index, float cleared, Site site) {
    Slot& slot = math_slot(index, site);
    check_survived(slot, index, site);
    if (!slot.defined) store(slot, [=](uint32_t) { return cleared; });
    return slot;
}

void acquire_dst(Site site) {
    hand_over(Phase::kFree, site);
    engine().state.acquired_at = site;
    Kernel& kernel = *this_core->kernel;
    kernel.join(kMath, kPack, section_free(), "tile_regs_acquire", site);
    kernel.math_clock += cost::kCall;
}

void commit_dst(Site site) {
    hand_over(Phase::kAcquired, site);
    this_core->kernel->math_clock += cost::kCall;
}

void wait_dst(Site site) {
    hand_over(Phase::kCommitted, site);
    Kernel& kernel = *this_core->kernel;
    kernel.join(kPack, kMath, kernel.math_clock, "tile_regs_wait", site);
    kernel.pack_clock += cost::kCall;
}

void release_dst(Site site) {
    hand_over(Phase::kPacking, site);
    clear_dst();
    section_free() = this_core->kernel->pack_clock += cost::kCall;
    ++this_core->counts.dst_sections;
}

void pack(uint32_t index, uint32_t id, bool in_order, uint32_t tile, Site site) {
    require_started(site);
    TTL_REQUIRE(engine().state.phase == Phase::kPacking, site,
                "a pack must come between tile_regs_wait and tile_regs_release");
    const Slot& slot = slot_at(index, site);
    check_survived(slot, index, site);
    Buffer& cb = buffer(id, site);
    std::byte* page = window_page(cb, true, in_order ? cb.pack_cursor++ : tile, site);
    check_format(Port::kPack, cb, site);
    engine().state.queued |= packer_setting();
    Tile scratch;
    const Tile& view = packed_view(slot, scratch, site);
    TTL_REQUIRE(!slot.defined || slot.is_integer == is_integer(cb.format), site,
                "DST slot %u holds %s, which the packer cannot convert for %s", index,
                slot.is_integer ? "integers" : "floats", cb.name());
    TTL_REQUIRE(!engine().state.adds_to_l1 || cb.format <= Format::kF32, site,
                "the packer accumulates into %s, and can do so only in bf16 and f32", cb.name());
    switch (cb.format) {
        case Format::kBf16: write_page(view, reinterpret_cast<uint16_t*>(page)); break;
        case Format::kF32: write_page(view, reinterpret_cast<float*>(page)); break;
        case Format::kBfp8:
        case Format::kBfp4: pack_blocks(view, cb.format, reinterpret_cast<uint8_t*>(page)); break;
        case Format::kUInt8:
            for (uint32_t i = 0; i < kTileElements; ++i) {
                TTL_REQUIRE(bits_of(view[i]) <= 0xFF, site, "the model packs into %s only what fits a byte",
                            cb.name());
                page[i] = static_cast<std::byte>(bits_of(view[i]));
            }
            break;
        default:
            TTL_REQUIRE(cb.page_bytes == sizeof view, site, "the model packs only integers of 8 or 32 bits");
            std::memcpy(page, &view, sizeof view);
    }
    this_core->kernel->pack_clock += cb.page_bytes / cost::kPackRate;
}

}  // namespace ttl::tensix
