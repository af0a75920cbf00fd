#pragma once

#include <chrono>
#include <cstddef>
#include <map>
#include <optional>
#include <span>
#include <vector>

namespace ceria::mpi::detail {

/// `CERIA_MPI_TIMEOUT`, or its default. Zero turns the Watch off. It is nothing if the variable is malformed.
std::optional<std::chrono::seconds> timeout_setting();

/// Finds a rank that has died, has stopped or cannot be reached, for which MPI would wait without end.
///
/// Once a second it pings the next rank in a ring, and those with which a transfer is open. The ring crosses any cut
/// that divides the job. A rank's Exchange takes a ping however busy the program is.
///
/// Time is counted in ticks, not read from a clock. So a job that was suspended as a whole goes on.
class Watch {
public:
    static constexpr std::chrono::milliseconds tick_interval{100};

    Watch(int rank, int ranks, std::chrono::seconds timeout) : next_((rank + 1) % ranks), timeout_(timeout) {}

    /// Counts one tick, and returns the ranks to ping now. `peers` are those with which a transfer is open.
    [[nodiscard]] std::vector<int> tick(std::span<const int> peers);
    /// From now on `tick` asks for no more pings.
    void stop_pinging() { is_pinging_ = false; }

    void note_answer(int peer) { silences_.erase(peer); }
    /// Some other message has got through. A ping may be queued behind many of those.
    void note_life(int peer);

    [[nodiscard]] std::chrono::seconds timeout() const { return timeout_; }
    [[nodiscard]] bool is_pinging() const { return is_pinging_; }
    [[nodiscard]] std::size_t open_pings() const { return silences_.size(); }
    /// A rank that has been silent for the whole timeout.
    [[nodiscard]] std::optional<int> lost() const;

private:
    int next_;
    std::chrono::seconds timeout_;
    bool is_pinging_ = true;
    std::chrono::milliseconds since_pings_{0};
    std::map<int, std::chrono::milliseconds> silences_; ///< Of the ranks that have yet to take a ping.
};

} // namespace ceria::mpi::detail
