#include "call.h"

namespace ttl::ascend {

const char* name_of(Type type) {
    static constexpr const char* kNames[] = {"float",    "half",           "bfloat16_t",
                                             "int32_t",  "uint32_t",       "int16_t",
                                             "uint16_t", "8-bit elements", "this element type"};
    return kNames[static_cast<int>(type)];
}

void append(std::string& text, const char* piece) { text += piece; }
void append(std::string& text, const std::string& piece) { text += piece; }
void append(std::string& text, int64_t piece) { text += std::to_string(piece); }

void Call::fail(const char* rule, const std::string& problem, Site other, const char* remark) const {
    if (remark != nullptr) note(other, "%s", remark);
    fault(site, "%s: %s [%s]", name_, problem.c_str(), rule);
}

void Call::refuse_span(const Span& span, uint32_t alignment) const {
    const Buffer* buffer = span.view.buffer;
    require(buffer != nullptr, "unbound", span.role, " has no buffer yet");
    if (buffer->state == Buffer::State::Free) {
        fail("use-after-free", join(span.role, " has been freed"), buffer->changed, "freed here");
    }
    require(buffer->state != Buffer::State::Gone, "use-after-free", span.role, " has outlived its TPipe");
    const uint64_t offset = span.view.begin - buffer->begin;
    require(span.view.begin + span.bytes <= span.view.end, "ub-bounds", span.role, " covers bytes ", offset,
            " to ", offset + span.bytes, " of its buffer, but the tensor ends at ",
            span.view.end - buffer->begin);
    refuse("alignment", span.role, " starts at byte ", offset, " of its buffer, which is not a multiple of ",
           alignment);
}

void Call::refuse_memory(const char* role, Local view, std::initializer_list<Hardware> memories) const {
    require(view.buffer != nullptr, "unbound", role, " has no buffer yet");
    std::string allowed;
    for (Hardware each : memories) allowed += join(allowed.empty() ? "" : " or ", memory(each).name);
    refuse("position", role, " lies in the ", memory(view.buffer->memory).name, ", but must lie in the ",
           allowed);
}

void Call::refuse_hazard(const char* role, pipe_t pipe, bool writes, const Conflict& earlier) const {
    const std::string remedy = pipe == earlier.pipe
                                   ? join("PipeBarrier<PIPE_", kPipeNames[pipe], ">")
                                   : "a queue call or the flag " + event_name(earlier.pipe, pipe);
    fail("hazard",
         join("pipe ", kPipeNames[pipe], writes ? " writes " : " reads ", role, " while pipe ",
              kPipeNames[earlier.pipe], " may still be ", earlier.wrote ? "writing" : "reading",
              " it; order them with ", remedy),
         earlier.site, earlier.wrote ? "the earlier write" : "the earlier read");
}

uint64_t VectorCall::use_scratch(const AscendC::LocalTensor<uint8_t>* tmp, uint64_t least, uint64_t wanted,
                                 std::initializer_list<Span> operands) const {
    const uint64_t available = tmp != nullptr      ? tmp->GetSize()
                               : core.addressed[0] ? 0
                                                   : core.chip.ub_bytes - core.used[0];
    require(available >= least, "scratch", "it needs ", least, " bytes of scratch space, but ",
            tmp != nullptr ? "tmp has " : "the UB that no buffer takes has ", available);
    const uint64_t used = std::min(available, std::max(least, wanted));
    if (tmp != nullptr && used != 0) {
        const Span scratch{"tmp", *tmp, used};
        for (const Span& operand : operands) require_apart(scratch, operand);
        poison(write(scratch), used);
    }
    return used;
}

}  // namespace ttl::ascend
