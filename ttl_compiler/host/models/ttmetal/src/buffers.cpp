// Circular buffers. The hardware keeps two counters and checks nothing. The model also remembers how
// many tiles each end has secured, and refuses whatever goes beyond them.
#include <algorithm>
#include <cstring>

#include "block_floats.h"
#include "ttl/floats.h"
#include "ttl/print.h"

namespace ttl::tensix {
namespace {

struct Words {
    const char *acquire, *release, *secured, *role;
};
constexpr Words kProducer{"cb_reserve_back", "cb_push_back", "reserved", "producer"};
constexpr Words kConsumer{"cb_wait_front", "cb_pop_front", "waited for", "consumer"};

End& own_end(Buffer& buffer, bool producer, Site site) {
    End& end = producer ? buffer.producer : buffer.consumer;
    if (!end.owner) end.owner = this_core->kernel;
    TTL_REQUIRE(
        end.owner == this_core->kernel, site,
        "%s already has %s as its %s: each kernel has private pointers, so a buffer can have only one",
        buffer.name(), end.owner->file, (producer ? kProducer : kConsumer).role);
    return end;
}

// Counts from the pointer every time: a second call does not add to the first.
void acquire(uint32_t id, uint32_t tiles, bool producer, Site site) {
    Buffer& cb = buffer(id, site);
    End& end = own_end(cb, producer, site);
    const char* call = (producer ? kProducer : kConsumer).acquire;
    TTL_REQUIRE(tiles <= cb.capacity, site, "%s(%u) on %s would hang: the buffer holds %u tiles", call, tiles,
                cb.name(), cb.capacity);
    if (cb.available(producer) < tiles) block({&cb, nullptr, nullptr, site, producer, false, tiles});
    const Unit unit = end.owner->unit_of(producer);
    Cycles& clock = end.owner->clock_of(unit);
    const auto last = tiles > 0 ? cb.handed_over[(end.slot + tiles - 1) % cb.capacity] : Buffer::Release{};
    const Cycles ready = std::max(clock, last.time);
    if (recorder) {
        const swimlane::Event event{producer ? Act::kReserve : Act::kWait, call, site, static_cast<int>(id)};
        recorder->wait(end.owner->lane + unit, event, clock, ready, last.handover);
    }
    for (uint32_t i = end.held; producer && i < tiles && !cb.reserved_at.empty(); ++i) {
        cb.reserved_at[(end.slot + i) % cb.capacity] = ready;
    }
    end.held = std::max(end.held, tiles);
    clock = ready + cost::kCall;
    ++this_core->counts.cb_calls;
}

void release(uint32_t id, uint32_t tiles, bool producer, Site site) {
    Buffer& cb = buffer(id, site);
    End& end = own_end(cb, producer, site);
    const Words& words = producer ? kProducer : kConsumer;
    TTL_REQUIRE(tiles <= end.held, site, "%s(%u) on %s releases more than the %u tiles %s", words.release,
                tiles, cb.name(), end.held, words.secured);
    TTL_REQUIRE(end.slot + tiles <= cb.capacity, site,
                "%s(%u) on %s passes the ring's end, from slot %u of %u: the releases of one lap must add up "
                "to the buffer's size",
                words.release, tiles, cb.name(), end.slot, cb.capacity);
    const Unit unit = end.owner->unit_of(producer);
    Buffer::Release now{end.owner->clock_of(unit) += cost::kCall, 0};
    if (recorder) {
        const swimlane::Event event{producer ? Act::kPush : Act::kPop, words.release, site,
                                    static_cast<int>(id)};
        now.handover = recorder->release(end.owner->lane + unit, event, now.time);
    }
    for (uint32_t i = 0; i < tiles; ++i) {
        const Traffic traffic = cb.traffic[end.slot + i];
        TTL_REQUIRE(!traffic.landing && !traffic.leaving, site,
                    "%s(%u) on %s while a transfer %s tile %u is in flight: its barrier must come first",
                    words.release, tiles, cb.name(), traffic.landing ? "into" : "out of", i);
        TTL_REQUIRE(cb.landed_at.empty() || cb.landed_at[end.slot + i] <= now.time, site,
                    "%s(%u) on %s before another core's write to tile %u has arrived", words.release, tiles,
                    cb.name(), i);
        cb.handed_over[end.slot + i] = now;
    }
    end.held -= tiles;
    end.slot = end.slot + tiles == cb.capacity ? 0 : end.slot + tiles;
    cb.filled = producer ? cb.filled + tiles : cb.filled - tiles;
    if (producer) cb.pack_cursor = 0;
    ++this_core->counts.cb_calls;
}

// Secures nothing, and leaves it to the acquire that follows to join the clocks.
bool poll(uint32_t id, uint32_t tiles, bool producer, Site site) {
    Buffer& cb = buffer(id, site);
    own_end(cb, producer, site).owner->clock += cost::kCall;
    if (cb.available(producer) < tiles) block({&cb, nullptr, nullptr, site, producer, true, tiles});
    return cb.available(producer) >= tiles;
}

uint32_t pointer(uint32_t id, bool producer, Site site) {
    const Buffer& cb = buffer(id, site);
    TTL_REQUIRE(!this_core->kernel->is_compute, site,
                "a compute kernel takes a pointer of %s: there it is no byte address", cb.name());
    const End& end = producer ? cb.producer : cb.consumer;
    // A kernel's private pointer stays at the base unless that kernel moves it.
    return cb.address(end.owner == this_core->kernel ? end.slot : 0);
}

}  // namespace

void reserve_back(uint32_t cb, uint32_t tiles, Site site) { acquire(cb, tiles, true, site); }
void wait_front(uint32_t cb, uint32_t tiles, Site site) { acquire(cb, tiles, false, site); }
void push_back(uint32_t cb, uint32_t tiles, Site site) { release(cb, tiles, true, site); }
void pop_front(uint32_t cb, uint32_t tiles, Site site) { release(cb, tiles, false, site); }
bool can_reserve(uint32_t cb, uint32_t tiles, Site site) { return poll(cb, tiles, true, site); }
bool can_wait(uint32_t cb, uint32_t tiles, Site site) { return poll(cb, tiles, false, site); }
uint32_t write_pointer(uint32_t cb, Site site) { return pointer(cb, true, site); }
uint32_t read_pointer(uint32_t cb, Site site) { return pointer(cb, false, site); }
uint32_t tile_bytes(uint32_t cb, Site site) { return buffer(cb, site).page_bytes; }

void print_element(uint32_t id, uint32_t tile, uint32_t row, uint32_t column, Site site) {
    Buffer& cb = buffer(id, site);
    TTL_REQUIRE(row < 32 && column < 32, site, "a tile has no element (%u, %u) to print", row, column);
    const auto* page = reinterpret_cast<const uint8_t*>(window_page(cb, false, tile, site));
    const uint32_t size = cb.page_bytes / kTileElements, at = Tile::at(row, column);
    if (cb.format == Format::kBfp8 || cb.format == Format::kBfp4) {
        return print_float(block_float(page, cb.format, at), false);
    }
    uint32_t bits = 0;
    std::memcpy(&bits, page + at * size, size);
    if (!is_integer(cb.format)) return print_float(float_of(bits << (32 - 8 * size)), false);
    print_integer(cb.format == Format::kInt32 ? int64_t{static_cast<int32_t>(bits)} : bits);
}

std::byte* window_page(Buffer& cb, bool reserved, uint32_t index, Site site) {
    const End& end = reserved ? cb.producer : cb.consumer;
    const uint32_t held = end.owner == this_core->kernel ? end.held : 0;
    const char* verb = reserved ? "packs" : "reads";
    const Words& words = reserved ? kProducer : kConsumer;
    TTL_REQUIRE(index < held, site, "%s tile %u of %s, beyond the %u tiles %s: %s counts from the pointer",
                verb, index, cb.name(), held, words.secured, words.acquire);
    TTL_REQUIRE(end.slot + index < cb.capacity, site,
                "%s tile %u of %s past the ring's end, from slot %u of %u: addresses never wrap", verb, index,
                cb.name(), end.slot, cb.capacity);
    return cb.page(end.slot + index);
}

}  // namespace ttl::tensix
