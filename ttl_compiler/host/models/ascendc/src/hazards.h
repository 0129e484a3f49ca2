// Memory accesses that other pipes may not have finished yet.
//
// The model runs every call at once, in program order. The device gives that result only if each pair
// of conflicting accesses is ordered, so each access is checked against the earlier ones.
#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "order.h"

namespace ttl::ascend {

inline constexpr uint32_t kBlock = 32;
inline constexpr uint32_t kUbBytes = 192 * 1024;

struct Conflict {
    pipe_t pipe;
    bool wrote;
    Site site;
};

// The latest access of each kind to each 32-byte block of the UB. Blocks lose nothing against bytes:
// of two pipes that share a block, one is a copy, and a copy touches its blocks from their first byte.
class UbHazards {
public:
    enum Kind { VectorRead, VectorWrite, CopyIn, CopyOut, kKinds };
    // The newest epoch of each kind in one buffer, which settles most checks.
    using Summary = std::array<uint32_t, kKinds>;

    static constexpr pipe_t kPipeOf[kKinds] = {PIPE_V, PIPE_V, PIPE_MTE2, PIPE_MTE3};
    static constexpr bool writes(int kind) { return kind == VectorWrite || kind == CopyIn; }

    void forget(uint32_t begin, uint32_t end) {
        for (auto& stamps : stamps_) std::fill(stamps + begin / kBlock, stamps + end / kBlock, Stamp{});
    }

    // Records an access to bytes [begin, end), unless an unordered one conflicts with it.
    template <Kind kind>
    std::optional<Conflict> access(const Order& order, Summary& summary, uint32_t begin, uint32_t end,
                                   Site site) {
        constexpr pipe_t pipe = kPipeOf[kind];
        const uint32_t first = begin / kBlock, last = (end + kBlock - 1) / kBlock;
        for (int earlier = 0; earlier < kKinds; ++earlier) {
            // The device's compiler orders vector calls among themselves (--cce-auto-sync, on by default).
            if (!(writes(kind) || writes(earlier)) || (pipe == PIPE_V && kPipeOf[earlier] == PIPE_V))
                continue;
            const uint32_t known = order.known(pipe, kPipeOf[earlier]);
            if (summary[earlier] <= known) continue;
            for (uint32_t block = first; block < last; ++block) {
                const Stamp stamp = stamps_[earlier][block];
                if (TTL_PREDICT_FALSE(stamp.epoch > known)) {
                    return Conflict{kPipeOf[earlier], writes(earlier), {files_[stamp.file], stamp.line}};
                }
            }
        }
        summary[kind] = order.epoch(pipe);
        const Stamp stamp = {summary[kind], site.line, file_number(site.file)};
        std::fill(stamps_[kind] + first, stamps_[kind] + last, stamp);
        return std::nullopt;
    }

private:
    struct Stamp {
        uint32_t epoch;
        uint32_t line : 22;
        uint32_t file : 10;
    };

    uint32_t file_number(const char* file) {
        uint32_t number = 0;
        while (number < files_.size() && files_[number] != file) ++number;
        if (number == files_.size()) files_.push_back(file);
        return number;
    }

    std::vector<const char*> files_;
    Stamp stamps_[kKinds][kUbBytes / kBlock];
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
    // Records a read by MTE2 or a write by MTE3, unless an unordered copy conflicts with it.
    std::optional<Conflict> access(const Order& order, pipe_t pipe, const Strided& bytes, Site site) {
        const uint32_t written =
            std::min(order.known(PIPE_MTE2, PIPE_MTE3), order.known(PIPE_MTE3, PIPE_MTE3));
        retire(writes_, written);
        retire(reads_, order.known(PIPE_MTE3, PIPE_MTE2));
        if (const Copy* copy = unordered(writes_, order.known(pipe, PIPE_MTE3), bytes)) {
            return Conflict{PIPE_MTE3, true, copy->site};
        }
        if (const Copy* copy = pipe == PIPE_MTE3 ? unordered(reads_, 0, bytes) : nullptr) {
            return Conflict{PIPE_MTE2, false, copy->site};
        }
        (pipe == PIPE_MTE3 ? writes_ : reads_).push_back({bytes, order.epoch(pipe), site});
        return std::nullopt;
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

    std::deque<Copy> reads_;
    std::deque<Copy> writes_;
};

}  // namespace ttl::ascend
