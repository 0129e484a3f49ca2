// Lets host code that runs inside the model allocate tensors and launch kernels of its own.
#pragma once

#include <cstdlib>
#include <cstring>
#include <memory>

#pragma GCC visibility push(default)
#include "../src/core.h"  // From the model's include folder.
#pragma GCC visibility pop

namespace mock {

inline ttl::ascend::Chip chip{{}, 0, 188160, 32};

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
    chip.blocks = blocks;
    ttl::ascend::Core* const outer = ttl::ascend::this_core;
    for (uint32_t block = 0; block < blocks; ++block) {
        const auto core = std::make_unique<ttl::ascend::Core>(chip, block);
        ttl::ascend::this_core = core.get();
        kernel();
    }
    ttl::ascend::this_core = outer;
}

}  // namespace mock
