// The whole grid, and what its cores share: DRAM and the NoCs.
//
// In a round, cores run until they block and touch only their own state. Between rounds their transfers are
// served in the order of their times. So a run is the same every time, on any number of workers.
#include <cmath>
#include <numeric>
#include <queue>
#include <tuple>
#include <utility>

#include "core.h"
#include "ttl/runner.h"

namespace ttl::tensix {
namespace {

// How far ahead of the earliest transfer one round serves. No read that is still to start can be that early.
constexpr Cycles kWindow = cost::kDramLatency;
// Rounds in a row that may do nothing but answer polls with false.
constexpr unsigned kMostIdleRounds = 1000;

Cycles length(uint32_t bytes, double rate) { return std::ceil(bytes / rate); }

class Grid {
public:
    explicit Grid(const Program& program)
        : program_(program),
          chip_(program.chip),
          cores_(program.grid_x * program.grid_y),
          finished_(cores_.size()) {}

    bool step(unsigned number) {
        // Never freed: a kernel that calls exit would unmap the stack that it stands on.
        if (!cores_[number]) cores_[number] = new Core(program_, number);
        return finished_[number] = cores_[number]->advance(idle_rounds_ > 0);
    }

    void plan(std::vector<unsigned>& round) {
        if (!cores_[0]) {
            round.resize(cores_.size());
            return std::iota(round.begin(), round.end(), 0);
        }
        for (const unsigned number : round) {
            for (const unsigned noc : {0, 1}) {
                for (const unsigned way : {0, 1}) enqueue(number, noc, way);
            }
        }
        for (round.clear(); round.empty() && !turns_.empty();) {
            for (const Cycles end = turns_.top().time + kWindow;
                 !turns_.empty() && turns_.top().time <= end;) {
                serve_next(round);
            }
            std::sort(round.begin(), round.end());
            round.erase(std::unique(round.begin(), round.end()), round.end());
            const auto is_blocked = [&](unsigned number) { return !cores_[number]->can_run(); };
            round.erase(std::remove_if(round.begin(), round.end(), is_blocked), round.end());
        }
        show_progress("output tiles written", std::min(written_, program_.output_pages),
                      program_.output_pages);
        if (TTL_PREDICT_FALSE(round.empty())) return answer_polls(round);
        idle_rounds_ = 0;
    }

private:
    struct Turn {
        Cycles time;
        unsigned core, noc, way;

        bool operator<(const Turn& t) const {
            return std::tie(time, core, noc, way) > std::tie(t.time, t.core, t.noc, t.way);
        }
    };

    void enqueue(unsigned core, unsigned noc, unsigned way) {
        Stream& stream = cores_[core]->streams[noc][way];
        if (stream.is_queued || stream.waiting.empty()) return;
        stream.is_queued = true;
        turns_.push({std::max(stream.free, stream.waiting.front()->ready), core, noc, way});
    }

    // Adds the cores that it may have woken.
    void serve_next(std::vector<unsigned>& touched) {
        const Turn turn = turns_.top();
        turns_.pop();
        Core& core = *cores_[turn.core];
        Stream& stream = core.streams[turn.noc][turn.way];
        Transfer& transfer = *stream.waiting.front();
        if (transfer.path == Transfer::kCores) {
            serve_cores(transfer, core, turn, touched);
        } else {
            serve_tensor(transfer, core, turn);
        }
        transfer.is_served = true;
        stream.free = transfer.sent;
        stream.waiting.pop_front();
        stream.is_queued = false;
        enqueue(turn.core, turn.noc, turn.way);
        if (transfer.kernel->wait.transfer == &transfer) touched.push_back(turn.core);
    }

    void serve_tensor(Transfer& transfer, Core& core, const Turn& turn) {
        const bool is_read = turn.way == 0, in_dram = transfer.path == Transfer::kDram;
        Cycles start = turn.time;
        if (in_dram) {
            // DRAM's clock counts bytes, as a page takes a fraction of a cycle more than seven.
            const Cycles end = dram_.occupy(std::ceil(start * chip_.rates.dram), transfer.bytes);
            start = (end - transfer.bytes) / chip_.rates.dram;
        }
        const double rate = !in_dram  ? chip_.rates.l1_tensor
                            : is_read ? chip_.rates.dram_read
                                      : chip_.rates.dram_write;
        const Cycles busy = length(transfer.bytes, rate);
        transfer.sent = is_read ? core.inbound[turn.noc].occupy(start, busy) : start + busy;
        // A page in L1 is taken to lie half way round the torus.
        const Cycles latency =
            in_dram ? cost::kDramLatency : 2 * write_latency((chip_.torus[0] + chip_.torus[1]) / 2);
        transfer.done = transfer.sent + (is_read ? 0 : latency);
        written_ += !is_read;
    }

