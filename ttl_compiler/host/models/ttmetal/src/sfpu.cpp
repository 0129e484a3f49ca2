// The SFPU: its arithmetic and comparisons, one row for each op, and how any row is run.
#include "sfpu.h"

#include <cstring>

namespace ttl::tensix {
namespace {

// A comparison with a scalar subtracts, and tests the bits of the difference. So NaN is above or below
// everything, by its sign, and an infinity does not equal itself.
TTL_LANE bool equal(float x, float s) { return bits_of(sum(x, -s)) == 0; }
TTL_LANE bool below(float x, float s) { return rank(sum(x, -s)) < 0; }
TTL_LANE bool above(float x, float s) { return rank(sum(x, -s)) > 0; }

// Two tiles compare as in IEEE 754, except that two denormals are equal.
TTL_LANE float beside(float x, float other) { return (bits_of(x) | bits_of(other)) & kExponentBits ? x : 0; }

// For a 16-bit DST it imitates the FPU, where 0 times anything is 0.
TTL_LANE float bf16_product(float x, float y) {
    return (bits_of(x) == 0) | (bits_of(y) == 0) ? 0 : round_to_bf16(product(x, y));
}

// The casts to integers follow ckernel_sfpu_typecast.h. Out of range, this one gives -2^31.
TTL_LANE uint32_t whole_part(float x) { return static_cast<int32_t>(std::fabs(x) < 0x1p31f ? x : -0x1p31f); }

// It shifts the mantissa, by a count that wraps at 32, and keeps the last byte.
TTL_LANE uint32_t whole_byte(float x) {
    const int shift = static_cast<int>(bits_of(x) >> 23 & 0xFF) - 150;
    const uint32_t mantissa = (bits_of(x) & kMantissaBits) | 1u << 23;
    const uint32_t size = shift < -23 ? 0 : shift < 0 ? mantissa >> -shift : mantissa << (shift & 31);
    return (bits_of(x) & kSignBit ? -size : size) & 0xFF;
}

}  // namespace

namespace rows {

TTL_ROW(to_bf16, 1, SIMPLE, round_to_bf16(x))
TTL_ROW(to_f32, 1, SIMPLE, x)
TTL_ROW(copy_dest, 1, SIMPLE, x)
TTL_ROW(fill, 0, SIMPLE, s)
TTL_ROW(where, 3, SIMPLE, bits_of(x) ? y : z)

TTL_ROW(add_unary, 1, SIMPLE, sum(x, s))
TTL_ROW(sub_unary, 1, SIMPLE, sum(x, -s))
TTL_ROW_BY_WIDTH(rsub_unary, 1, SIMPLE, sum(s, -x), round_to_bf16(sum(s, -x)))
TTL_ROW(mul_unary, 1, SIMPLE, product(x, s))
TTL_ROW(div_unary, 1, SIMPLE, product(x, s))  // The caller passes the reciprocal.
TTL_ROW(unary_max, 1, SIMPLE, larger(x, s))
TTL_ROW(unary_min, 1, SIMPLE, smaller(x, s))

TTL_ROW(add_binary, 2, SIMPLE, sum(x, y))
TTL_ROW(sub_binary, 2, SIMPLE, sum(x, -y))
TTL_ROW(rsub_binary, 2, SIMPLE, sum(y, -x))
TTL_ROW_BY_WIDTH(mul_binary, 2, SIMPLE, product(x, y), bf16_product(x, y))
TTL_ROW(binary_max, 2, SIMPLE, larger(x, y))
TTL_ROW(binary_min, 2, SIMPLE, smaller(x, y))

TTL_CAST_ROW(i32_to_f32, false, static_cast<float>(static_cast<int32_t>(bits_of(x))))
TTL_CAST_ROW(u8_to_f32, false, static_cast<float>(bits_of(x)))
TTL_CAST_ROW(f32_to_i32, true, float_of(whole_part(x)))
TTL_CAST_ROW(f32_to_u8, true, float_of(whole_byte(x)))

TTL_INTEGER_ROW(copy_dest_int, 1, SIMPLE, a)
TTL_INTEGER_ROW(fill_int, 0, SIMPLE, c)
TTL_INTEGER_ROW(add_int, 2, SIMPLE, a + b)
TTL_INTEGER_ROW(sub_int, 2, SIMPLE, a - b)
TTL_INTEGER_ROW(mul_int, 2, OTHER, a* b)
TTL_INTEGER_ROW(binary_max_int32, 2, SIMPLE, std::max<int32_t>(a, b))
TTL_INTEGER_ROW(binary_min_int32, 2, SIMPLE, std::min<int32_t>(a, b))

#define TTL_COMPARISON(name, op, with_scalar)     \
    TTL_ROW(name##z, 1, SIMPLE, x op 0)           \
    TTL_ROW(unary_##name, 1, SIMPLE, with_scalar) \
    TTL_ROW(name##_binary, 2, SIMPLE, beside(x, y) op beside(y, x))

TTL_COMPARISON(eq, ==, equal(x, s))
TTL_COMPARISON(ne, !=, !equal(x, s))
TTL_COMPARISON(lt, <, below(x, s))
TTL_COMPARISON(le, <=, !above(x, s))
TTL_COMPARISON(gt, >, above(x, s))
TTL_COMPARISON(ge, >=, !below(x, s))

}  // namespace rows

const Slot& sfpu_operand(const char* op, uint32_t index, Site site) {
    const Slot& slot = math_slot(index, site);
    TTL_REQUIRE(slot.defined, site,
                "the SFPU op %s reads DST slot %u, which holds nothing: no value survives a release", op,
                index);
    check_survived(slot, index, site);
    return slot;
}

void sfpu(const SfpuOp& op, const char* init, const SfpuOperands& operands, Site site) {
    Slot& out = math_slot(operands.out, site);
    TTL_REQUIRE(std::strcmp(init, engine().state.sfpu_init) == 0, site,
                "stale init: the SFPU op %s needs %s, but follows %s", op.name, init,
                engine().state.sfpu_init);
    const float* in[3] = {out.tile.values, out.tile.values, out.tile.values};
    std::optional<ckernel::ReduceDim> reduced;
    for (uint32_t i = 0; i < op.operands; ++i) {
        const Slot& slot = sfpu_operand(op.name, operands.in[i], site);
        TTL_REQUIRE(slot.is_integer == op.on_integers, site,
                    "the SFPU op %s is not for the %s in DST slot %u", op.name,
                    slot.is_integer ? "integers" : "floats", operands.in[i]);
        in[i] = slot.tile.values;
        if (slot.reduced) reduced = slot.reduced;
    }
    TTL_REQUIRE(engine().wide || op.narrow, site, "the SFPU op %s needs a 32-bit DST", op.name);
    Tile result;
    (engine().wide ? op.wide : op.narrow)(in, float_of(operands.scalar_bits), result.values);
    store(out, [&, wide = engine().wide](uint32_t i) {
        return op.makes_integers ? result[i] : stored(result[i], wide);
    });
    out.is_integer = op.makes_integers;
    out.reduced = reduced;
    this_core->kernel->math_clock += op.cycles[this_core->program.chip.column];
}

}  // namespace ttl::tensix
