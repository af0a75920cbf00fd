#include "mpi/Watch.h"

#include <charconv>
#include <cstdlib>
#include <string_view>

namespace ceria::mpi::detail {

namespace {

constexpr std::chrono::seconds default_timeout(60);
constexpr std::chrono::seconds ping_interval(1);

} // namespace

std::optional<std::chrono::seconds> timeout_setting() {
    const char* const value = std::getenv("CERIA_MPI_TIMEOUT");
    const std::string_view text = value == nullptr ? "" : value;
    if (text.empty()) return default_timeout;
    int seconds = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), seconds);
    if (error != std::errc() || end != text.data() + text.size() || seconds < 0) return std::nullopt;
    return std::chrono::seconds(seconds);
}

std::vector<int> Watch::tick(std::span<const int> peers) {
    for (auto& [peer, silence] : silences_) silence += tick_interval;
    since_pings_ += tick_interval;
    if (!is_pinging_ || since_pings_ < ping_interval) return {};
    since_pings_ = {};

    std::vector<int> due;
    const auto ping = [&](int peer) {
        if (silences_.try_emplace(peer, 0).second) due.push_back(peer);
    };
    ping(next_);
    for (const int peer : peers) ping(peer);
    return due;
}

void Watch::note_life(int peer) {
    if (const auto found = silences_.find(peer); found != silences_.end()) found->second = {};
}

std::optional<int> Watch::lost() const {
    for (const auto& [peer, silence] : silences_) {
        if (silence >= timeout_) return peer;
    }
    return std::nullopt;
}

} // namespace ceria::mpi::detail
