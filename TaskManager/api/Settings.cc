#include "api/Settings.h"

#include "api/CpuQuota.h"
#include "support/Cores.h"
#include "support/Say.h"

#include <ceria/Error.h>

#include <fmt/core.h>

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <cstdlib>
#include <numeric>
#include <optional>
#include <string_view>
#include <thread>
#include <utility>

namespace ceria::detail {

namespace {

constexpr unsigned most_cpu_workers = 1024;
constexpr std::array<std::string_view, 11> variables{"CERIA_CPU_WORKERS", "CERIA_DEVICES",     "CERIA_DEVICE_MEMORY",
                                                     "CERIA_CACHE_DIR",   "CERIA_KERNEL_PATH", "CERIA_PIPELINE",
                                                     "CERIA_FUSE",        "CERIA_ZERO_COPY",   "CERIA_CHECK",
                                                     "CERIA_TRACE",       "CERIA_MPI_TIMEOUT"};

/// Without the white space around it, such as the carriage return from a file saved on Windows. Empty if unset.
std::string_view value_of(const char* variable) {
    const char* const raw = std::getenv(variable);
    const std::string_view value = raw == nullptr ? "" : raw;
    const std::size_t first = value.find_first_not_of(" \t\r\n");
    return first == std::string_view::npos ? "" : value.substr(first, value.find_last_not_of(" \t\r\n") + 1 - first);
}

[[noreturn]] void refuse(const char* variable, std::string_view expected) {
    throw UsageError(fmt::format("{} is \"{}\", but it must be {}", variable, value_of(variable), expected));
}

/// Takes the digits off the front of `text`.
std::optional<std::uint64_t> take_number(std::string_view& text) {
    std::uint64_t number = 0;
    const std::from_chars_result result = std::from_chars(text.data(), text.data() + text.size(), number);
    if (result.ec != std::errc()) return std::nullopt;
    text.remove_prefix(result.ptr - text.data());
    return number;
}

std::size_t edit_distance(std::string_view a, std::string_view b) {
    std::vector<std::size_t> row(b.size() + 1);
    std::iota(row.begin(), row.end(), 0);
    for (const char letter : a) {
        std::size_t diagonal = row[0]++;
        for (std::size_t j = 1; j <= b.size(); ++j) {
            const bool is_same = std::toupper(static_cast<unsigned char>(letter)) == b[j - 1];
            diagonal = std::exchange(row[j], std::min({row[j] + 1, row[j - 1] + 1, diagonal + (is_same ? 0 : 1)}));
        }
    }
    return row.back();
}

} // namespace

unsigned default_cpu_workers() {
    std::string_view text = value_of("CERIA_CPU_WORKERS");
    if (text.empty()) {
        const Cores cores = usable_cores();
        const unsigned allowed = cores ? CPU_COUNT(&*cores) : std::thread::hardware_concurrency();
        return std::clamp(std::min(allowed, cpu_quota().value_or(allowed)), 1U, most_cpu_workers);
    }
    const std::uint64_t workers = take_number(text).value_or(0);
    if (!text.empty() || workers < 1 || workers > most_cpu_workers) {
        refuse("CERIA_CPU_WORKERS", fmt::format("a whole number from 1 to {}", most_cpu_workers));
    }
    return static_cast<unsigned>(workers);
}

std::string default_devices() {
    return std::string(value_of("CERIA_DEVICES"));
}

std::uint64_t default_device_memory() {
    std::string_view text = value_of("CERIA_DEVICE_MEMORY");
    if (text.empty()) return 0;
    const std::optional<std::uint64_t> number = take_number(text);
    std::string unit;
    for (const char letter : text) {
        if (letter != ' ') unit += static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
    }
    unsigned shift = 0;
    for (const std::string prefix : {"", "k", "m", "g", "t"}) {
        const bool matches = unit == prefix || unit == prefix + "b" || (shift != 0 && unit == prefix + "ib");
        if (number && matches && *number <= UINT64_MAX >> shift) return *number << shift;
        shift += 10;
    }
    refuse("CERIA_DEVICE_MEMORY", "a whole number of bytes, with K, M, G or T after it if you like");
}

std::filesystem::path default_cache_dir() {
    if (const std::string_view chosen = value_of("CERIA_CACHE_DIR"); !chosen.empty())
        return chosen == "none" ? "" : chosen;
    // The XDG specification has a relative path ignored.
    if (const std::filesystem::path cache = value_of("XDG_CACHE_HOME"); cache.is_absolute()) return cache / "ceria";
    const std::filesystem::path home = value_of("HOME");
    return home.is_absolute() ? home / ".cache" / "ceria" : "";
}

std::vector<std::filesystem::path> default_kernel_path() {
    std::vector<std::filesystem::path> folders;
    for (std::string_view rest = value_of("CERIA_KERNEL_PATH"); !rest.empty();) {
        const std::string_view folder = rest.substr(0, rest.find(':'));
        if (!folder.empty()) folders.emplace_back(folder);
        rest.remove_prefix(std::min(rest.size(), folder.size() + 1));
    }
    return folders;
}

std::filesystem::path default_trace() {
    const std::string_view file = value_of("CERIA_TRACE");
    if (file == "1") refuse("CERIA_TRACE", "the name of a file, such as run.json");
    return file == "0" || file == "none" ? "" : file;
}

bool default_switch(const char* variable, bool unset) {
    const std::string_view text = value_of(variable);
    if (!text.empty() && text != "0" && text != "1") refuse(variable, "0 or 1");
    return text.empty() ? unset : text == "1";
}

void check_settings(const Config& config) {
    if (config.cpu_workers < 1 || config.cpu_workers > most_cpu_workers) {
        throw UsageError(fmt::format("Config::cpu_workers is {}, but it must be from 1 to {}", config.cpu_workers,
                                     most_cpu_workers));
    }
    for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
        std::string_view name = *entry;
        name = name.substr(0, name.find('='));
        if (!name.starts_with("CERIA_") || std::find(variables.begin(), variables.end(), name) != variables.end())
            continue;
        const auto is_nearer = [&](std::string_view a, std::string_view b) {
            return edit_distance(name, a) < edit_distance(name, b);
        };
        const std::string_view nearest = *std::min_element(variables.begin(), variables.end(), is_nearer);
        say(fmt::format("warning: {} is not a setting and is ignored; did you mean {}?", name, nearest));
    }
}

} // namespace ceria::detail
