// Writes to other cores, and semaphores. A change to a word takes effect as late as it can: when a kernel of
// its core looks at that word.
#include <cstring>

#include "core.h"

namespace ttl::tensix {
namespace {

constexpr uint32_t kProgramSemaphores = 16, kAlignment = 16;
constexpr int kCornerShift = 32, kCoordinateBits = 7;
constexpr uint64_t kMulticastAddress = kCoreAddress >> 1;

uint32_t coordinate(uint64_t address, int which) {
    return (address >> (kCornerShift + which * kCoordinateBits) & ((1 << kCoordinateBits) - 1)) -
           kFirstVirtual;
}

Rectangle destinations(uint64_t address, Cast cast, uint8_t noc, Site site) {
    TTL_REQUIRE(address & kCoreAddress && cast.is_multicast == ((address & kMulticastAddress) != 0), site,
                "this needs an address from %s",
                cast.is_multicast ? "get_noc_multicast_addr" : "get_noc_addr(x, y, ...)");
    Rectangle to{coordinate(address, 0), coordinate(address, 1), coordinate(address, 2),
                 coordinate(address, 3)};
    if (noc == 1) to = {to.right, to.bottom, to.left, to.top};
    TTL_REQUIRE(to.left <= to.right && to.top <= to.bottom, site,
                "the corners of this multicast are swapped: on NoC %u the %s comes first", noc,
                noc == 1 ? "larger" : "smaller");
    const bool has_sender = to.has(this_core->x, this_core->y);
    TTL_REQUIRE(has_sender || !cast.includes_sender, site, "a loopback multicast leaves out its sender");
    TTL_REQUIRE(!cast.is_multicast || to.size() > has_sender, site,
                "the only destination of this multicast is its sender: use a unicast");
    const uint32_t answers = to.size() - (has_sender && cast.is_multicast && !cast.includes_sender);
    TTL_REQUIRE(
        cast.count == answers, site,
        "this multicast counts %u destinations, but %u will answer: its barrier would hang or end early",
        cast.count, answers);
    return to;
}

bool overlap(const Rectangle& a, const Rectangle& b) {
    return a.left <= b.right && b.left <= a.right && a.top <= b.bottom && b.top <= a.bottom;
}

// A flag stays behind a block only if both are writes on one channel, or a barrier lies between them.
// Returns the handover of the last block that it announces.
swimlane::Handover announce(const Delivery& flag, uint8_t id, Site site) {
    swimlane::Handover found = 0;
    for (Noc& noc : this_core->kernel->nocs) {
        for (auto block = noc.unannounced.begin(); block != noc.unannounced.end();) {
            if (!overlap(block->delivery.to, flag.to)) {
                ++block;
                continue;
            }
            const bool is_ordered = &noc == &this_core->kernel->nocs[id] && flag.effect != Effect::kAdd &&
                                    flag.cast.is_multicast == block->delivery.cast.is_multicast;
            if (TTL_PREDICT_FALSE(!is_ordered && !block->has_arrived)) {
                note(block->site, "the block is written here");
                fault(site,
                      "this flag could pass the block before it: noc_async_write_barrier must come between "
                      "them");
            }
            found = block->delivery.handover;
            // tt-lang announces a loopback in two steps: to the others, and then to the sender.
            if (block->delivery.cast.includes_sender && flag.cast.is_multicast &&
                !flag.cast.includes_sender) {
                block->delivery.to = {this_core->x, this_core->y, this_core->x, this_core->y};
                block++->delivery.cast.includes_sender = false;
            } else {
                block = noc.unannounced.erase(block);
            }
        }
    }
    return found;
}

void start(Transfer transfer, uint64_t address, Cast cast, Effect effect, uint32_t value, uint8_t id) {
    Kernel& kernel = *this_core->kernel;
    const Site site = transfer.site;
    Noc& noc = noc_of(id, site);
    Delivery& delivery = transfer.delivery;
    delivery = {destinations(address, cast, id, site), cast,  effect,
                static_cast<uint32_t>(address),        value, 0};
    const bool is_flag = word_at(*this_core, delivery.address);
    TTL_REQUIRE(is_flag ? transfer.bytes == 4 : transfer.from.pages > 0, site,
                "a block must go to a buffer, and one word to a semaphore or a scratch word");
    kernel.clock += is_flag ? cost::kRemoteSemaphore : cost::kIssue;
    if (is_flag) delivery.handover = announce(delivery, id, site);
    if (recorder && !delivery.handover) {
        const swimlane::Event event{is_flag ? Act::kSignal : Act::kSend, is_flag ? "a flag" : "a send", site,
                                    transfer.buffer};
        delivery.handover = recorder->release(kernel.lane, event, kernel.clock);
    }
    transfer.path = Transfer::kCores;
    start_transfer(transfer, false, id, effect == Effect::kAdd ? noc.atomics : noc.writes);
    if (!is_flag) noc.unannounced.push_back({delivery, site, false});
    noc.link = cast.is_linked ? std::optional{Noc::Unannounced{delivery, site, false}} : std::nullopt;
}

// Takes in the earliest change to `word`, if that has arrived by `time`.
bool take_update(uint32_t* word, Cycles time, Site site) {
    std::vector<Update>& updates = this_core->updates;
    const auto earlier = [&](auto& a, auto& b) {
        return a.word == word && (b.word != word || a.time < b.time);
    };
    const auto update = std::min_element(updates.begin(), updates.end(), earlier);
    if (update == updates.end() || update->word != word || update->time > time) return false;
    Kernel& kernel = *this_core->kernel;
    const Cycles start = kernel.clock;
    kernel.clock = std::max(start, update->time);
    if (recorder) {
        const swimlane::Event event{Act::kAwait, "the wait for a semaphore", site, -1, {}, update->sender};
        recorder->wait(kernel.lane, event, start, kernel.clock, update->handover);
    }
    *word = update->value + (update->adds ? *word : 0);
    updates.erase(update);
    return true;
}

void catch_up(uint32_t* word, Site site) {
    while (take_update(word, this_core->kernel->clock, site)) {
    }
}

// A loop has seen the word's value, and looks again.
void await_change(uint32_t* word, Site site) {
    while (!take_update(word, UINT64_MAX, site)) block({nullptr, nullptr, word, site});
    catch_up(word, site);
}

uint32_t* own_word(const volatile uint32_t* pointer, Site site) {
    std::vector<uint32_t>& words = this_core->words;
    TTL_REQUIRE(words.data() <= pointer && pointer < words.data() + words.size(), site,
                "this is no pointer to a semaphore: make one with reinterpret_cast, from get_semaphore");
    this_core->kernel->clock += cost::kLocalSemaphore;
    catch_up(const_cast<uint32_t*>(pointer), site);
    return const_cast<uint32_t*>(pointer);
}

}  // namespace

uint32_t* word_at(Core& core, uint32_t address) {
    const uint32_t index = (address - kWordsStart) / 4;
    return address % 4 == 0 && index < core.words.size() ? &core.words[index] : nullptr;
}

std::optional<uint32_t> own_address(uint64_t address) {
    const bool is_here = (address & (kCoreAddress | kMulticastAddress)) == kCoreAddress &&
                         coordinate(address, 0) == this_core->x && coordinate(address, 1) == this_core->y;
    return is_here || address >> kTensorShift == 0 ? std::optional<uint32_t>(address) : std::nullopt;
}

uint64_t core_address(const uint32_t (&corners)[4], bool is_multicast, uint32_t l1_address, Site site) {
    uint64_t address = kCoreAddress | (is_multicast ? kMulticastAddress : 0) | l1_address;
    for (int which = 0; which < 4; ++which) {
        const uint32_t size = which % 2 ? this_core->program.grid_y : this_core->program.grid_x;
        TTL_REQUIRE(corners[which] - kFirstVirtual < std::min(size, kVirtualCoordinates), site,
                    "%c = %u is no core of the launch: a NoC address takes virtual coordinates, from "
                    "worker_logical_%s",
                    "xy"[which % 2], corners[which], which % 2 ? "row_to_virtual_row" : "col_to_virtual_col");
        address |= uint64_t{corners[which]} << (kCornerShift + which * kCoordinateBits);
    }
    return address;
}

uint32_t semaphore_address(uint32_t id, Site site) {
    TTL_REQUIRE(id < std::min<size_t>(this_core->program.semaphores.size(), kProgramSemaphores), site,
                "semaphore %u is not declared in program.json", id);
    return kWordsStart + id * kSemaphoreBytes;
}

void write_to_cores(uint32_t from, uint64_t to, uint32_t bytes, Cast cast, uint8_t noc, Site site) {
    if (uint32_t* word = word_at(*this_core, from)) {
        const Range source{reinterpret_cast<std::byte*>(word), nullptr, 0};
        return start({source, {}, bytes, -1, site}, to, cast, Effect::kCopy, 0, noc);
    }
    TTL_REQUIRE(bytes > 0 && (from | to) % kAlignment == 0, site,
                "a write to another core needs some bytes, and addresses that are aligned to 16");
    const int buffer = from >> kBufferShift;
    start({local_range(from, bytes, site), {}, bytes, buffer, site}, to, cast, Effect::kCopy, 0, noc);
}

void change_word(uint64_t to, Effect effect, uint32_t value, Cast cast, uint8_t noc, Site site) {
    if (TTL_PREDICT_FALSE(cast.is_multicast &&
                          destinations(to, cast, noc, site).has(this_core->x, this_core->y))) {
        warning(site,
                "the sender lies in the rectangle of noc_semaphore_inc_multicast, which tt-metal forbids");
    }
    start({{}, {}, 4, -1, site}, to, cast, effect, value, noc);
}

void deliver(const Transfer& transfer, const Core& from, Core& to, Cycles arrival) {
    const auto& [cores, cast, effect, address, value, handover] = transfer.delivery;
    if (const uint32_t* word = word_at(to, address)) {
        uint32_t given = value;
        if (effect == Effect::kCopy) std::memcpy(&given, transfer.from.data, 4);
        return to.updates.push_back({word, arrival, effect == Effect::kAdd, given, from.number, handover});
    }
    Buffer& cb = to.buffers[(address >> kBufferShift) % kMaxBuffers];
    const uint64_t offset = address - cb.address(0), end = offset + transfer.bytes;
    TTL_REQUIRE(end <= uint64_t{cb.capacity} * cb.page_bytes, transfer.site,
                "this writes %u bytes at %#x of %s, which are not all in one buffer", transfer.bytes, address,
                to.label.c_str());
    for (uint32_t slot = offset / cb.page_bytes; slot <= (end - 1) / cb.page_bytes; ++slot) {
        TTL_REQUIRE(
            cb.holds(cb.producer, slot) && (cb.reserved_at.empty() || cb.reserved_at[slot] <= transfer.ready),
            transfer.site, "this writes slot %u of %s on %s, which has no open reserve of it", slot,
            cb.name(), to.label.c_str());
        if (!cb.landed_at.empty()) cb.landed_at[slot] = arrival;
    }
    std::memmove(cb.page(0) + offset, transfer.from.data, transfer.bytes);
}

void* l1_pointer(uint32_t address, uint32_t bytes, Site site) {
    Kernel& kernel = *this_core->kernel;
    if (uint32_t* word = word_at(*this_core, address)) {
        catch_up(word, site);
        kernel.watched_at = site;
        kernel.has_polled = false;
        return kernel.watched = word;
    }
    const Range range = local_range(address, bytes, site);
    TTL_REQUIRE(!range.traffic->landing, site,
                "this points into a tile that a transfer is still writing: its barrier must come first");
    return range.data;
}

void look_again() {
    Kernel& kernel = *this_core->kernel;
    if (!kernel.watched) return;
    if (kernel.has_polled) return await_change(kernel.watched, kernel.watched_at);
    kernel.has_polled = own_word(kernel.watched, kernel.watched_at);
}

void wait_for_word(const volatile uint32_t* pointer, uint32_t value, bool or_more, Site site) {
    uint32_t* word = own_word(pointer, site);
    while (*word != value && !(or_more && *word > value)) await_change(word, site);
    this_core->kernel->watched = nullptr;
}

void set_word(volatile uint32_t* pointer, uint32_t value, Site site) {
    *own_word(pointer, site) = value;
    this_core->kernel->watched = nullptr;
}

}  // namespace ttl::tensix
