// Memory accesses that other pipes may not have finished yet.
//
// The model runs every call at once, in program order. The device gives that result only if each pair
// of conflicting accesses is ordered, so each access is checked against the earlier ones.
#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "memories.h"
#include "order.h"

namespace ttl::ascend {

struct Conflict {
    pipe_t pipe;
    bool wrote;
    Site site;
};

// The latest access of each kind to each 32-byte block of a core's memories. Blocks lose nothing against
// bytes: of two pipes that share a block, one is a copy, and a copy touches its blocks from their first byte.
class Hazards {
public:
    // Each line has the kinds that can meet in one memory.
    // clang-format off
    enum Kind {
        VectorRead, VectorWrite, CopyIn, CopyOut,
        Product, SmallProduct, ResultRead, FlaggedRead,
        L1Write, L1Read,
        L0Write, L0Read,
    };
    static constexpr pipe_t kPipeOf[] = {
        PIPE_V, PIPE_V, PIPE_MTE2, PIPE_MTE3,
        PIPE_M, PIPE_M, PIPE_FIX, PIPE_FIX,
        PIPE_MTE2, PIPE_MTE1,
        PIPE_MTE1, PIPE_M,
    };
    // clang-format on
    static constexpr int kSlots = 4;
    // The newest epoch of each kind in one buffer, which settles most checks.
    using Summary = std::array<uint32_t, kSlots>;

    static constexpr bool writes(int kind) {
        return kind == VectorWrite || kind == CopyIn || kind == Product || kind == SmallProduct ||
               kind == L1Write || kind == L0Write;
    }

    // The accesses of the kinds from `first` to `last`, or else of all.
    template <Kind first = VectorRead, Kind last = CopyOut>
    void forget(uint32_t begin, uint32_t end) {
        for (int slot = first % kSlots; slot <= last % kSlots; ++slot) {
            std::fill(stamps_[slot] + begin / kBlock, stamps_[slot] + end / kBlock, Stamp{});
        }
    }

    // Records an access to bytes [begin, end), unless an unordered one conflicts with it. `ordered` has a bit
    // for each kind that is known to be out of its way.
    template <Kind kind>
    std::optional<Conflict> access(const Order& order, Summary& summary, uint32_t begin, uint32_t end,
                                   Site site, unsigned ordered) {
        constexpr pipe_t pipe = kPipeOf[kind];
        constexpr int rivals = kind < L1Write ? 4 : 2, first_rival = kind / rivals * rivals;
        // The device's compiler orders vector calls among themselves (--cce-auto-sync, on by default).
        if (pipe == PIPE_V) ordered |= 1 << VectorRead | 1 << VectorWrite;
        if (pipe == PIPE_M) ordered |= 1 << Product;
        const uint32_t first = begin / kBlock, last = (end + kBlock - 1) / kBlock;
        for (int earlier = first_rival; earlier < first_rival + rivals; ++earlier) {
            if (!(writes(kind) || writes(earlier)) || (ordered >> earlier & 1)) continue;
            const uint32_t known = order.known(pipe, kPipeOf[earlier]);
            if (summary[earlier % kSlots] <= known) continue;
            for (uint32_t block = first; block < last; ++block) {
                const Stamp stamp = stamps_[earlier % kSlots][block];
                if (TTL_PREDICT_FALSE(stamp >> 32 > known)) {
                    const auto place = static_cast<uint32_t>(stamp);
                    return Conflict{
                        kPipeOf[earlier], writes(earlier), {files_[place / kLines], place % kLines}};
                }
            }
        }
        constexpr int slot = kind % kSlots;
        summary[slot] = order.epoch(pipe);
        const Stamp stamp =
            Stamp{summary[slot]} << 32 | (file_number(site.file) * kLines + site.line % kLines);
        std::fill(stamps_[slot] + first, stamps_[slot] + last, stamp);
        return std::nullopt;
    }

private:
    // An epoch, a file's number and a line in one word, so that filling with it becomes vector code.
    using Stamp = uint64_t;
    static constexpr uint32_t kLines = 1 << 22;

    uint32_t file_number(const char* file) {
        uint32_t number = 0;
        while (number < files_.size() && files_[number] != file) ++number;
        if (number == files_.size()) files_.push_back(file);
        return number;
    }

    std::vector<const char*> files_;
    Stamp stamps_[kSlots][kLocalBytes / kBlock];
};

// `count` rows of `length` bytes, whose starts are `pitch` apart.
struct Strided {
    uint64_t begin;
    uint64_t length;
    uint64_t pitch;
    uint32_t count;

    uint64_t end() const { return begin + (count - 1) * pitch + length; }

    bool overlaps(const Strided& other) const {
        if (end() <= other.begin || other.end() <= begin) return false;
        for (uint64_t row = 0, start = begin; row < count; ++row, start += pitch) {
            // The first row of `other` that ends after this one starts.
            const uint64_t first_end = other.begin + other.length;
            const uint64_t next = start < first_end ? 0 : (start - first_end) / other.pitch + 1;
            if (next < other.count && other.begin + next * other.pitch < start + length) return true;
        }
        return false;
    }
};

// One core's copies from and to one tensor that it may write, oldest first.
class GmHazards {
public:
    // MTE2 reads, and `writer` writes.
    GmHazards(int member, pipe_t writer) : member_(member), writer_(writer) {}

    // A copy that conflicts with one by `pipe` of the core that has `order`, which may be another core.
    std::optional<Conflict> find(const Order& order, pipe_t pipe, const Strided& bytes) const {
        if (const Copy* copy = unordered(writes_, order.known(pipe, writer_, member_), bytes)) {
            return Conflict{writer_, true, copy->site};
        }
        if (pipe == PIPE_MTE2) return std::nullopt;
        const Copy* copy = unordered(reads_, order.known(pipe, PIPE_MTE2, member_), bytes);
        return copy ? std::optional(Conflict{PIPE_MTE2, false, copy->site}) : std::nullopt;
    }

    void record(const Order& order, pipe_t pipe, const Strided& bytes, Site site) {
        (pipe == writer_ ? writes_ : reads_).push_back({bytes, order.epoch(pipe), site});
    }

    // Drops the copies that no later one of this core can conflict with.
    void retire(const Order& order) {
        retire(writes_, std::min(order.known(PIPE_MTE2, writer_), order.known(writer_, writer_)));
        retire(reads_, order.known(writer_, PIPE_MTE2));
    }

private:
    struct Copy {
        Strided bytes;
        uint32_t epoch;
        Site site;
    };

    static void retire(std::deque<Copy>& copies, uint32_t known) {
        while (!copies.empty() && copies.front().epoch <= known) copies.pop_front();
    }

    static const Copy* unordered(const std::deque<Copy>& copies, uint32_t known, const Strided& bytes) {
        for (auto copy = copies.rbegin(); copy != copies.rend() && copy->epoch > known; ++copy) {
            if (copy->bytes.overlaps(bytes)) return &*copy;
        }
        return nullptr;
    }

    int member_;
    pipe_t writer_;
    std::deque<Copy> reads_;
    std::deque<Copy> writes_;
};

}  // namespace ttl::ascend
