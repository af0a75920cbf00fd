#pragma once

#include <atomic>
#include <chrono>
#include <thread>

namespace ceria::python {

/// Lets workers go for the GIL one at a time. Passing that from thread to thread costs many times what a short function
/// does. A worker that has been inside for a while no longer counts, so nobody waits for a function that blocks.
class Turnstile {
public:
    using Clock = std::chrono::steady_clock;

    class Turn {
    public:
        explicit Turn(Turnstile& turnstile) : taken_at_(turnstile.taken_at_) {
            // Nobody is woken, so that a worker which has more tasks goes straight on.
            while (!try_to_take()) std::this_thread::sleep_for(longest_turn);
        }
        Turn(const Turn&) = delete;
        Turn& operator=(const Turn&) = delete;
        ~Turn() { taken_at_.compare_exchange_strong(start_, {}); }

    private:
        bool try_to_take() {
            Clock::time_point last = taken_at_;
            start_ = Clock::now();
            return start_ - last >= longest_turn && taken_at_.compare_exchange_strong(last, start_);
        }

        std::atomic<Clock::time_point>& taken_at_;
        Clock::time_point start_;
    };

private:
    static constexpr Clock::duration longest_turn = std::chrono::microseconds(100);

    std::atomic<Clock::time_point> taken_at_{};
};

} // namespace ceria::python
