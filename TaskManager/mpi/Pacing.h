#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>

namespace ceria::mpi::detail {

/// Asks the kernel, once for the calling thread, for exact timers and the shortest time slice. From Linux 6.12 a thread
/// with a shorter slice runs as soon as it wakes, where it would wait out that of a worker on its core.
void wake_promptly();

/// How long to sleep between polls, since MPI has no way to sleep until a message comes.
///
/// After any news the thread spins for a while. Then it naps for a share of the time that it has waited, which bounds
/// the delay that it adds. But a yield to a busy worker gives the core away for long, while other ranks may need this
/// one to push a message on. So after such a yield it only naps, and for a longer stretch each time that recurs.
class Pacing {
public:
    using Clock = std::chrono::steady_clock;

    enum class Role : std::uint8_t {
        alone,          ///< Messages wait for this thread.
        beside_workers, ///< All the CPU workers are in tasks, and need the cores.
        behind_workers, ///< They poll between their tasks.
    };

    /// When a CPU worker may poll again after a poll in vain. So polling takes at most a fifth of its time.
    static Clock::time_point next_poll_of_worker(Clock::time_point start, Clock::time_point end) {
        return end + std::min(4 * (end - start), crowded_nap);
    }

    /// For a thread that has polled. Zero means to yield, and poll again.
    Clock::duration nap_after(bool has_news, Clock::time_point now, Role role = Role::alone) {
        if (has_news) last_news_ = now;
        if (role == Role::behind_workers) return longest_nap;
        const Clock::duration waited = now - last_news_;
        if (role == Role::beside_workers || now < crowded_until_)
            return std::clamp(waited / 8, crowded_nap, longest_nap);
        return waited < spin ? Clock::duration() : std::min(waited / 8, longest_nap);
    }

    void note_yield(Clock::time_point start, Clock::time_point end) {
        if (end - start < least_loss) return;
        restraint_ =
            start - crowded_until_ < recurrence ? std::min(2 * restraint_, longest_restraint) : least_restraint;
        crowded_until_ = end + restraint_;
    }

private:
    using Micro = std::chrono::microseconds;
    static constexpr Clock::duration spin = Micro(400);
    static constexpr Clock::duration crowded_nap = Micro(150);
    static constexpr Clock::duration longest_nap = Micro(1000);
    static constexpr Clock::duration least_loss = Micro(300);
    static constexpr Clock::duration recurrence = Micro(20'000);
    static constexpr Clock::duration least_restraint = Micro(1000);
    static constexpr Clock::duration longest_restraint = Micro(256'000);

    Clock::time_point last_news_;
    Clock::time_point crowded_until_;
    Clock::duration restraint_ = least_restraint;
};

} // namespace ceria::mpi::detail
