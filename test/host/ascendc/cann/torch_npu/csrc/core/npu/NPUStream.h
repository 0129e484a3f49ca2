// A mock of torch_npu's streams. A launch on one whose queue has not been emptied is refused.
#pragma once

#include "acl/acl.h"

namespace c10_npu {
struct NPUStream {
    aclrtStream stream(bool need_empty) const { return need_empty ? &mock::stage : nullptr; }
};
inline NPUStream getCurrentNPUStream() { return {}; }
}  // namespace c10_npu
