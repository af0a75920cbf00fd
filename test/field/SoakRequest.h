#pragma once

#include <ceria/ceria.h>

#include <cstdint>
#include <exception>
#include <optional>
#include <random>
#include <vector>

namespace ceria::test {

/// A manager with the soak's kernels, and a table that all requests read.
struct SoakServer {
    SoakServer();

    TaskManager manager;
    Buffer<std::uint32_t> table;
};

/// Two kernels and a copy of as many words as the second says, on arrays that are freed with the request. So later
/// requests get the addresses of those that failed. All about it follows from its number.
class SoakRequest {
public:
    enum class Outcome : std::uint8_t { served, refused, cancelled, late };

    explicit SoakRequest(std::uint64_t number);

    /// Returns the task, if any, that the caller is to cancel once it has called `then`.
    [[nodiscard]] std::optional<HTask> spawn(SoakServer& server, TaskGroup& group);
    /// Takes the group's error. Throws unless that and every word of the reply are right.
    [[nodiscard]] Outcome judge(const std::exception_ptr& error) const;

private:
    /// Each three in a row are ways to one outcome.
    enum class Fate : std::uint8_t {
        check_throws,
        count_too_large,
        argument_refused,
        cancelled_first,
        cancelled_in_flight,
        task_cancelled_after_then,
        late_from_the_start,
        late_midway,
        short_of_time,
        sound,
    };

    static Fate fate_of(std::uint64_t number);
    /// Whether it is sound, or may outrun its fate.
    [[nodiscard]] bool may_be_served() const;
    [[nodiscard]] bool is_expected(const std::exception_ptr& error) const;

    std::uint64_t number_;
    std::minstd_rand random_;
    Fate fate_;
    std::vector<std::uint32_t> input_; ///< Its first word is the length of the reply.
    std::vector<std::uint32_t> middle_;
    std::uint32_t count_ = 0;
    std::vector<std::uint32_t> reply_;
};

} // namespace ceria::test
