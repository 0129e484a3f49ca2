// A mock of PyTorch's registry.
#pragma once

namespace mock {
struct Library {
    void def(const char*) {}
    template <typename Function>
    void impl(const char*, Function) {}
};
}  // namespace mock

#define TORCH_FN(function) function
#define TORCH_LIBRARY_FRAGMENT(space, library) void define_##space(mock::Library& library)
#define TORCH_LIBRARY_IMPL(space, key, library) void implement_##space(mock::Library& library)
