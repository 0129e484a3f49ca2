// Prints are always on here. A device prints only for the cores in TT_METAL_DPRINT_CORES.
#pragma once

#include "tensix/calls.h"
#include "ttl/print.h"

#define TSLICE_RD_PTR true
#define TSLICE_INPUT_CB true

struct SliceRange {
    uint8_t h0, h1, hs, w0, w1, ws;
};

// Rows of a tile that the kernel has waited for.
template <int MaxBytes = 64>
struct TileSlice {
#ifdef COMPILE_FOR_TRISC
    TileSlice(uint8_t cb, int tile, const SliceRange& range, bool ends_rows = true, bool = true, TTL_SITE)
#else
    TileSlice(uint8_t cb, int tile, const SliceRange& range, bool, bool, bool ends_rows = true, bool = true,
              TTL_SITE)
#endif
        : cb(cb), tile(tile), range(range), ends_rows(ends_rows), site(site) {
    }

    uint8_t cb;
    int tile;
    SliceRange range;
    bool ends_rows;
    ttl::Site site;
};
using TSLICE = TileSlice<64>;

namespace ttl::tensix {

template <typename T>
void print_value(T value) {
    if constexpr (std::is_floating_point_v<T>) {
        print_float(value, false);
    } else {
        print_integer(value);
    }
}

inline void print_value(const char* text) { print_text(text); }

template <int MaxBytes>
void print_value(const TileSlice<MaxBytes>& slice) {
    const SliceRange& range = slice.range;
    for (uint32_t row = range.h0; row < range.h1; row += range.hs) {
        for (uint32_t column = range.w0; column < range.w1; column += range.ws) {
            if (column != range.w0) print_text(" ");
            print_element(slice.cb, slice.tile, row, column, slice.site);
        }
        if (slice.ends_rows) print_text("\n");
    }
}

// Prints up to the next field, and gives what follows it.
inline const char* print_to_field(const char* format) {
    for (; *format; ++format) {
        if (*format == '{' && format[1] != '{') {
            while (*format && *format++ != '}') {
            }
            break;
        }
        format += (*format == '{' || *format == '}') && format[1] == *format;
        print_text(format, 1);
    }
    return format;
}

template <typename... Values>
void dprint(const char* format, const Values&... values) {
    ((format = print_to_field(format), print_value(values)), ...);
    print_to_field(format);
}

}  // namespace ttl::tensix

#ifdef COMPILE_FOR_TRISC
// Each of the kernel's three processors runs it.
#define DPRINT(...) (DPRINT_UNPACK(__VA_ARGS__), DPRINT_MATH(__VA_ARGS__), DPRINT_PACK(__VA_ARGS__))
#define DPRINT_UNPACK(...) ::ttl::tensix::dprint(__VA_ARGS__)
#define DPRINT_MATH(...) ::ttl::tensix::dprint(__VA_ARGS__)
#define DPRINT_PACK(...) ::ttl::tensix::dprint(__VA_ARGS__)
#else
#define DPRINT(...) ::ttl::tensix::dprint(__VA_ARGS__)
#endif
