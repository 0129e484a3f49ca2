// One API call in progress: the checks that all calls share, and the way they fail.
#pragma once

#include <cstring>
#include <initializer_list>

#include "core.h"

namespace ttl::ascend {

// All ones is a NaN in each floating type.
inline void poison(void* data, size_t bytes) { std::memset(data, 0xFF, bytes); }

// Repeats the element at `value`, or poison if there is none.
inline void fill(uint8_t* begin, const uint8_t* end, const void* value, uint32_t element) {
    if (value == nullptr) return poison(begin, end - begin);
    for (; begin < end; begin += element) std::memcpy(begin, value, element);
}

constexpr uint64_t round_up(uint64_t value, uint64_t unit) { return (value + unit - 1) / unit * unit; }

constexpr uint32_t size_of(Type type) {
    return type == Type::Float || type == Type::Int32 || type == Type::Uint32 ? 4
           : type == Type::Byte                                               ? 1
                                                                              : 2;
}

const char* name_of(Type);  // Not cold: a rule that holds is given it too.

// Out of line, so that the hundreds of messages cost little to build.
TTL_COLD_CODE void append(std::string& text, const char* piece);
TTL_COLD_CODE void append(std::string& text, const std::string& piece);
TTL_COLD_CODE void append(std::string& text, int64_t piece);

template <typename... Pieces>
std::string join(const Pieces&... pieces) {
    std::string text;
    (append(text, pieces), ...);
    return text;
}

// A part of a core's memory that a call uses, under the name of its parameter.
struct Span {
    const char* role;
    Local view;
    uint64_t bytes;

    bool overlaps(const Span& other) const {
        return view.begin < other.view.begin + other.bytes && other.view.begin < view.begin + bytes &&
               bytes != 0 && other.bytes != 0;
    }
};

class Call {
public:
    Call(const char* name, Site where) : core(*this_core), site(where), name_(name) {}

    Core& core;
    const Site site;

    // This call as a profile shows it.
    Event event(Act act) const { return {act, name_, site}; }
    Event event(Act act, const Queue& queue) const {
        return {act, name_, site, queue.number, queue.declared};
    }

    // Stops the run. `rule` is one of the names in docs/reference/ascend-model.md.
    [[noreturn]] TTL_COLD_CODE void fail(const char* rule, const std::string& problem, Site other = {},
                                         const char* remark = nullptr) const;

    // Fails with the pieces joined, unless the rule holds. Nothing is formatted when it does.
    template <typename... Pieces>
    void require(bool holds, const char* rule, Pieces... pieces) const {
        if (TTL_PREDICT_FALSE(!holds)) refuse(rule, pieces...);
    }

    void require_type(Type type, std::initializer_list<Type> supported) const {
        for (Type allowed : supported) {
            if (type == allowed) return;
        }
        refuse("type", "this chip does not support it for ", name_of(type));
    }

    void require_floating(Type type) const { require_type(type, {Type::Float, Type::Half}); }

    // For the calls that only move elements of 2 or 4 bytes.
    void require_movable(Type type) const {
        if (type >= Type::Byte) require_type(type, {});
    }

    void require_range(const char* what, int64_t value, int64_t least, int64_t most) const {
        require(least <= value && value <= most, "parameter", what, " is ", value, ", but must be from ",
                least, " to ", most);
    }

    void require_cube(bool wanted) const {
        require(
            core.is_cube == wanted, "core-kind",
            wanted ? "a vector core has no L1, L0 or cube unit" : "a cube core has no UB and no vector unit");
    }

    void require_pipe(pipe_t pipe) const {
        require(core.timeline.has(pipe), "core-kind", core.is_cube ? "a cube" : "a vector",
                " core has no pipe ", kPipeNames[pipe]);
    }

    // The one of these memories that the tensor lies in.
    Hardware require_in(const char* role, Local view, std::initializer_list<Hardware> memories) const {
        for (Hardware allowed : memories) {
            if (view.buffer != nullptr && view.buffer->memory == allowed) return allowed;
        }
        refuse_memory(role, view, memories);
    }

    void require_apart(const Span& a, const Span& b) const {
        require(!a.overlaps(b), "overlap", a.role, " and ", b.role, " overlap");
    }

