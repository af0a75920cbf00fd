#include "gpu/StragglerQueues.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <utility>

namespace ceria::detail {

void StragglerQueues::launch(std::size_t slot, const std::shared_ptr<Ticket>& after) {
    // The queue whose last straggler is the oldest is the likeliest to be free soon.
    std::array<std::size_t, sides> last_on{};
    for (std::size_t place = 1; Taken & one : taken_) {
        if (!one.ticket) {
            one.side = std::ranges::min_element(last_on) - last_on.begin();
            Launch launch = one.straggler->launch.at(0);
            launch.queue = static_cast<Queue>(index_of(Queue::side) + one.side);
            one.after = after;
            one.began.start = Clock::now();
            device_.hold(launch.queue, after);
            if (!device_.launch(slot, launch, &one.ticket)) throw refusal_of(launch);
        }
        last_on[one.side] = place++;
    }
}

void StragglerQueues::poll() {
    std::array<bool, sides> is_held{};
    for (auto one = taken_.begin(); one != taken_.end() && one->ticket;) {
        const bool has_ended = !is_held[one->side] && has_run(*one);
        is_held[one->side] = !has_ended;
        if (!has_ended || one->list > answered_list_) {
            ++one;
            continue;
        }
        Straggler& straggler = *one->straggler;
        one = taken_.erase(one);
        answer_(straggler);
    }
}

/// Also narrows down its time. Any before it on its queue have ended.
bool StragglerQueues::has_run(Taken& one) {
    if (one.has_ended) return true;
    const auto seconds_since = [](Clock::time_point time) {
        return std::chrono::duration<float>(Clock::now() - time).count();
    };
    if (one.after) {
        const Clock::time_point now = Clock::now();
        if (!one.after->has_ended()) {
            one.began.start = now;
            return false;
        }
        one.after = nullptr;
        one.began.end = Clock::now();
    }
    if (const float so_far = seconds_since(one.began.end); !one.ticket->has_ended()) {
        one.straggler->least_seconds = so_far;
        return false;
    }
    one.ticket->wait();
    one.straggler->most_seconds = seconds_since(one.began.start);
    return one.has_ended = true;
}

void StragglerQueues::fail(const std::exception_ptr& error) {
    for (const Taken& one : std::exchange(taken_, {})) {
        one.straggler->error = error;
        answer_(*one.straggler);
    }
}

unsigned StragglerQueues::busy_sides() const {
    unsigned busy = 0;
    for (const Taken& one : taken_) busy |= one.ticket ? 1U << one.side : 0;
    return busy;
}

} // namespace ceria::detail
