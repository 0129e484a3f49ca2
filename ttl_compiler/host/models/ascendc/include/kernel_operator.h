// Ascend C for architecture 2201 (Atlas A2 and A3), on the host model.
// Each call has the vendor's signature, plus a last default argument that records where it was made.
#pragma once

#include "api/copies.h"
#include "api/cube.h"
#include "api/elementwise.h"
#include "api/layout.h"
#include "api/library.h"
#include "api/queues.h"
#include "api/reductions.h"
#include "api/system.h"

#define __NPU_ARCH__ 2201
#define __aicore__
#define __global__
#define __vector__
#define __cube__
#define __mix__(cubes, vectors)
#define __gm__
#define GM_ADDR __gm__ uint8_t*
#define KERNEL_TASK_TYPE_DEFAULT(kind) ::ttl::ascend::require_kernel_type(kind)
// The device's compiler builds a kernel once for each kind of core. Here one build serves both.
#define ASCEND_IS_AIC (::ttl::ascend::is_cube_core())
#define ASCEND_IS_AIV (!::ttl::ascend::is_cube_core())
#define likely(x) TTL_PREDICT_TRUE(x)
#define unlikely(x) TTL_PREDICT_FALSE(x)

// Not the vendor's: a region in a profile. A kernel for a device defines both as nothing if they are missing.
#define TTL_SIGNPOST_BEGIN(name) ::ttl::ascend::signpost("" name, true)
#define TTL_SIGNPOST_END(name) ::ttl::ascend::signpost("" name, false)

// The device's compiler has no double, and being Clang it refuses narrowing in braces, where GCC only warns.
#pragma GCC diagnostic error "-Wdouble-promotion"
#pragma GCC diagnostic error "-Wnarrowing"
