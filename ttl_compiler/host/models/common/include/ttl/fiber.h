// A stack of its own that one thread can leave and resume, at the cost of a few register moves.
#pragma once

#include <cstddef>

namespace ttl {

class Fiber {
public:
    Fiber();
    ~Fiber();
    Fiber(const Fiber&) = delete;
    Fiber& operator=(const Fiber&) = delete;

    // The next `resume` starts `entry`, which must end with a `suspend` and never return.
    void reset(void (*entry)());
    void resume();
    void suspend();

private:
    std::byte* memory_;
    void* own_stack_ = nullptr;
    void* resumer_stack_ = nullptr;
};

}  // namespace ttl
