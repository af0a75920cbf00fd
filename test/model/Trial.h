#pragma once

#include "Program.h"

#include <array>
#include <chrono>
#include <cstdint>
#include <optional>
#include <span>
#include <string>

namespace ceria::model {

/// How often the programs met what the test is there to meet.
struct Tally {
    static constexpr std::array names{"tasks on a CPU",
                                      "tasks on a device",
                                      "launches saved by fusion",
                                      "bytes uploaded",
                                      "evictions",
                                      "errors",
                                      "skipped tasks",
                                      "refused calls",
                                      "cancelled tasks",
                                      "tasks past their deadlines",
                                      "posts",
                                      "copies with a count",
                                      "counts that did not suit",
                                      "replayed tasks",
                                      "rounds of loops",
                                      "loops that their flag ended",
                                      "loops that a failure ended",
                                      "skipped loops",
                                      "refused loops"};
    enum Entry {
        on_cpu,
        on_device,
        fused,
        uploaded,
        evictions,
        errors,
        skipped,
        refused,
        cancelled,
        late,
        posts,
        counted_copies,
        bad_counts,
        // The rest need recordings.
        replayed,
        rounds,
        ended_by_flag,
        ended_by_failure,
        skipped_loops,
        refused_loops
    };

    std::array<std::uint64_t, names.size()> counts{};
};

struct Failure {
    std::size_t program = 0; ///< Its index.
    std::string what;
    bool is_hang = false;
};

/// Runs programs of one `Setup` on one manager, and checks each. That happens in a child process, so a crash or a hang
/// is a failure like any other. The caller must have no other threads.
std::optional<Failure> try_programs(std::span<const Program> programs, std::chrono::seconds limit_of_each,
                                    Tally& tally);

} // namespace ceria::model
