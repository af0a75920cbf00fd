#pragma once

// What a run of a program showed.

#include "Program.h"

#include <cstdint>
#include <exception>
#include <optional>
#include <set>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace ceria::model {

/// Tasks are created as if at the line of this file that their id gives, so messages name them.
inline constexpr const char* file_name = "step";

/// What a task or a post throws when the program says so.
struct Planned : std::runtime_error {
    explicit Planned(Id id);
};

/// An error, cut down to what the promises say about it.
struct Fault {
    enum class Kind : std::uint8_t { none, planned, cancelled, late, out_of_memory, usage, argument, other };

    Kind kind = Kind::none;
    Id origin = 0;           ///< The task that first had it. A `UsageError` has none.
    bool is_skipped = false; ///< It is a `Skipped`, and the other fields describe its cause.
    std::string message = {};
    std::exception_ptr first = nullptr; ///< The origin's exception.

    explicit operator bool() const { return kind != Kind::none; }
    [[nodiscard]] Fault as_cause() const { return {kind, origin, true}; }
    friend bool operator==(const Fault& a, const Fault& b) {
        return a.kind == b.kind && a.origin == b.origin && a.is_skipped == b.is_skipped;
    }
};

Fault fault_of(const std::exception_ptr& error);
std::string to_string(const Fault& fault);
/// The first task that the text names, or 0.
Id id_in(std::string_view text);
/// The same for the task of a failure, but 0 for a whole loop, whose name quotes one of its members.
Id id_of_failed(std::string_view task);

template <class Call>
Fault attempt(const Call& call) {
    try {
        call();
        return {};
    } catch (...) {
        return fault_of(std::current_exception());
    }
}

/// When a task, or its group, was cancelled. Once it has been seen to be done, that no longer counts.
enum class Cancelling : std::uint8_t { never, after_spawn, before_spawn };

struct Record {
    bool was_taken = false;
    bool is_view = false;
    Fault thrown;                           ///< By the step's own call.
    std::optional<std::vector<Word>> words; ///< What the host or the post read.
    std::set<Id> unfinished;                ///< After a call that may wait: the body's tasks that had not ended.
    std::vector<Id> seen_done;              ///< Before the step's own call: the tasks whose `done()` it found true.
    std::vector<Id> failures;               ///< After a group's wait.
    unsigned unfinished_from_posts = 0;     ///< The same.
    std::vector<Id> gates;                  ///< At a cancel: the tasks whose gate had yet to open.

    // Of a task.
    Cancelling cancelling = Cancelling::never;
    bool has_edge = false; ///< It was given a task to wait for.
    Fault error;
    /// If it has an error: where the library put it among the other tasks.
    std::pair<std::uint64_t, std::uint64_t> place_of_failure;
    unsigned posts = 0;
    Fault error_in_post;

    std::uint64_t rounds = 0; ///< That a loop began.
};

/// A record for each id.
using Trace = std::vector<Record>;

} // namespace ceria::model
