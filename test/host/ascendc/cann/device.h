// Lets host code that runs inside the model allocate tensors and launch kernels of its own.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <memory>

#pragma GCC visibility push(default)
#include "../src/group.h"  // From the model's include folder.
#pragma GCC visibility pop

namespace mock {

inline ttl::ascend::Chip chip{"kernel.cpp", 40, 20, 1800, 188160, 192 << 20};
// What the device would learn from the kernel's binary. A driver sets it before a launch of another type.
inline KernelMetaType kernel_type = KERNEL_TYPE_AIV_ONLY;

// The platform's answers.
inline uint32_t vector_cores = 40;
inline uint64_t ub_bytes = 196352;
// The start of a workspace is CANN's own, and a kernel gets the address that follows it.
constexpr uint32_t kReservedWorkspace = 4096;

inline uint8_t* allocate(size_t bytes) {
    chip.tensors.push_back(
        {static_cast<uint8_t*>(std::memset(std::malloc(bytes + 1), 0xFF, bytes)), bytes, true});
    return reinterpret_cast<uint8_t*>(ttl::ascend::kTensorSpacing * chip.tensors.size());
}

inline const ttl::ascend::Tensor& tensor_at(const void* address) {
    return chip.tensors.at(reinterpret_cast<uintptr_t>(address) / ttl::ascend::kTensorSpacing - 1);
}

template <typename Kernel>
void launch(uint32_t blocks, Kernel kernel) {
    if (blocks < 1 || blocks > 65535) std::abort();
    std::fprintf(stderr, "a launch of %u blocks\n", blocks);
    prepare(chip, kernel_type, blocks);
    ttl::ascend::Core* const outer = ttl::ascend::this_core;
    for (uint32_t block = 0; block < blocks; ++block) {
        for (ttl::ascend::Group group(chip, block, kernel); !group.step();) {
            std::vector<ttl::ascend::Miss*> misses;
            group.list_misses(misses);
            chip.l2.admit(misses);
        }
    }
    ttl::ascend::this_core = outer;
}

}  // namespace mock
