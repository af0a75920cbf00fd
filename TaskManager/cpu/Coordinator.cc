#include "cpu/Coordinator.h"

#include <utility>

namespace ceria::detail {

namespace {

constexpr Clock::duration look_interval = std::chrono::milliseconds(1);
constexpr int looks_before_rest = 20;

} // namespace

Coordinator::Coordinator(std::function<void()> on_revoked, std::function<void()> on_reminder)
    : on_revoked_(std::move(on_revoked)), on_reminder_(std::move(on_reminder)), watchdog_([this] { watch(); }) {}

void Coordinator::stop() {
    stopping_ = true;
    doorbell_.ring();
    watchdog_.join();
}

void Coordinator::revoke(std::uint64_t job) {
    if (job > held && change(job, free)) on_revoked_();
}

void Coordinator::start_watching() {
    is_watching_ = true;
    doorbell_.ring();
}

void Coordinator::watch() {
    const auto is_stopping = [this] { return stopping_.load(); };
    while (!stopping_) {
        doorbell_.wait([&] { return is_watching_ || is_stopping(); });
        std::uint64_t seen = free;
        for (int quiet = 0; quiet < looks_before_rest && !doorbell_.wait_for(look_interval, is_stopping);) {
            const std::uint64_t state = state_.load();
            if (std::exchange(seen, state) == state) revoke(state);
            const bool is_reminded = has_reminder_.exchange(false);
            if (is_reminded) on_reminder_();
            quiet = state > held || is_reminded ? 0 : quiet + 1;
        }
        is_watching_ = false;
        if (state_.load() > held || has_reminder_) is_watching_ = true;
    }
}

} // namespace ceria::detail
