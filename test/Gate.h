#pragma once

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <stdexcept>
#include <thread>

namespace ceria::test {

/// Only a broken test waits this long, so it fails where it would otherwise hang.
inline constexpr std::chrono::seconds patience{60};

/// Holds threads until it is opened.
class Gate {
public:
    void open() {
        const std::lock_guard lock(mutex_);
        is_open_ = true;
        opened_.notify_all();
    }

    void pass() {
        std::unique_lock lock(mutex_);
        if (!opened_.wait_for(lock, patience, [this] { return is_open_; }))
            throw std::runtime_error("a gate stayed shut");
    }

private:
    std::mutex mutex_;
    std::condition_variable opened_;
    bool is_open_ = false;
};

/// Whether `holds` comes true, with no call into Ceria to help it along.
template <class Condition>
bool eventually(Condition holds) {
    const auto deadline = std::chrono::steady_clock::now() + patience;
    while (!holds() && std::chrono::steady_clock::now() < deadline)
        std::this_thread::sleep_for(std::chrono::microseconds(100));
    return holds();
}

} // namespace ceria::test
