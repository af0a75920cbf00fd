#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

/// What the library, which writes a trace, and the `ceria` command, which reads it, must agree on.
namespace ceria::detail::trace {

/// The version of what a trace holds, under `otherData.ceria`.
inline constexpr int format_version = 1;

/// The most tasks that one `spawn` event stands for.
inline constexpr std::size_t most_in_a_spawn = 1024;

/// The names of `cause` events, and the words for their `range`. Each side has enumerators in these orders.
inline constexpr std::array<std::string_view, 9> work_names{"upload", "download", "move",      "fill", "table",
                                                            "repack", "launch",   "host fold", "value"};
inline constexpr std::array<std::string_view, 6> range_names{"buffer",    "lent",      "tile",
                                                             "lent tile", "reduction", "overlap"};

/// The `detail` of a host fold that the program could avoid with another operator.
inline constexpr std::string_view own_operator = "operator";

/// How the trace of a run starts. It cannot be made again, as one that was merged from others can.
inline constexpr std::string_view run_opening = R"({"otherData":{"ceria":)";
inline constexpr std::string_view merged_opening = R"({"otherData":{"merged":true,"ceria":)";
inline constexpr std::string_view closing = "\n]}\n";

/// What comes before the events of a trace whose times count from that date, in nanoseconds since 1970.
inline std::string heading_of(std::string_view opening, std::int64_t origin) {
    // The date is text, since a reader that keeps numbers as doubles would round it.
    return std::string(opening) + std::to_string(format_version) + R"(,"origin_ns":")" + std::to_string(origin) +
           R"("},"traceEvents":[)";
}

} // namespace ceria::detail::trace
