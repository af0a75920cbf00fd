#pragma once

#include "support/Doorbell.h"

#include <ceria/detail/Foreign.h>

#include <chrono>

namespace ceria::detail {

/// As `Foreign::set_wait_poll` describes it. An interpreter runs its signal handlers there.
inline constinit thread_local Foreign::Poll wait_poll = nullptr;

/// Sleeps until `is_over`, or until the thread's `wait_poll` throws.
template <class IsOver>
void sleep_and_poll(Doorbell& doorbell, const IsOver& is_over) {
    if (wait_poll == nullptr) return doorbell.wait(is_over);
    while (!doorbell.wait_for(std::chrono::milliseconds(50), is_over)) wait_poll();
}

} // namespace ceria::detail
