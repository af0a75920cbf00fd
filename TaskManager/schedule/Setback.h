#pragma once

#include <cstdint>
#include <exception>

namespace ceria::detail {

/// The error of a step that tasks share: finding the devices, opening one, or building a program. Its cause may pass,
/// as a shortage of descriptors does, and nothing in the error tells. So it holds for the tasks spawned until it came,
/// and later ones have the step tried again.
struct Setback {
    /// What the step means to the task that meets its error.
    enum class Need : std::uint8_t {
        vital,    ///< It fails without the step.
        optional, ///< It can run elsewhere, so tries grow rarer as the program goes on.
    };

    std::exception_ptr error;
    std::uint64_t first_later = 0; ///< The serial of the first task spawned after the error.

    [[nodiscard]] bool is_worth_a_retry(std::uint64_t serial, Need need) const {
        return error && serial >= (need == Need::vital ? first_later : 2 * first_later);
    }
};

} // namespace ceria::detail
