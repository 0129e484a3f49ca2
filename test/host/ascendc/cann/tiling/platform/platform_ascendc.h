// A mock of CANN's facts about the chip.
#pragma once

#include "device.h"

namespace platform_ascendc {
enum class CoreMemType { UB = 5 };

struct PlatformAscendC {
    explicit PlatformAscendC(const void*) {}
    uint32_t GetLibApiWorkSpaceSize() const { return mock::kReservedWorkspace; }
    uint32_t GetCoreNumAiv() const { return mock::vector_cores; }
    uint32_t GetCoreNumAic() const { return mock::vector_cores / 2; }
    void GetCoreMemSize(const CoreMemType&, uint64_t& size) const { size = mock::ub_bytes; }
};

struct PlatformAscendCManager {
    static PlatformAscendC* GetInstance(const char* = nullptr) {
        static PlatformAscendC platform(nullptr);
        return mock::vector_cores == 0 ? nullptr : &platform;
    }
};
}  // namespace platform_ascendc
