// swapcontext makes a system call on every switch, and macOS has deprecated it.
#include "ttl/fiber.h"

#include <sys/mman.h>

#include <algorithm>

#include "ttl/fault.h"

// Pushes the callee-saved registers, stores the stack pointer in *from, and pops those saved at `to`.
extern "C" void ttl_switch_stack(void** from, void* to);

#ifdef __APPLE__
#define TTL_SWITCH_LABEL ".text\n.p2align 4\n.globl _ttl_switch_stack\n_ttl_switch_stack:\n"
#else
#define TTL_SWITCH_LABEL ".text\n.p2align 4\n.globl ttl_switch_stack\nttl_switch_stack:\n"
#endif

#if defined(__x86_64__)
// Six registers, the return address, and a word that aligns the stack as a call would.
constexpr size_t kFrameWords = 8, kReturnWord = 6;
asm(TTL_SWITCH_LABEL R"(
    pushq %rbp
    pushq %rbx
    pushq %r12
    pushq %r13
    pushq %r14
    pushq %r15
    movq %rsp, (%rdi)
    movq %rsi, %rsp
    popq %r15
    popq %r14
    popq %r13
    popq %r12
    popq %rbx
    popq %rbp
    ret
)");
#elif defined(__aarch64__)
constexpr size_t kFrameWords = 20, kReturnWord = 11;
asm(TTL_SWITCH_LABEL R"(
    sub sp, sp, #160
    stp x19, x20, [sp, #0]
    stp x21, x22, [sp, #16]
    stp x23, x24, [sp, #32]
    stp x25, x26, [sp, #48]
    stp x27, x28, [sp, #64]
    stp x29, x30, [sp, #80]
    stp d8, d9, [sp, #96]
    stp d10, d11, [sp, #112]
    stp d12, d13, [sp, #128]
    stp d14, d15, [sp, #144]
    mov x2, sp
    str x2, [x0]
    mov sp, x1
    ldp x19, x20, [sp, #0]
    ldp x21, x22, [sp, #16]
    ldp x23, x24, [sp, #32]
    ldp x25, x26, [sp, #48]
    ldp x27, x28, [sp, #64]
    ldp x29, x30, [sp, #80]
    ldp d8, d9, [sp, #96]
    ldp d10, d11, [sp, #112]
    ldp d12, d13, [sp, #128]
    ldp d14, d15, [sp, #144]
    add sp, sp, #160
    ret
)");
#else
#error "the host models need x86-64 or arm64; --target interp runs anywhere"
#endif

namespace ttl {

constexpr size_t kStackBytes = 8 << 20, kGuardBytes = 1 << 20;

Fiber::Fiber() {
    void* memory = mmap(nullptr, kStackBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
    TTL_REQUIRE(memory != MAP_FAILED, {}, "there is no room for a kernel's stack");
    mprotect(memory, kGuardBytes, PROT_NONE);
    memory_ = static_cast<std::byte*>(memory);
}

Fiber::~Fiber() { munmap(memory_, kStackBytes); }

void Fiber::reset(void (*entry)()) {
    void** frame = reinterpret_cast<void**>(memory_ + kStackBytes) - kFrameWords;
    std::fill_n(frame, kFrameWords, nullptr);
    frame[kReturnWord] = reinterpret_cast<void*>(entry);
    own_stack_ = frame;
}

void Fiber::resume() { ttl_switch_stack(&resumer_stack_, own_stack_); }
void Fiber::suspend() { ttl_switch_stack(&own_stack_, resumer_stack_); }

}  // namespace ttl
