#pragma once

#include "tensix/calls.h"

#ifndef COMPILE_FOR_TRISC
#error "api/compute/ is for compute kernels, and this is a data-movement kernel"
#endif

// One thread runs the statements of all three processors, in program order.
#define UNPACK(...) __VA_ARGS__
#define MATH(...) __VA_ARGS__
#define PACK(...) __VA_ARGS__

using namespace ckernel;
