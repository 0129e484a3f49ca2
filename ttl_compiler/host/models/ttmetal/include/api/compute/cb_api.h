#pragma once

#include "api/compute/common_globals.h"
#include "tensix/buffer_calls.h"
