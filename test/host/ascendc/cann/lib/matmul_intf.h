// A mock of the header that declares what CANN's own entry of a mixed operator calls.
#pragma once

namespace matmul {
inline void clearWorkspace(uint8_t*) {}
}  // namespace matmul
