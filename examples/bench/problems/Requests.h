#pragma once

#include "Harness.h"

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory_resource>
#include <span>
#include <vector>

// What the kernels of bench_serving.cl work on.

namespace bench {

using Clock = std::chrono::steady_clock;

/// The value that so large a share of `values` does not exceed.
double percentile(std::vector<double> values, double share);

/// A server's memory for one client, who has one request in flight at a time.
struct Connection {
    static constexpr std::size_t most_bytes = 200'000;
    static constexpr std::size_t most_words(std::size_t bytes) { return bytes / 2 + 1; }

    explicit Connection(std::pmr::memory_resource* memory)
        : text(most_bytes, memory), hashes(most_words(most_bytes), memory), counts(2, memory) {}

    /// The work-items for one byte each, in whole groups.
    [[nodiscard]] std::size_t items() const;

    std::size_t request = 0;
    Clock::time_point received;
    std::uint32_t bytes = 0;
    std::pmr::vector<unsigned char> text;
    std::pmr::vector<std::uint32_t> hashes; ///< The reply: one for each good word.
    std::pmr::vector<std::uint32_t> counts; ///< Of the good words, and of the bad ones.
};

/// Texts of 200 bytes to 200 KB, as many of each order of magnitude. One in a hundred has a bad word.
class Requests : public Problem {
public:
    explicit Requests(std::size_t count);

    void reset() override;
    [[nodiscard]] bool solved() const override { return right_replies_ == count(); }

    [[nodiscard]] std::size_t count() const { return latencies_.size(); }
    /// Starts that request's clock, and copies its text as a socket would. Any thread may call this and `reply`.
    void receive(std::size_t request, Connection& connection) const;
    /// Stops the clock, and checks the reply.
    void reply(const Connection& connection);

    /// In microseconds, for the latest run.
    [[nodiscard]] const std::vector<double>& latencies() const { return latencies_; }
    /// The bytes of all the texts, and of all the replies.
    [[nodiscard]] double least_up() const;
    [[nodiscard]] double least_down() const;

private:
    struct Sample {
        std::vector<unsigned char> text;
        std::vector<std::uint32_t> hashes = {};
        std::uint32_t bad_words = 0;

        void hash_words();
    };

    [[nodiscard]] const Sample& sample_of(std::size_t request) const { return samples_[request % samples_.size()]; }

    std::vector<Sample> samples_;
    std::vector<double> latencies_;
    std::atomic<std::size_t> right_replies_ = 0;
};

} // namespace bench
