#pragma once

#include "ttl/fault.h"

// Always on here. A device build checks it only with the watcher or lightweight asserts.
#define ASSERT(condition, ...) TTL_REQUIRE(condition, ::ttl::Site::here(), "ASSERT(%s) failed", #condition)
