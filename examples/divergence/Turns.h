#pragma once

#include <ceria/TaskManager.h>

#include <array>
#include <chrono>
#include <cstdint>
#include <string_view>

namespace divergence {

/// The forms of loop, which are also their commands. divergence.cl describes them.
enum Form { WaitThenAct, ActThenLeave, ActAndStay, ActBetweenBarriers };

inline constexpr std::array forms{WaitThenAct, ActThenLeave, ActAndStay, ActBetweenBarriers};
inline constexpr std::array<std::string_view, forms.size()> form_names{"wait_then_act", "act_then_leave",
                                                                       "act_and_stay", "act_between_barriers"};

/// The work items that take turns: two warps of NVIDIA's, or one wide wavefront of AMD's.
inline constexpr std::uint32_t players = 64;

struct Outcome {
    std::uint32_t ticket;  ///< The item's place among those that acted, from 1. It is 0 if it never did.
    std::uint32_t gave_up; ///< Its loop used all its tries.
};

using Outcomes = std::array<Outcome, players>;

/// Has one work-group take turns. One manager takes one Turns, and must outlive it.
class Turns {
public:
    /// Registers the kernels and their CPU twins. An item gives up after `spins` tries, and a task that still takes
    /// longer than `timeout` throws `ceria::Timeout`.
    Turns(ceria::TaskManager& manager, std::uint32_t spins, std::chrono::milliseconds timeout);

    /// The first turn is item 0's, or with `descending` the last item's.
    [[nodiscard]] Outcomes play(ceria::Where where, Form form, bool descending) const;

private:
    ceria::TaskManager& manager_;
    std::uint32_t spins_;
    std::chrono::milliseconds timeout_;
};

} // namespace divergence