    void serve_cores(Transfer& transfer, Core& core, const Turn& turn, std::vector<unsigned>& touched) {
        const auto& [to, cast, effect, address, value, handover] = transfer.delivery;
        const auto& rates = chip_.rates;
        const double rate = !cast.is_multicast ? rates.core_write
                            : cast.is_linked   ? rates.linked_multicast
                                               : rates.multicast;
        transfer.sent = turn.time + length(transfer.bytes, rate);
        const size_t first = touched.size();
        unsigned farthest = 0;
        for (uint32_t y = to.top; y <= to.bottom; ++y) {
            for (uint32_t x = to.left; x <= to.right; ++x) {
                if (cast.is_multicast && !cast.includes_sender && x == core.x && y == core.y) continue;
                touched.push_back(y * program_.grid_x + x);
                farthest = std::max(farthest, hops(core.x, x, turn.noc, 0) + hops(core.y, y, turn.noc, 1));
            }
        }
        const Cycles latency = write_latency(farthest);
        // What follows on the stream arrives later, so that a flag stays behind its block.
        Cycles& arrival = core.streams[turn.noc][turn.way].last_arrival;
        arrival = std::max(arrival, transfer.sent + latency);
        for (size_t i = first; i < touched.size() && transfer.bytes > 4; ++i) {
            const Cycles busy = length(transfer.bytes, rates.core_write);
            arrival =
                std::max(arrival, cores_[touched[i]]->inbound[turn.noc].occupy(turn.time + latency, busy));
        }
        running = {transfer.kernel->file, core.label.c_str()};
        for (size_t i = first; i < touched.size(); ++i) deliver(transfer, core, *cores_[touched[i]], arrival);
        running = {};
        transfer.done = arrival + latency;
    }

    Cycles write_latency(unsigned hops) const { return cost::kWriteLatency + hops * chip_.hop_latency; }

    // NoC 0 flows towards larger coordinates and NoC 1 towards smaller ones, both round a torus.
    unsigned hops(int from, int to, unsigned noc, unsigned axis) const {
        const int size = chip_.torus[axis];
        return ((noc == 0 ? to - from : from - to) % size + size) % size;
    }

    // A poll that would fail blocks too, and is told so only when no kernel of any core can run.
    [[gnu::noinline]] void answer_polls(std::vector<unsigned>& round) {
        uint64_t calls = 0;
        for (const Core* core : cores_) {
            const auto polls = [](const Kernel& kernel) { return kernel.wait.polls; };
            if (std::any_of(core->kernels.begin(), core->kernels.end(), polls)) round.push_back(core->number);
            calls += core->counts.cb_calls;
        }
        idle_rounds_ = calls == std::exchange(calls_when_idle_, calls) ? idle_rounds_ + 1 : 1;
        const auto stuck = std::find(finished_.begin(), finished_.end(), false);
        if (TTL_PREDICT_FALSE(stuck != finished_.end() &&
                              (round.empty() || idle_rounds_ > kMostIdleRounds))) {
            cores_[stuck - finished_.begin()]->report_deadlock(cores_);
        }
    }

    const Program& program_;
    const Chip& chip_;
    std::vector<Core*> cores_;
    std::vector<char> finished_;
    std::priority_queue<Turn> turns_;
    Link dram_;
    size_t written_ = 0;
    unsigned idle_rounds_ = 0;
    uint64_t calls_when_idle_ = 0;
};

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

void run_grid(const Program& program) {
    Grid& grid = *new Grid(program);
    run_in_rounds(
        program.grid_x * program.grid_y, [&](std::vector<unsigned>& round) { grid.plan(round); },
        [&](unsigned core) { return grid.step(core); });
}

}  // namespace ttl::tensix
