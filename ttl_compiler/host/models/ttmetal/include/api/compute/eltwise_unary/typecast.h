#pragma once

#include "tensix/sfpu_calls.h"

TTL_SFPU_ROW(to_bf16)
TTL_SFPU_ROW(to_f32)
TTL_SFPU_ROW(i32_to_f32)
TTL_SFPU_ROW(u8_to_f32)
TTL_SFPU_ROW(f32_to_i32)
TTL_SFPU_ROW(f32_to_u8)

namespace ckernel {

constexpr bool is_short(DataFormat format) {
    return format == DataFormat::Float16_b || format == DataFormat::Bfp8_b || format == DataFormat::Bfp4_b;
}

// With no row the call does nothing: the unpacker and the packer convert block floats.
template <DataFormat In, DataFormat Out>
struct Typecast {
    static_assert(is_short(In) && is_short(Out),
                  "the host model casts only between Float16_b and Float32 or a block float, and between "
                  "Float32 and Int32 or UInt8");
    static constexpr const ttl::tensix::SfpuOp* row = nullptr;
    static constexpr const char* init = "the typecast_tile_init of a block float";
};

#define TTL_TYPECAST(in, out, name)                                                       \
    template <>                                                                           \
    struct Typecast<DataFormat::in, DataFormat::out> {                                    \
        static constexpr const ttl::tensix::SfpuOp* row = &ttl::tensix::rows::name##_row; \
        static constexpr const char* init = "typecast_tile_init<" #in ", " #out ">";      \
    };

TTL_TYPECAST(Float32, Float16_b, to_bf16)
TTL_TYPECAST(Float16_b, Float32, to_f32)
TTL_TYPECAST(Int32, Float32, i32_to_f32)
TTL_TYPECAST(UInt8, Float32, u8_to_f32)
TTL_TYPECAST(Float32, Int32, f32_to_i32)
TTL_TYPECAST(Float32, UInt8, f32_to_u8)

template <uint32_t In, uint32_t Out>
void typecast_tile_init() {
    ttl::tensix::sfpu_init(Typecast<DataFormat(In), DataFormat(Out)>::init);
}

template <uint32_t In, uint32_t Out>
void typecast_tile(uint32_t slot, TTL_SITE) {
    using Cast = Typecast<DataFormat(In), DataFormat(Out)>;
    if (const auto* row = Cast::row) ttl::tensix::sfpu(*row, Cast::init, {slot, {slot}}, site);
}

}  // namespace ckernel
