// NoC transfers. Bytes move at the barrier, and until then nothing else may touch them.
#include <algorithm>
#include <cmath>
#include <cstring>

#include "core.h"

namespace ttl::tensix {
namespace {

constexpr uint32_t kAlignment = 16;

bool holds(const Buffer& cb, const End& end, uint32_t slot) {
    const uint32_t distance = slot >= end.slot ? slot - end.slot : slot + cb.capacity - end.slot;
    return end.owner == this_core->kernel && distance < end.held;
}

// Bytes of L1, which must lie in tiles that the kernel holds.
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
        TTL_REQUIRE(holds(cb, cb.producer, slot) || holds(cb, cb.consumer, slot), site,
                    "a transfer touches slot %u of %s, which this kernel has neither reserved nor waited for",
                    slot, cb.name());
    }
    return {cb.page(0) + offset, &cb.traffic[first], last - first + 1};
}

bool is_local(uint64_t address) { return address >> kTensorShift == 0; }
uint32_t tensor_index(uint64_t address) { return (address >> kTensorShift) - 1; }

Range remote_range(uint64_t address, uint32_t bytes, Site site) {
    if (is_local(address)) return local_range(address, bytes, site);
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
    return {tensor.data + size_t{page} * tensor.page_bytes + offset, &this_core->tensor_traffic[index][page],
            1};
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

Noc& noc_of(uint8_t id, Site site) {
    TTL_REQUIRE(id < 2, site, "there is no NoC %u", id);
    return this_core->kernel->nocs[id];
}

void schedule(Transfer& transfer, bool is_read, bool local) {
    Core& core = *this_core;
    const Chip& chip = core.program.chip;
    const Cycles issued = core.kernel->clock += cost::kIssue;
    const Cycles latency = local ? chip.local_latency : cost::kDramLatency;
    const Cycles ready = is_read ? issued + latency : issued;
    const Cycles length = std::ceil(transfer.bytes / (local ? chip.noc_rate : core.dram_rate));
    if (local) {
        transfer.sent = core.local_link_free = std::max(ready, core.local_link_free) + length;
    } else {
        transfer.sent = core.link.occupy(ready, length);
        Cycles& alone = core.kernel->link_free_alone;
        alone = std::min(std::max(alone, ready) + length, transfer.sent);
        transfer.delay = transfer.sent - alone;
    }
    transfer.done = is_read ? transfer.sent : transfer.sent + latency;
}

void start(bool is_read, uint64_t remote, uint32_t local, uint32_t bytes, Noc& noc, Site site) {
    TTL_REQUIRE(bytes > 0, site, "a transfer has no bytes");
    const Range near = local_range(local, bytes, site), far = remote_range(remote, bytes, site);
    const uint32_t alignment =
        is_read && !is_local(remote) ? this_core->program.chip.dram_read_alignment : kAlignment;
    TTL_REQUIRE((remote | local) % alignment == 0, site,
                "a transfer between %s and %s has an address that is not aligned to %u bytes",
                describe(far.data).c_str(), describe(near.data).c_str(), alignment);
    const int buffer = local >> kBufferShift;
    Transfer transfer{is_read ? far : near, is_read ? near : far, bytes, buffer, 0, 0, 0, site};
    const auto &from = transfer.from, &to = transfer.to;
    bool busy = false;
    for (uint32_t i = 0; i < from.pages; ++i) busy |= from.traffic[i].landing;
    for (uint32_t i = 0; i < to.pages; ++i) busy |= to.traffic[i].landing || to.traffic[i].leaving;
    // One kernel's writes on one NoC are taken to arrive in order.
    if (TTL_PREDICT_FALSE(busy)) check_clashes(transfer, is_read ? nullptr : &noc);
    for (uint32_t i = 0; i < from.pages; ++i) ++from.traffic[i].leaving;
    for (uint32_t i = 0; i < to.pages; ++i) ++to.traffic[i].landing;
    schedule(transfer, is_read, is_local(remote));
    (is_read ? noc.reads : noc.writes).push_back(transfer);
}

void send(const Transfer& transfer, Cycles& clock) {
    std::memmove(transfer.to.data, transfer.from.data, transfer.bytes);
    for (uint32_t i = 0; i < transfer.from.pages; ++i) --transfer.from.traffic[i].leaving;
    clock = std::max(clock, transfer.sent);
}

void land(std::vector<Transfer>& transfers, Cycles& clock) {
    for (const Transfer& transfer : transfers) {
        for (uint32_t i = 0; i < transfer.to.pages; ++i) --transfer.to.traffic[i].landing;
        clock = std::max(clock, transfer.done);
    }
    transfers.clear();
}

void send_writes(Noc& noc, Cycles& clock) {
    while (noc.flushed < noc.writes.size()) send(noc.writes[noc.flushed++], clock);
}

// A stall from `start` until now, which is put down to the last transfer. The part by which the other kernel
// delayed that transfer is a stall of its own.
void record_stall(const Transfer& last, Cycles start, const char* call, Site site) {
    const Kernel& kernel = *this_core->kernel;
    const Cycles alone = kernel.clock - std::min(last.delay, kernel.clock - start);
    recorder->wait(kernel.lane, {Act::kTransfer, call, site, last.buffer, {}, kernel.lane}, start, alone);
    for (const Kernel& other : this_core->kernels) {
        if (alone == kernel.clock || other.is_compute || &other == &kernel) continue;
        recorder->wait(kernel.lane, {Act::kTransfer, call, site, last.buffer, {}, other.lane}, alone,
                       kernel.clock);
    }
}

// `finish` moves the kernel's clock past some of `transfers`.
template <typename Finish>
void await(const std::vector<Transfer>& transfers, const char* call, Site site, Finish finish) {
    if (!recorder || transfers.empty()) return finish(this_core->kernel->clock);
    const Transfer last = transfers.back();
    const Cycles start = this_core->kernel->clock;
    finish(this_core->kernel->clock);
    record_stall(last, start, call, site);
}

Noc& enter_barrier(uint8_t id, Site site) {
    ++this_core->counts.noc_barriers;
    this_core->kernel->clock += cost::kCall;
    return noc_of(id, site);
}

}  // namespace

