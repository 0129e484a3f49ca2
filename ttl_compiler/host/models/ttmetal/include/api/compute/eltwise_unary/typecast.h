#pragma once

#include "tensix/sfpu_calls.h"

TTL_SFPU_ROW(to_bf16)
TTL_SFPU_ROW(to_f32)

namespace ckernel {

constexpr bool is_short(DataFormat format) {
    return format == DataFormat::Float16_b || format == DataFormat::Bfp8_b || format == DataFormat::Bfp4_b;
}

template <uint32_t In, uint32_t Out>
struct Typecast {
    static constexpr bool narrows = DataFormat(Out) == DataFormat::Float16_b;
    // The unpacker and the packer convert block floats, so the call does nothing.
    static constexpr bool is_idle = is_short(DataFormat(In)) && is_short(DataFormat(Out));
    static_assert(is_idle || (DataFormat(In) == (narrows ? DataFormat::Float32 : DataFormat::Float16_b) &&
                              (narrows || DataFormat(Out) == DataFormat::Float32)),
                  "the host model casts only between Float16_b and Float32 or a block float");
    static constexpr const char* init =
        narrows ? "typecast_tile_init<Float32, Float16_b>" : "typecast_tile_init<Float16_b, Float32>";
};

template <uint32_t In, uint32_t Out>
void typecast_tile_init() {
    ttl::tensix::sfpu_init(Typecast<In, Out>::init);
}

template <uint32_t In, uint32_t Out>
void typecast_tile(uint32_t slot, TTL_SITE) {
    using namespace ttl::tensix::rows;
    using Cast = Typecast<In, Out>;
    if (Cast::is_idle) return;
    ttl::tensix::sfpu(Cast::narrows ? to_bf16_row : to_f32_row, Cast::init, {slot, {slot}}, site);
}

}  // namespace ckernel
