#include "ttl/usage.h"

#include <algorithm>
#include <mutex>
#include <string_view>
#include <tuple>

#include "report.h"

namespace ttl {
namespace {

constexpr uint64_t kGrain = 32, kGrainsAWord = 64, kWordsAPage = 32;

std::mutex lock;
Usage launch;

// Any order would do that does not depend on which core ends first.
bool precedes(Site a, Site b) {
    return std::tuple(a.line, std::string_view(a.file ? a.file : "")) <
           std::tuple(b.line, std::string_view(b.file ? b.file : ""));
}

}  // namespace

uint64_t Usage::bytes_of(const Touched& touched) {
    uint64_t grains = 0;
    for (const auto& [index, page] : touched) {
        for (const uint64_t word : page) grains += __builtin_popcountll(word);
    }
    return grains * kGrain;
}

void Usage::transfer(unsigned tensor, bool writes, Site site, uint64_t begin, uint64_t length, uint64_t pitch,
                     uint64_t rows) {
    if (length * rows == 0) return;
    if (pitch == length) length *= std::exchange(rows, 1);
    Flow& flow = flows_[{tensor, writes}];
    flow.site = site;
    flow.bytes += length * rows;
    for (; rows > 0; --rows, begin += pitch) {
        const uint64_t end = (begin + length + kGrain - 1) / kGrain;
        for (uint64_t grain = begin / kGrain, count; grain < end; grain += count) {
            count = std::min(end - grain, kGrainsAWord - grain % kGrainsAWord);
            const uint64_t word = grain / kGrainsAWord, bits = ~uint64_t{0} >> (kGrainsAWord - count);
            flow.touched[word / kWordsAPage][word % kWordsAPage] |= bits << grain % kGrainsAWord;
        }
    }
}

void Usage::conclude() {
    if (flows_.empty() && macs_ == 0) return;
    const std::lock_guard guard(lock);
    launch.multiply(macs_, matrix_cycles_);
    for (const auto& [key, flow] : std::exchange(flows_, {})) {
        Flow& all = launch.flows_[key];
        if (all.bytes == 0 || precedes(flow.site, all.site)) all.site = flow.site;
        all.bytes += flow.bytes;
        all.own_bytes += std::min(flow.bytes, bytes_of(flow.touched));
        all.most_bytes = std::max(all.most_bytes, flow.bytes);
        for (const auto& [index, page] : flow.touched) {
            auto& merged = all.touched[index];
            for (uint64_t word = 0; word < kWordsAPage; ++word) merged[word] |= page[word];
        }
    }
}

void Usage::report() {
    const auto field = [](uint64_t number) { return "," + std::to_string(number); };
    std::string line = "[\"usage\"" + field(launch.macs_) + field(launch.matrix_cycles_);
    for (const auto& [key, flow] : launch.flows_) {
        line += ",[" + quoted(flow.site.file ? flow.site.file : "") + field(flow.site.line) +
                field(key.first) + field(key.second) + field(flow.bytes) + field(flow.own_bytes) +
                field(std::min(flow.own_bytes, bytes_of(flow.touched))) + field(flow.most_bytes) + "]";
    }
    send(line + "]\n");
}

}  // namespace ttl
