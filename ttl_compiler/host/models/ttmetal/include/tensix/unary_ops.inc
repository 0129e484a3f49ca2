// The SFPU's unary ops that have one routine, a row each, under the vendor's header that declares them.
// That header includes this file to declare its ops, and sfpu_functions.cpp to define them all.
//
// TTL_UNARY(name, cycles, expression in x)
// TTL_UNARY_BY_WIDTH(name, cycles, for a 32-bit DST, for a 16-bit DST before it is rounded)
// TTL_ROUNDING is TTL_UNARY with an init that several ops share.

#if defined(TTL_COMPUTE_KERNEL_API_H) || defined(TTL_DEFINE_ROWS)
TTL_UNARY(abs, CYCLES(kSimple, 146), x != x ? x : std::fabs(x))
TTL_UNARY(square, SIMPLE, product(x, x))
TTL_UNARY(sign, SIMPLE, bits_of(x) ? std::copysign(1.f, x) : 0)
TTL_UNARY(signbit, CYCLES(kSimple, 180), static_cast<int32_t>(bits_of(x) >> 31))
TTL_UNARY_BY_WIDTH(exp2, CYCLES(863, kOther), exp2_wide(x), rough_exp2(x + 127))
TTL_UNARY_BY_WIDTH(expm1, OTHER, expm1_of<true>(x), expm1_of<false>(x))
TTL_UNARY_BY_WIDTH(log, OTHER, log_of<true>(x), log_of<false>(x))
TTL_UNARY_BY_WIDTH(tanh, CYCLES(767, 764), tanh_wide(x), tanh_narrow(x))
TTL_UNARY_BY_WIDTH(sigmoid, CYCLES(kOther, 1247), sigmoid<true>(x), sigmoid<false>(x))
TTL_UNARY_BY_WIDTH(silu, CYCLES(1387, kOther), product(x, sigmoid<true>(x)), product(x, sigmoid<false>(x)))
#endif

#if defined(TTL_NEGATIVE_H) || defined(TTL_DEFINE_ROWS)
TTL_UNARY(negative, SIMPLE, -x)
#endif

#if defined(TTL_RELU_H) || defined(TTL_DEFINE_ROWS)
TTL_UNARY(relu, SIMPLE, larger(x, 0))
#endif

#if defined(TTL_SQRT_H) || defined(TTL_DEFINE_ROWS)
TTL_UNARY_BY_WIDTH(sqrt, OTHER, root<false>(x), root<false>(x))
#endif

#if defined(TTL_RSQRT_H) || defined(TTL_DEFINE_ROWS)
TTL_UNARY_BY_WIDTH(rsqrt, OTHER, root<true>(x), root<true>(x))
#endif

#if defined(TTL_ROUNDING_H) || defined(TTL_DEFINE_ROWS)
TTL_ROUNDING(floor, CYCLES(520, 476), std::floor(x))
TTL_ROUNDING(ceil, OTHER, std::ceil(x))
TTL_ROUNDING(trunc, CYCLES(408, kOther), std::trunc(x))
TTL_ROUNDING(frac, OTHER, sum(x, -std::trunc(x)))
#endif

#if defined(TTL_ACTIVATIONS_H) || defined(TTL_DEFINE_ROWS)
TTL_UNARY(softsign, OTHER, product(x, reciprocal<2>(std::fabs(x) + 1)))
TTL_UNARY(hardsigmoid, OTHER, clamp(mad(x, 1 / 6.f, 0.5f), 0, 1))
#endif

#if defined(TTL_TRIGONOMETRY_H) || defined(TTL_DEFINE_ROWS)
TTL_UNARY_BY_WIDTH(sin, CYCLES(838, kOther), (sine<true, false>(x)), (sine<false, false>(x)))
TTL_UNARY_BY_WIDTH(cos, CYCLES(966, kOther), (sine<true, true>(x)), (sine<false, true>(x)))
TTL_UNARY_BY_WIDTH(tan, OTHER, tangent<true>(x), tangent<false>(x))
TTL_UNARY_BY_WIDTH(asin, OTHER, arcsine<true>(x), arcsine<false>(x))
TTL_UNARY_BY_WIDTH(acos, OTHER, or_nan(kHalfPi - arcsine<true>(x), 1), or_nan(kHalfPi - arcsine<false>(x), 1))
TTL_UNARY_BY_WIDTH(atan, CYCLES(kOther, 1672), arctangent<true>(x), arctangent<false>(x))
#endif
