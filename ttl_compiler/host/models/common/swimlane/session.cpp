#include "session.h"

#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <cstring>
#include <utility>

namespace ttl::swimlane {
namespace {

// A task's token holds its core, the number of the event that ended it, and a handover.
constexpr unsigned kEventBits = 22, kHandoverBits = 26;
constexpr Handover kLastHandover = (1 << kHandoverBits) - 1;

// Units in a pipeline wait a little for each other on every tile. Joins of one kind that are this short and
// this close together become one stall of their total length.
constexpr uint64_t kShortJoin = 128, kJoinWindow = 1024;

// The chunks that follow the records in the file.
constexpr uint32_t kEventsChunk = kKinds, kAccountChunk = kKinds + 1;

uint64_t wall_time() {
    const auto time = std::chrono::steady_clock::now().time_since_epoch();
    return std::chrono::duration_cast<std::chrono::nanoseconds>(time).count();
}

auto key_of(const Event& e) {
    return std::tie(e.act, e.name, e.site.file, e.site.line, e.buffer, e.declared.file, e.declared.line,
                    e.other);
}

bool write_all(int descriptor, const void* data, size_t bytes) {
    for (const char* next = static_cast<const char*>(data); bytes > 0;) {
        const ssize_t written = write(descriptor, next, bytes);
        if (written < 0) return false;
        next += written;
        bytes -= written;
    }
    return true;
}

}  // namespace

Scheduler::Lane::Lane(Collector& collector, unsigned thread, unsigned index)
    : writer(collector.head_slot(index), collector.records_per_buffer<AicoreTask>()),
      tasks(collector, thread, index) {
    if (collector.header().l2_swimlane_level >= kDispatches) dispatches.emplace(collector, thread, index);
}

Scheduler::Scheduler(Session& session, unsigned thread)
    : session_(session), wall_clock_(session.settings_.wall_clock) {
    const unsigned lanes = session.settings_.lanes;
    lanes_.reserve(lanes);
    for (unsigned lane = 0; lane < lanes; ++lane) {
        lanes_.emplace_back(session.collector_, thread, thread * lanes + lane);
    }
    if (session.settings_.level >= kPhases) phases_.emplace(session.collector_, thread, thread);
}

void Scheduler::resume_core(unsigned core) {
    core_ = &unfinished_[core];
    core_->number = core;
    if (phases_) phase_start_ = wall_time();
}

void Scheduler::end_core() {
    end_phase(SchedPhase::kComplete, core_->kernels, 0, 0);
    unfinished_.erase(core_->number);
}

void Scheduler::dispatched(unsigned hits, unsigned misses) {
    end_phase(SchedPhase::kDispatch, hits, hits, misses);
}

void Scheduler::end_phase(SchedPhase::Pass kind, unsigned tasks, unsigned hits, unsigned misses) {
    if (!phases_) return;
    const uint64_t now = wall_time();
    phases_->write({phase_start_, now, passes_++, kind, tasks, hits, misses});
    phase_start_ = now;
}

void Scheduler::flush() {
    for (Lane& lane : lanes_) {
        lane.tasks.flush();
        if (lane.dispatches) lane.dispatches->flush();
    }
    if (phases_) phases_->flush();
}

uint64_t Scheduler::refusals() const {
    uint64_t count = 0;
    for (const Lane& lane : lanes_) count += lane.writer.refusals();
    return count;
}

uint64_t Scheduler::failed_rotations() const {
    uint64_t count = phases_ ? phases_->failed_rotations() : 0;
    for (const Lane& lane : lanes_) {
        count += lane.tasks.failed_rotations() + (lane.dispatches ? lane.dispatches->failed_rotations() : 0);
    }
    return count;
}

void Scheduler::begin(unsigned first, unsigned count) {
    ++core_->kernels;
    for (unsigned lane = first; lane < first + count; ++lane) {
        Track& track = core_->tracks[lane];
        track.first = first;
        track.dispatch_time = track.start_time = wall_clock_ ? wall_time() : 0;
    }
}

void Scheduler::suspend(unsigned first) {
    Track& track = core_->tracks[first];
    if (wall_clock_ && !track.suspended_at) track.suspended_at = wall_time();
}

void Scheduler::wait(unsigned lane, const Event& event, uint64_t end, uint64_t resume, Handover awaited) {
    Track& track = core_->tracks[lane];
    if (wall_clock_) {
        if (event.act == Act::kJoin) return;
        const uint64_t now = wall_time(), since = std::exchange(core_->tracks[track.first].suspended_at, 0);
        return end_task(track.first, event, since ? since : now, now, awaited);
    }
    const bool is_short = event.act == Act::kJoin && resume - end <= kShortJoin;
    const bool is_alike = event.name == track.join.name && event.other == track.join.other;
    if (track.join_length && !(is_short && is_alike && resume - track.join_start <= kJoinWindow)) {
        record_joins(lane);
    }
    if (!is_short) return end_task(lane, event, end, resume, awaited);
    if (!track.join_length) {
        track.join = event;
        track.join_start = end;
    }
    track.join_length += resume - end;
}

void Scheduler::record_joins(unsigned lane) {
    Track& track = core_->tracks[lane];
    end_task(lane, track.join, track.join_start, track.join_start + std::exchange(track.join_length, 0), 0);
}

Handover Scheduler::release(unsigned lane, const Event& event, uint64_t now) {
    core_->handovers = core_->handovers % kLastHandover + 1;
    wait(lane, event, now, now, core_->handovers);
    return core_->handovers;
}

void Scheduler::pass(unsigned lane, const Event& event, std::initializer_list<uint64_t> clocks) {
    for (const uint64_t now : clocks) {
        wait(lane++, event, now, now, 0);
        if (wall_clock_) return;
    }
}

// Rotate, write the record, and only then complete: the collector can never get an unfinished buffer.
void Scheduler::end_task(unsigned index, const Event& event, uint64_t end, uint64_t resume,
                         Handover handover) {
    Lane& lane = lanes_[index];
    Track& track = core_->tracks[index];
    const uint64_t token = (core_->number << kEventBits | number_of(event)) << kHandoverBits | handover;
    const uint32_t delay = std::min<uint64_t>(track.start_time - track.dispatch_time, UINT32_MAX);
    const uint32_t id = lane.tasks.dispatch();
    lane.writer.write({track.start_time, end, token, id, delay});
    if (lane.dispatches) lane.dispatches->write({track.dispatch_time, end, id});
    track.dispatch_time = end;
    track.start_time = resume;
}

uint32_t Scheduler::number_of(const Event& event) {
    const size_t hash = event.site.line * 13 + event.buffer * 67 + static_cast<size_t>(event.act) * 3 +
                        event.other + reinterpret_cast<uintptr_t>(event.name) * 29 +
                        (reinterpret_cast<uintptr_t>(event.site.file) >> 12) * 101;
    KnownEvent& known = known_[hash % std::size(known_)];
    if (key_of(known.event) != key_of(event)) known = {event, session_.number_of(event)};
    return known.number;
}

Session::Session(const Settings& settings, unsigned threads)
    : settings_(settings),
      start_time_(wall_time()),
      collector_(
          {settings.level, threads, threads * settings.lanes, settings.blocking, settings.record_limit},
          [this](Kind kind, uint32_t pool, const void* records, size_t bytes) {
              write_chunk(kind, pool, records, bytes);
          }) {
    RootHeader& header = collector_.header();
    if (settings.level >= kPhases) {
        header.num_sched_phase_threads = threads;
        header.num_phase_cores = header.num_cores;
    }
    if (settings.level >= kSubmits) {
        header.num_orch_phase_threads = 1;
        submits_.emplace(collector_, 0, 0);
    }
    collector_.resume();
}

void Session::record(unsigned thread, const std::function<void(Scheduler&)>& work) {
    const auto scheduler = std::make_unique<Scheduler>(*this, thread);
    recorder = scheduler.get();
    work(*scheduler);
    recorder = nullptr;
    scheduler->flush();
    const std::lock_guard guard(lock_);
    refusals_ += scheduler->refusals();
    failed_rotations_ += scheduler->failed_rotations();
}

void Session::submitted() {
    if (submits_) submits_->write({start_time_, wall_time(), 0, 0});
}

void Session::finish() {
    if (submits_) submits_->flush();
    collector_.pause();
    collector_.collect();
    write_chunk(kEventsChunk, 0, event_table_.data(), event_table_.size());
    std::vector<uint64_t> account = {settings_.lanes, refusals_, failed_rotations_};
    for (const Kind kind : {kAicpuTask, kSchedPhase, kOrchPhase, kAicoreTask}) {
        const Tally tally = collector_.reconcile(kind);
        account.insert(account.end(), {tally.total, tally.collected, tally.dropped, tally.unflushed});
    }
    write_chunk(kAccountChunk, 0, account.data(), account.size() * sizeof account[0]);
    TTL_REQUIRE(write_error_ == 0, {}, "the profile cannot be kept: %s", std::strerror(write_error_));
}

uint32_t Session::number_of(const Event& event) {
    const std::lock_guard guard(lock_);
    const auto [entry, is_new] = event_numbers_.try_emplace(key_of(event), event_numbers_.size());
    if (!is_new) return entry->second;
    for (const char* text : {event.name, event.site.file, event.declared.file}) {
        event_table_.append(text ? text : "").push_back('\0');
    }
    for (const int64_t number :
         std::initializer_list<int64_t>{static_cast<int64_t>(event.act), event.site.line, event.declared.line,
                                        event.buffer, event.other}) {
        event_table_.append(std::to_string(number)).push_back('\0');
    }
    return entry->second;
}

void Session::write_chunk(uint32_t kind, uint32_t pool, const void* data, size_t bytes) {
    const uint32_t head[] = {kind, pool, static_cast<uint32_t>(bytes)};
    const int file = settings_.descriptor;
    if (!write_all(file, head, sizeof head) || !write_all(file, data, bytes)) write_error_ = errno;
}

}  // namespace ttl::swimlane
