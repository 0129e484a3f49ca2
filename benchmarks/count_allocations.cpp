// Preloaded into a runner, this appends a byte to $TTL_ALLOCATION_LOG for each allocation or mapping that has
// a function of ttl::swimlane among its callers.
#include <dlfcn.h>
#include <execinfo.h>
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>

extern "C" void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t), *__libc_realloc(void*, size_t),
    *__libc_memalign(size_t, size_t);

namespace {

[[gnu::tls_model("initial-exec")]] thread_local bool looking;
int log_file = -1;

[[gnu::constructor]] void open_log() {
    void* frame;
    backtrace(&frame, 1);  // The first call loads the unwinder.
    log_file = open(getenv("TTL_ALLOCATION_LOG"), O_WRONLY | O_APPEND);
}

// Session::record is left out because it encloses all that a profiled worker does, the model's work included.
bool is_profiler(void* frame) {
    Dl_info found;
    return dladdr(frame, &found) && found.dli_sname && strstr(found.dli_sname, "swimlane") &&
           !strstr(found.dli_sname, "Session6record");
}

void count() {
    if (looking || log_file < 0) return;
    looking = true;
    void* frames[8];
    int depth = backtrace(frames, 8);
    while (depth > 0 && !is_profiler(frames[depth - 1])) --depth;
    if (depth > 0 && write(log_file, "x", 1) != 1) abort();
    looking = false;
}

}  // namespace

extern "C" {
void* malloc(size_t size) noexcept { return count(), __libc_malloc(size); }
void* calloc(size_t items, size_t size) noexcept { return count(), __libc_calloc(items, size); }
void* realloc(void* memory, size_t size) noexcept { return count(), __libc_realloc(memory, size); }
void* aligned_alloc(size_t alignment, size_t size) noexcept {
    return count(), __libc_memalign(alignment, size);
}

void* mmap(void* address, size_t size, int protection, int flags, int file, off_t offset) noexcept {
    count();
    return reinterpret_cast<void*>(syscall(SYS_mmap, address, size, protection, flags, file, offset));
}
}
