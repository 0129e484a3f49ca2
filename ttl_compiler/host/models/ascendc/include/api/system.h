// Flags and barriers between pipes and between cores, and what a core knows of its launch.
#pragma once

#include "ttl/print.h"
#include "types.h"

namespace ttl::ascend {

void set_flag(AscendC::HardEvent, int id, Site);
void wait_flag(AscendC::HardEvent, int id, Site);
void pipe_barrier(pipe_t, Site);
void set_cross_core_flag(int mode, pipe_t, int id, Site);
void wait_cross_core_flag(int id, Site);
bool is_cube_core();
void require_kernel_type(KernelMetaType, Site site = Site::here());
void signpost(const char* name, bool begins, Site site = Site::here());

// Prints up to the next conversion, and gives what follows it.
inline const char* print_to_conversion(const char* format) {
    while (*format && *format != '%') print_text(format++, 1);
    while (*format == '%' || *format == 'l') ++format;
    return format + (*format != 0);
}

inline void print_value(const char* text) { print_text(text); }
inline void print_value(float value) { print_float(value, true); }
template <typename T>
auto print_value(T value) -> decltype(void(value % 2)) {
    print_integer(value);
}

}  // namespace ttl::ascend

namespace AscendC {

// Each argument is printed as its type says, so %x gives decimal digits here.
template <typename... Values>
void printf(const char* format, const Values&... values) {
    ((format = ttl::ascend::print_to_conversion(format), ttl::ascend::print_value(values)), ...);
    ttl::ascend::print_to_conversion(format);
}

template <HardEvent event>
void SetFlag(int32_t id, TTL_CALLER) {
    ttl::ascend::set_flag(event, id, site);
}

template <HardEvent event>
void WaitFlag(int32_t id, TTL_CALLER) {
    ttl::ascend::wait_flag(event, id, site);
}

template <pipe_t pipe>
void PipeBarrier(TTL_CALLER) {
    static_assert(pipe != PIPE_S, "the scalar pipe has no barrier");
    ttl::ascend::pipe_barrier(pipe, site);
}

template <uint8_t mode, pipe_t pipe>
void CrossCoreSetFlag(uint16_t id, TTL_CALLER) {
    static_assert(mode == 1 || mode == 2, "only modes 1 and 2, within one AI Core, are modelled");
    static_assert(pipe != PIPE_S && pipe != PIPE_ALL,
                  "a cross-core flag follows one pipe, and not the scalar one");
    ttl::ascend::set_cross_core_flag(mode, pipe, id, site);
}

template <uint8_t mode = 0, pipe_t pipe = PIPE_S>
void CrossCoreWaitFlag(uint16_t id, TTL_CALLER) {
    ttl::ascend::wait_cross_core_flag(id, site);
}

int64_t GetBlockIdx();
int64_t GetBlockNum();
int64_t GetSubBlockIdx();
int64_t GetSubBlockNum();
inline int64_t GetTaskRatio() { return GetSubBlockNum(); }
void InitSocState();
[[noreturn]] TTL_COLD_CODE void Trap(TTL_CALLER);

namespace Std {

template <typename T>
T min(const T a, const T b) {
    return b < a ? b : a;
}

template <typename T>
T max(const T a, const T b) {
    return a < b ? b : a;
}

}  // namespace Std
}  // namespace AscendC

// The device's built-in variable. In a mixed kernel it numbers the cube core and its vector cores as one.
inline constexpr struct BlockIndex {
    operator int64_t() const { return AscendC::GetBlockIdx() / AscendC::GetSubBlockNum(); }
} block_idx;
