#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <utility>

namespace ceria::detail {

/// Orders the calls of Buffers, which may outlive their manager, against its end. Each finds the manager either open
/// for as long as it needs, or closed with all data on the host. Thread-safe.
class Closing {
public:
    /// Keeps the manager from closing. It is false if that has happened already.
    class Delay {
    public:
        explicit Delay(Closing& closing) : closing_(&closing) {
            std::unique_lock lock(closing.mutex_);
            closing.changed_.wait(lock, [&] { return !closing.has_begun_ || closing.is_over_; });
            if (closing.is_over_) {
                closing_ = nullptr;
            } else {
                ++closing.delays_;
            }
        }
        Delay(const Delay&) = delete;
        Delay& operator=(const Delay&) = delete;
        ~Delay() {
            if (closing_ == nullptr) return;
            const std::lock_guard lock(closing_->mutex_);
            if (--closing_->delays_ == 0 && closing_->has_begun_) closing_->changed_.notify_all();
        }

        explicit operator bool() const { return closing_ != nullptr; }

    private:
        Closing* closing_;
    };

    /// Waits for the delays so far, and holds new ones up until `last_step` has returned.
    template <class Step>
    void close_after(Step last_step) {
        std::unique_lock lock(mutex_);
        has_begun_ = true;
        changed_.wait(lock, [&] { return delays_ == 0; });
        lock.unlock();
        last_step();
        lock.lock();
        is_over_ = true;
        changed_.notify_all();
    }

    [[nodiscard]] bool is_over() const { return is_over_.load(std::memory_order_acquire); }

private:
    std::atomic<bool> is_over_{false};
    std::mutex mutex_;
    std::condition_variable changed_;
    int delays_ = 0;
    bool has_begun_ = false;
};

} // namespace ceria::detail