    void require_same_or_apart(const Span& a, const Span& b) const {
        require(a.view.begin == b.view.begin || !a.overlaps(b), "overlap", a.role, " and ", b.role,
                " overlap in part; they must coincide or lie apart");
    }

    // The span's address, once it is known to be aligned and to lie in a buffer that the kernel holds.
    uint8_t* locate(const Span& span, uint32_t alignment = kBlock) const {
        const Local& view = span.view;
        if (TTL_PREDICT_FALSE(view.buffer == nullptr || view.buffer->state >= Buffer::State::Free ||
                              view.begin + span.bytes > view.end || (view.begin & (alignment - 1)) != 0)) {
            refuse_span(span, alignment);
        }
        return core.local + view.begin;
    }

    // `locate`, for an access by a pipe that has already been charged for this call.
    template <Hazards::Kind kind>
    uint8_t* access(const Span& span, uint32_t alignment = kBlock, unsigned ordered = 0) const {
        if (kind <= Hazards::CopyOut) require_in(span.role, span.view, {Hardware::UB});
        uint8_t* data = locate(span, alignment);
        Buffer& buffer = *span.view.buffer;
        const uint32_t begin = span.view.begin, end = begin + static_cast<uint32_t>(span.bytes);
        if (const auto conflict =
                core.hazards.access<kind>(core.order, buffer.newest, begin, end, site, ordered)) {
            refuse_hazard(span.role, Hazards::kPipeOf[kind], Hazards::writes(kind), *conflict);
        }
        const Buffer::Access access{core.timeline.done(Hazards::kPipeOf[kind]), Hazards::kPipeOf[kind]};
        if (access.done > buffer.used.done) buffer.used = access;
        if (Hazards::writes(kind)) buffer.written = access;
        return data;
    }

    // The same for rows that each start a block, and have `gap` bytes between their blocks.
    template <Hazards::Kind kind>
    uint8_t* access_rows(Local view, uint64_t length, uint64_t gap, uint32_t rows) const {
        const char* role = Hazards::writes(kind) ? "dst" : "src";
        const uint64_t pitch = round_up(length, kBlock) + gap;
        const Span all{role, view, (rows - 1) * pitch + length};
        if (gap == 0) return access<kind>(all);
        uint8_t* data = locate(all);
        for (uint32_t row = 0; row < rows; ++row) access<kind>({role, view.at(row * pitch), length});
        return data;
    }

    [[noreturn]] TTL_COLD_CODE void refuse_hazard(const char* role, pipe_t, bool writes,
                                                  const Conflict&) const;

    template <typename... Pieces>
    [[noreturn, gnu::noinline]] TTL_COLD_CODE void refuse(const char* rule, Pieces... pieces) const {
        fail(rule, join(pieces...));
    }

private:
    [[noreturn]] TTL_COLD_CODE void refuse_span(const Span&, uint32_t alignment) const;
    [[noreturn]] TTL_COLD_CODE void refuse_memory(const char* role, Local,
                                                  std::initializer_list<Hardware>) const;

    const char* name_;
};

// A call on the vector pipe.
class VectorCall : public Call {
public:
    VectorCall(const char* name, Site where) : Call(name, where) { require_cube(false); }

    // Comes before the call's reads and writes.
    void charge(uint64_t cycles) const {
        ++core.counts.vector_calls;
        core.timeline.work(PIPE_V, cost::kVectorStart + cycles, site);
    }

    template <typename T = uint8_t>
    const T* read(const Span& span) const {
        return reinterpret_cast<const T*>(access<Hazards::VectorRead>(span));
    }

    template <typename T = uint8_t>
    T* write(const Span& span, uint32_t alignment = kBlock) const {
        return reinterpret_cast<T*>(access<Hazards::VectorWrite>(span, alignment));
    }

    // Spoils the first `wanted` bytes of `tmp`, or of the UB that no buffer has if there is none, and
    // returns how many of them there are. The call cannot do with less than `least`.
    uint64_t use_scratch(const AscendC::LocalTensor<uint8_t>* tmp, uint64_t least, uint64_t wanted,
                         std::initializer_list<Span> operands) const;
};

}  // namespace ttl::ascend
