#include "Console.h"

#include <fmt/core.h>

#include <cerrno>
#include <cstdio>
#include <mutex>
#include <system_error>
#include <utility>

namespace example {
namespace {

std::mutex mutex;
std::string program_name;
bool status_shown = false;

void erase_status() {
    if (std::exchange(status_shown, false)) std::fputs("\r\033[K", stderr);
}

} // namespace

void print(std::string_view text) {
    const std::lock_guard lock(mutex);
    erase_status();
    if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) == EOF) {
        throw std::system_error(errno, std::generic_category(), "write error");
    }
}

void say(std::string_view message) {
    const std::lock_guard lock(mutex);
    erase_status();
    std::fputs(fmt::format("{}: {}\n", program_name, message).c_str(), stderr);
}

void show_status(std::string_view text) {
    const std::lock_guard lock(mutex);
    erase_status();
    if (text.empty()) return;
    std::fputs(fmt::format("{}: {}", program_name, text).c_str(), stderr);
    status_shown = true;
}

std::string printable(std::string_view name) {
    if (!name.empty() && name.find('\n') == std::string_view::npos) return std::string(name);

    std::string quoted = "'";
    bool escaping = false; // Inside $'...', not '...'.
    for (const char letter : name) {
        if (letter == '\n') {
            quoted += escaping ? R"(\n)" : R"('$'\n)";
        } else if (letter == '\'') {
            quoted += R"('\'')";
        } else {
            if (escaping) quoted += "''";
            quoted += letter;
        }
        escaping = letter == '\n';
    }
    return quoted + "'";
}

void set_program_name(std::string_view name) {
    program_name = name;
}

} // namespace example
