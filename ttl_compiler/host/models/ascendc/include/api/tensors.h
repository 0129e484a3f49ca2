// Views of a core's own memories, such as the unified buffer (UB), and of global memory (GM).
#pragma once

#include "types.h"

namespace ttl::ascend {

struct Buffer;

// Bytes [begin, end) of a core's memories. `begin` may have been moved past `end`: that is a fault only on
// use.
struct Local {
    Buffer* buffer = nullptr;
    uint32_t begin = 0;
    uint32_t end = 0;

    uint32_t bytes() const { return begin < end ? end - begin : 0; }
    Local at(uint64_t offset) const {
        constexpr uint64_t kFarOutside = 1u << 31;
        return {buffer, static_cast<uint32_t>(begin + offset < kFarOutside ? begin + offset : kFarOutside),
                end};
    }
};

// Bytes [begin, end) of one of the kernel's tensors, which they may lie outside of until they are used.
struct Global {
    int tensor = -1;
    int64_t begin = 0;
    int64_t end = 0;
    uint8_t bypasses_l2 = 0;  // A CacheRwMode.
};

Global bind_global(const void* address, uint64_t bytes, uint8_t bypasses_l2);
Local bind_local(AscendC::TPosition, uint32_t address, uint64_t bytes, Site);
const void* address_of(Global);
const void* scalar_read(Global, uint32_t bytes, Site);
void* scalar_access(Local, uint32_t bytes, bool writes, Site);
Local part_of(Local, uint64_t offset, uint64_t bytes, const char* call, Site);

}  // namespace ttl::ascend

namespace AscendC {

template <typename T>
class LocalTensor {
public:
    LocalTensor() = default;
    explicit LocalTensor(ttl::ascend::Local view) : view_(view) {}
    LocalTensor(TPosition position, uint32_t byteAddress, uint32_t count, TTL_CALLER)
        : view_(ttl::ascend::bind_local(position, byteAddress, count * uint64_t{sizeof(T)}, site)) {}
    operator ttl::ascend::Local() const { return view_; }

    LocalTensor operator[](uint32_t offset) const {
        return LocalTensor(view_.at(offset * uint64_t{sizeof(T)}));
    }
    uint32_t GetSize() const { return view_.bytes() / sizeof(T); }

    template <typename U>
    LocalTensor<U> ReinterpretCast() const {
        return LocalTensor<U>(view_);
    }

    T GetValue(uint32_t index, TTL_CALLER) const {
        T value;
        __builtin_memcpy(&value, scalar_access((*this)[index].view_, sizeof(T), false, site), sizeof(T));
        return value;
    }

    template <typename U>
    void SetValue(uint32_t index, U value, TTL_CALLER) const {
        const T element = static_cast<T>(value);
        __builtin_memcpy(scalar_access((*this)[index].view_, sizeof(T), true, site), &element, sizeof(T));
    }

private:
    ttl::ascend::Local view_;
};

// Hands out one memory from its start, for a kernel with no TPipe.
template <Hardware memory = Hardware::UB>
class LocalMemAllocator {
public:
    uint32_t GetCurAddr() const { return next_; }

    template <TPosition position, typename T>
    LocalTensor<T> Alloc(uint32_t count, TTL_CALLER) {
        static_assert(ttl::ascend::memory_at(position) == memory, "the position lies in another memory");
        const uint32_t address = next_;
        next_ += count * sizeof(T);
        return LocalTensor<T>(position, address, count, site);
    }

    template <TPosition position, typename T, uint32_t count>
    LocalTensor<T> Alloc(TTL_CALLER) {
        return Alloc<position, T>(count, site);
    }

    template <typename T>
    LocalTensor<T> Alloc(uint32_t count, TTL_CALLER) {
        return Alloc<kPositions[static_cast<int>(memory)], T>(count, site);
    }

    template <typename T, uint32_t count>
    LocalTensor<T> Alloc(TTL_CALLER) {
        return Alloc<T>(count, site);
    }

private:
    static constexpr TPosition kPositions[] = {TPosition::VECCALC, TPosition::A1,  TPosition::A2,
                                               TPosition::B2,      TPosition::CO1, TPosition::C2};
    uint32_t next_ = 0;
};

template <typename T>
class GlobalTensor {
public:
    operator ttl::ascend::Global() const { return view_; }

    void SetGlobalBuffer(T* buffer) {
        view_ = ttl::ascend::bind_global(buffer, UINT64_MAX, view_.bypasses_l2);
    }
    void SetGlobalBuffer(T* buffer, uint64_t count) {
        view_ = ttl::ascend::bind_global(buffer, count * sizeof(T), view_.bypasses_l2);
    }

    template <CacheRwMode rwMode = CacheRwMode::RW>
    void SetL2CacheHint(CacheMode mode) {
        view_.bypasses_l2 = mode == CacheMode::CACHE_MODE_DISABLE ? static_cast<uint8_t>(rwMode) : 0;
    }

    const T* GetPhyAddr() const { return static_cast<const T*>(ttl::ascend::address_of(view_)); }

    GlobalTensor operator[](uint64_t offset) const {
        GlobalTensor moved = *this;
        moved.view_.begin = static_cast<int64_t>(view_.begin + offset * sizeof(T));
        return moved;
    }

    T GetValue(uint64_t offset, TTL_CALLER) const {
        T value;
        __builtin_memcpy(&value, scalar_read((*this)[offset].view_, sizeof(T), site), sizeof(T));
        return value;
    }

    // Scalar writes pass through a data cache, which is not modelled. Copy from a LocalTensor instead.
    void SetValue(uint64_t offset, T value) = delete;

private:
    ttl::ascend::Global view_;
};

}  // namespace AscendC
