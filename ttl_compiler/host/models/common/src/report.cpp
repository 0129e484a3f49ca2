// Prints, faults, warnings and crashes.
#include "report.h"

#include <signal.h>
#include <unistd.h>

#include <cstdarg>
#include <cstdio>
#include <cstring>
#include <map>
#include <memory>
#include <mutex>
#include <tuple>

#include "ttl/print.h"
#include "ttl/runner.h"

namespace ttl {
namespace {

struct Warning {
    unsigned core;
    std::string line;
};

int report_descriptor;
std::mutex pipe_lock, warnings_lock;
std::map<std::tuple<std::string, unsigned, const char*>, Warning> warnings;
std::map<unsigned, std::string> printed;  // By core, in hexadecimal.
thread_local std::string notes;

void write_all(const char* text, size_t size) {
    while (size > 0) {
        const ssize_t written = write(report_descriptor, text, size);
        if (written < 0) _exit(1);
        text += written;
        size -= written;
    }
}

TTL_COLD_CODE [[gnu::noinline]] std::string context() {
    if (!running.core) return "";
    return (running.kernel ? std::string(running.kernel) + " on " : "") + running.core + ": ";
}

TTL_COLD_CODE std::string message(const char* severity, Site site, const std::string& prefix,
                                  const char* format, va_list arguments) {
    char text[2048];
    vsnprintf(text, sizeof text, format, arguments);
    const char* file = site.file ? site.file : running.kernel ? running.kernel : "";
    return "[" + quoted(severity) + "," + quoted(file) + "," + std::to_string(site.line) + "," +
           quoted(prefix + text) + "]\n";
}

// Only calls that are safe in a signal handler: the fields go out bare, and Python words the message.
TTL_COLD_CODE void on_crash(int signal) {
    char line[1024] = "\ncrash\t";
    for (const char* field : {running.core, "\t", running.kernel, "\n"}) {
        if (field) strncat(line, field, 400);
    }
    write_all(line, strlen(line));
    raise(signal);
}

}  // namespace

TTL_COLD_CODE std::string quoted(const std::string& text) {
    std::string result = "\"";
    for (const unsigned char c : text) {
        if (c == '"' || c == '\\') result += '\\';
        result += c < ' ' ? ' ' : c;
    }
    return result + '"';
}

thread_local Running running;

void open_report(int descriptor) { report_descriptor = descriptor; }

void send(const std::string& lines) {
    const std::lock_guard guard(pipe_lock);
    write_all(lines.data(), lines.size());
}

void print_text(const char* text, uint64_t size) {
    const std::lock_guard guard(warnings_lock);
    std::string& digits = printed[current_core()];
    for (const char* at = text; size > 0 && *at; ++at, --size) {
        for (const int shift : {4, 0}) digits += "0123456789abcdef"[*at >> shift & 15];
    }
}

void print_integer(int64_t value) { print_text(std::to_string(value).c_str()); }

void print_float(float value, bool is_fixed) {
    char text[64];
    snprintf(text, sizeof text, is_fixed ? "%f" : "%g", static_cast<double>(value));
    print_text(text);
}

void send_warnings() {
    const std::lock_guard guard(warnings_lock);
    for (const auto& [core, digits] : printed) send("[\"print\",\"" + digits + "\"]\n");
    for (const auto& [key, warning] : warnings) send(warning.line);
}

void catch_crashes() {
    constexpr size_t kStackBytes = 128 << 10;
    thread_local const std::unique_ptr<char[]> memory(new char[kStackBytes]);
    stack_t stack{};
    stack.ss_sp = memory.get();
    stack.ss_size = kStackBytes;
    sigaltstack(&stack, nullptr);
    struct sigaction action{};
    action.sa_handler = on_crash;
    action.sa_flags = SA_ONSTACK | SA_RESETHAND;
    for (const int signal : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGABRT}) {
        sigaction(signal, &action, nullptr);
    }
}

void fault(Site site, const char* format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const std::string error = message("error", site, context(), format, arguments);
    va_end(arguments);
    wait_for_earlier_cores();
    send_warnings();
    send(error + notes);
    fflush(stdout);
    _exit(1);
}

void note(Site site, const char* format, ...) {
    va_list arguments;
    va_start(arguments, format);
    notes += message("note", site, "", format, arguments);
    va_end(arguments);
}

void warning(Site site, const char* format, ...) {
    const std::lock_guard guard(warnings_lock);
    const auto [entry, is_new] = warnings.try_emplace({site.file ? site.file : "", site.line, format});
    if (!is_new && entry->second.core <= current_core()) return;
    va_list arguments;
    va_start(arguments, format);
    entry->second = {current_core(), message("warning", site, context(), format, arguments)};
    va_end(arguments);
}

}  // namespace ttl
