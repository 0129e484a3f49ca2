// Keeps error code out of the instruction stream of a normal run.
//
// TTL_COLD_CODE goes before a function that only an error reaches, never on teardown or an entry point.
// Defining TTL_NO_COLD_CODE or TTL_NO_PREDICT turns the attribute or the hints off.
#pragma once

#if (defined(__GNUC__) || defined(__clang__)) && !defined(TTL_NO_COLD_CODE)
#define TTL_COLD_CODE [[gnu::cold]]
#else
#define TTL_COLD_CODE
#endif

#if (defined(__GNUC__) || defined(__clang__)) && !defined(TTL_NO_PREDICT)
#define TTL_PREDICT_FALSE(condition) (__builtin_expect(static_cast<bool>(condition), 0))
#define TTL_PREDICT_TRUE(condition) (__builtin_expect(static_cast<bool>(condition), 1))
#else
#define TTL_PREDICT_FALSE(condition) (static_cast<bool>(condition))
#define TTL_PREDICT_TRUE(condition) (static_cast<bool>(condition))
#endif
