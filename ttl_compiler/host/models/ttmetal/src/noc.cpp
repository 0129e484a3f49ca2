// NoC transfers. Bytes move at the barrier, and until then nothing else may touch them.
#include <algorithm>
#include <cmath>
#include <cstring>

#include "core.h"

namespace ttl::tensix {
namespace {

constexpr uint32_t kAlignment = 16;

uint32_t tensor_index(uint64_t address) { return (address >> kTensorShift) - 1; }

Range tensor_range(uint64_t address, uint32_t bytes, Site site) {
    const uint32_t index = tensor_index(address), page = address >> kPageShift;
    const uint32_t offset = address & ((1 << kPageShift) - 1);
    TTL_REQUIRE(index < this_core->program.tensors.size(), site,
                "a transfer uses the NoC address %#llx, which is in no tensor", (unsigned long long)address);
    const Tensor& tensor = this_core->program.tensors[index];
    TTL_REQUIRE(page < tensor.pages, site, "a transfer uses page %u of arg%u, which has %u pages", page,
                index, tensor.pages);
    TTL_REQUIRE(uint64_t{offset} + bytes <= tensor.page_bytes, site,
                "a transfer of %u bytes leaves page %u of arg%u: the next page is in another DRAM bank",
                bytes, page, index);
    std::vector<Traffic>& traffic = this_core->tensor_traffic[index];
    return {tensor.data + size_t{page} * tensor.page_bytes + offset, &traffic[page % traffic.size()], 1};
}

TTL_COLD_CODE std::string describe(const std::byte* data) {
    for (const BufferSpec& spec : this_core->program.buffers) {
        Buffer& cb = this_core->buffers[spec.id];
        if (cb.page(0) <= data && data < cb.page(cb.capacity)) return cb.label;
    }
    const std::vector<Tensor>& tensors = this_core->program.tensors;
    const auto after = std::find_if(tensors.begin(), tensors.end(), [&](auto& t) { return t.data > data; });
    return "arg" + std::to_string(after - tensors.begin() - 1);
}

// The counts by page find that a clash is possible. This compares the bytes.
void check_clashes(const Transfer& next, const Noc* ordered_writes) {
    const auto check = [&](const Range& mine, const Transfer& earlier, const Range& theirs) {
        if (!mine.pages || !theirs.pages) return;
        if (mine.data >= theirs.data + earlier.bytes || theirs.data >= mine.data + next.bytes) return;
        note(earlier.site, "the earlier transfer starts here");
        fault(next.site,
              "a transfer touches bytes of %s that an earlier one is still %s: its barrier must come first",
              describe(mine.data).c_str(), &theirs == &earlier.to ? "writing" : "reading");
    };
    const auto check_all = [&](const Transfer& earlier, bool has_left, bool lands_first) {
        check(next.from, earlier, earlier.to);
        if (!lands_first) check(next.to, earlier, earlier.to);
        if (!has_left) check(next.to, earlier, earlier.from);
    };
    for (const Kernel& kernel : this_core->kernels) {
        for (const Noc& noc : kernel.nocs) {
            for (const Transfer& read : noc.reads) check_all(read, false, false);
            for (size_t i = 0; i < noc.writes.size(); ++i) {
                check_all(noc.writes[i], i < noc.flushed, &noc == ordered_writes);
            }
        }
    }
}

void start(bool is_read, uint64_t remote, uint32_t local, uint32_t bytes, uint8_t id, Site site) {
    TTL_REQUIRE(bytes > 0, site, "a transfer has no bytes");
    const std::optional<uint32_t> own = own_address(remote);
    TTL_REQUIRE(own || !(remote & kCoreAddress), site, "the model has no reads from another core's L1");
    const Range near = local_range(local, bytes, site);
    const Range far = own ? local_range(*own, bytes, site) : tensor_range(remote, bytes, site);
    const bool in_dram = !own && !this_core->program.tensors[tensor_index(remote)].in_l1;
    const uint32_t alignment = is_read && in_dram ? this_core->program.chip.dram_read_alignment : kAlignment;
    TTL_REQUIRE((remote | local) % alignment == 0, site,
                "a transfer between %s and %s has an address that is not aligned to %u bytes",
                describe(far.data).c_str(), describe(near.data).c_str(), alignment);
    const int buffer = local >> kBufferShift;
    const Transfer::Path path = own ? Transfer::kWithinCore : in_dram ? Transfer::kDram : Transfer::kL1Tensor;
    this_core->counts.dram_bytes += in_dram ? bytes : 0;
    if (recorder && !own) {
        const uint32_t tensor = tensor_index(remote);
        const uint64_t begin = far.data - this_core->program.tensors[tensor].data;
        this_core->usage.transfer(tensor, !is_read, site, begin, bytes);
    }
    this_core->kernel->clock += cost::kIssue;
    Noc& noc = noc_of(id, site);
    start_transfer({is_read ? far : near, is_read ? near : far, bytes, buffer, site, path}, is_read, id,
                   is_read ? noc.reads : noc.writes);
}

void send(const Transfer& transfer, Cycles& clock) {
    if (transfer.to.pages) std::memmove(transfer.to.data, transfer.from.data, transfer.bytes);
    for (uint32_t i = 0; i < transfer.from.pages; ++i) --transfer.from.traffic[i].leaving;
    clock = std::max(clock, transfer.sent);
}

void land(Noc::Transfers& transfers, Cycles& clock) {
    for (const Transfer& transfer : transfers) {
        for (uint32_t i = 0; i < transfer.to.pages; ++i) --transfer.to.traffic[i].landing;
        clock = std::max(clock, transfer.done);
    }
    transfers.clear();
}

void send_writes(Noc& noc, Cycles& clock) {
    while (noc.flushed < noc.writes.size()) send(noc.writes[noc.flushed++], clock);
}

// Blocks until the grid has served `transfers`. `finish` then moves the kernel's clock past some of them.
template <typename Finish>
void await(const Noc::Transfers& transfers, const char* call, Site site, Finish finish) {
    if (transfers.empty()) return;
    Kernel& kernel = *this_core->kernel;
    const auto is_timed = [](const Transfer& transfer) { return transfer.path != Transfer::kWithinCore; };
    const auto last = std::find_if(transfers.rbegin(), transfers.rend(), is_timed);
    if (last != transfers.rend() && !last->is_served) block({nullptr, &*last, nullptr, site});
    const swimlane::Event event{Act::kTransfer, call, site, transfers.back().buffer, {}, kernel.lane};
    const Cycles start = kernel.clock;
    finish(kernel.clock);
    if (recorder) recorder->wait(kernel.lane, event, start, kernel.clock);
}

Noc& enter_barrier(uint8_t id, Site site) {
    ++this_core->counts.noc_barriers;
    this_core->kernel->clock += cost::kCall;
    return noc_of(id, site);
}

}  // namespace

Range local_range(uint64_t address, uint32_t bytes, Site site) {
    const uint64_t id = address >> kBufferShift;
    TTL_REQUIRE(id < kMaxBuffers && this_core->buffers[id].capacity, site,
                "a transfer uses the L1 address %#llx, which is in no buffer", (unsigned long long)address);
    Buffer& cb = this_core->buffers[id];
    const long long offset = static_cast<long long>(address) - cb.address(0);
    TTL_REQUIRE(offset >= 0, site, "a transfer starts %lld bytes before %s", -offset, cb.name());
    const uint32_t first = offset / cb.page_bytes, last = (offset + bytes - 1) / cb.page_bytes;
    TTL_REQUIRE(last < cb.capacity, site,
                "a transfer reaches slot %u of %s, past the ring's end at %u: addresses never wrap", last,
                cb.name(), cb.capacity);
    for (uint32_t slot = first; slot <= last; ++slot) {
        const auto has = [&](const End& end) {
            return end.owner == this_core->kernel && cb.holds(end, slot);
        };
        TTL_REQUIRE(has(cb.producer) || has(cb.consumer), site,
                    "a transfer touches slot %u of %s, which this kernel has neither reserved nor waited for",
                    slot, cb.name());
    }
    return {cb.page(0) + offset, &cb.traffic[first], last - first + 1};
}

Noc& noc_of(uint8_t id, Site site) {
    TTL_REQUIRE(id < 2, site, "there is no NoC %u", id);
    return this_core->kernel->nocs[id];
}

void start_transfer(Transfer transfer, bool is_read, uint8_t id, Noc::Transfers& unfinished) {
    Core& core = *this_core;
    Noc& noc = core.kernel->nocs[id];
    if (TTL_PREDICT_FALSE(noc.link && !(transfer.delivery.cast.is_multicast &&
                                        transfer.delivery.to == noc.link->delivery.to))) {
        note(noc.link->site, "the linked transfer starts here");
        fault(transfer.site,
              "a linked transfer is followed by one to another destination: the NoC would stall");
    }
    const auto &from = transfer.from, &to = transfer.to;
    bool busy = false;
    for (uint32_t i = 0; i < from.pages; ++i) busy |= from.traffic[i].landing;
    for (uint32_t i = 0; i < to.pages; ++i) busy |= to.traffic[i].landing || to.traffic[i].leaving;
    // One kernel's writes on one NoC are taken to arrive in order.
    if (TTL_PREDICT_FALSE(busy)) check_clashes(transfer, is_read ? nullptr : &noc);
    for (uint32_t i = 0; i < from.pages; ++i) ++from.traffic[i].leaving;
    for (uint32_t i = 0; i < to.pages; ++i) ++to.traffic[i].landing;

    const Chip& chip = core.program.chip;
    const Cycles latency = transfer.path == Transfer::kDram       ? cost::kDramLatency
                           : transfer.path == Transfer::kL1Tensor ? chip.far_latency
                                                                  : chip.local_latency;
    transfer.kernel = core.kernel;
    transfer.ready = core.kernel->clock + (is_read ? latency : 0);
    if (transfer.path == Transfer::kWithinCore) {
        const Cycles length = std::ceil(transfer.bytes / chip.rates.core_read);
        transfer.sent = core.local_link_free = std::max(transfer.ready, core.local_link_free) + length;
        transfer.done = transfer.sent + (is_read ? 0 : latency);
    }
    unfinished.push_back(transfer);
    if (transfer.path != Transfer::kWithinCore)
        core.streams[id][!is_read].waiting.push_back(&unfinished.back());
}

uint64_t open_tensor(uint32_t base_address, uint32_t page_bytes, Site site) {
    const std::vector<Tensor>& tensors = this_core->program.tensors;
    const uint32_t index = (base_address >> kTensorAddressShift) - 1;
    TTL_REQUIRE(index < tensors.size() && base_address == (index + 1) << kTensorAddressShift, site,
                "a TensorAccessor is given %#x, which is not the address of a tensor", base_address);
    TTL_REQUIRE(page_bytes == tensors[index].page_bytes, site,
                "a TensorAccessor has pages of %u bytes, but those of arg%u have %u", page_bytes, index,
                tensors[index].page_bytes);
    this_core->kernel->clock += cost::kIssue;
    return uint64_t{index + 1} << kTensorShift;
}

void start_read(uint64_t from, uint32_t to, uint32_t bytes, uint8_t noc, Site site) {
    start(true, from, to, bytes, noc, site);
}

void start_write(uint32_t from, uint64_t to, uint32_t bytes, uint8_t noc, Site site) {
    const std::optional<uint32_t> own = own_address(to);
    if (to & kCoreAddress) return write_to_cores(from, to, bytes, {}, noc, site);
    start(false, to, from, bytes, noc, site);
    if (own) return;
    auto* written = reinterpret_cast<char*>(this_core->program.written + tensor_index(to));
    if (!__atomic_load_n(written, __ATOMIC_RELAXED)) __atomic_store_n(written, 1, __ATOMIC_RELAXED);
}

void read_barrier(uint8_t id, Site site) {
    Noc& noc = enter_barrier(id, site);
    await(noc.reads, "noc_async_read_barrier", site, [&](Cycles& clock) {
        for (const Transfer& read : noc.reads) send(read, clock);
        land(noc.reads, clock);
    });
}

void flush_writes(uint8_t id, Site site) {
    Noc& noc = enter_barrier(id, site);
    await(noc.writes, "noc_async_writes_flushed", site, [&](Cycles& clock) { send_writes(noc, clock); });
}

void write_barrier(uint8_t id, Site site) {
    Noc& noc = enter_barrier(id, site);
    await(noc.writes, "noc_async_write_barrier", site, [&](Cycles& clock) {
        send_writes(noc, clock);
        land(noc.writes, clock);
    });
    noc.flushed = 0;
    for (Noc::Unannounced& block : noc.unannounced) block.has_arrived = true;
}

void atomic_barrier(uint8_t id, Site site) {
    Noc& noc = enter_barrier(id, site);
    await(noc.atomics, "noc_async_atomic_barrier", site, [&](Cycles& clock) { land(noc.atomics, clock); });
}

void finish_transfers(Kernel& kernel) {
    for (Noc& noc : kernel.nocs) {
        TTL_REQUIRE(noc.reads.empty(), noc.reads[0].site,
                    "the kernel ends with this read into %s in flight: it needs noc_async_read_barrier",
                    describe(noc.reads[0].to.data).c_str());
        TTL_REQUIRE(noc.flushed == noc.writes.size(), noc.writes.back().site,
                    "the kernel ends with this write from %s in flight: it needs noc_async_write_barrier",
                    noc.writes.back().from.pages ? describe(noc.writes.back().from.data).c_str() : "a word");
        TTL_REQUIRE(!noc.link, noc.link->site, "no transfer follows this linked one: the NoC would stall");
        if (TTL_PREDICT_FALSE(!noc.atomics.empty())) {
            warning(noc.atomics.back().site,
                    "the kernel ends with no noc_async_atomic_barrier after this increment, which trips an "
                    "assert of tt-metal's firmware");
        }
        await(noc.atomics, "the last increment's acknowledgement", {kernel.file},
              [&](Cycles& clock) { land(noc.atomics, clock); });
        await(noc.writes, "the last write's acknowledgement", {kernel.file},
              [&](Cycles& clock) { land(noc.writes, clock); });
        noc.flushed = 0;
    }
}

}  // namespace ttl::tensix