Cycles Link::occupy(Cycles start, Cycles length) {
    // Spans this far back are forgotten, which bounds the memory and the cost of an insertion.
    constexpr size_t kRemembered = 4096;
    if (busy_.size() > 2 * kRemembered) busy_.erase(busy_.begin(), busy_.end() - kRemembered);
    const auto first =
        std::partition_point(busy_.begin(), busy_.end(), [&](Span s) { return s.end < start; });
    Span merged{start, start};
    auto last = first;
    for (; last != busy_.end() && last->start < merged.end + length; ++last) {
        length -= last->start - std::min(last->start, merged.end);
        merged = {std::min(merged.start, last->start), last->end};
    }
    merged.end += length;
    busy_.insert(busy_.erase(first, last), merged);
    return merged.end;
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
    start(true, from, to, bytes, noc_of(noc, site), site);
}

void start_write(uint32_t from, uint64_t to, uint32_t bytes, uint8_t noc, Site site) {
    start(false, to, from, bytes, noc_of(noc, site), site);
    if (is_local(to)) return;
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
}

void finish_transfers(Kernel& kernel) {
    for (Noc& noc : kernel.nocs) {
        TTL_REQUIRE(noc.reads.empty(), noc.reads[0].site,
                    "the kernel ends with this read into %s in flight: it needs noc_async_read_barrier",
                    describe(noc.reads[0].to.data).c_str());
        TTL_REQUIRE(noc.flushed == noc.writes.size(), noc.writes.back().site,
                    "the kernel ends with this write from %s in flight: it needs noc_async_write_barrier",
                    describe(noc.writes.back().from.data).c_str());
        await(noc.writes, "the last write's acknowledgement", {kernel.file},
              [&](Cycles& clock) { land(noc.writes, clock); });
        noc.flushed = 0;
    }
}

}  // namespace ttl::tensix
