#include "gpu/StragglerQueues.h"

#include <algorithm>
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
            one.after = after.get();
            one.start = Clock::now();
            device_.hold(launch.queue, after);
            if (!device_.launch(slot, launch, &one.ticket)) throw refusal_of(launch);
        }
        last_on[one.side] = place++;
    }
}

void StragglerQueues::start_clocks(const Ticket& ended) {
    for (Taken& one : taken_) {
        if (one.after != &ended) continue;
        one.after = nullptr;
        one.start = Clock::now();
    }
}

void StragglerQueues::poll() {
    std::array<bool, sides> is_running{};
    for (auto one = taken_.begin(); one != taken_.end() && one->list <= answered_list_;) {
        if (is_running[one->side] || !one->ticket->has_ended()) {
            is_running[one++->side] = true;
            continue;
        }
        one->ticket->wait();
        const Clock::time_point now = Clock::now();
        const Clock::time_point start = std::max(one->start, std::exchange(last_ends_[one->side], now));
        Straggler& straggler = *one->straggler;
        straggler.seconds = std::chrono::duration<float>(now - start).count();
        one = taken_.erase(one);
        answer_(straggler);
    }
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
