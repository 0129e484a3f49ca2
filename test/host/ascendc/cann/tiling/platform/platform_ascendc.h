// A mock of CANN's facts about the chip.
#pragma once

#include "register/op_def_registry.h"

namespace platform_ascendc {
struct PlatformAscendC {
    explicit PlatformAscendC(const void*) {}
    uint32_t GetLibApiWorkSpaceSize() const { return mock::kReservedWorkspace; }
};
}  // namespace platform_ascendc
