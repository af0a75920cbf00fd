#pragma once

#include "support/SpinLock.h"

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <mutex>
#include <span>

namespace ceria::detail {

/// Pointers to work, first in first out. Any thread may push, and pop without a lock.
template <class T>
class WorkQueue {
public:
    /// What does not fit in the ring waits for a later call, which may push nothing.
    void push(std::span<T* const> items) {
        if (items.empty() && !has_overflow_.load(std::memory_order_relaxed)) return;
        const std::lock_guard lock(producers_);
        while (!overflow_.empty() && try_place(*overflow_.front())) overflow_.pop_front();
        for (T* item : items) {
            if (!overflow_.empty() || !try_place(*item)) overflow_.push_back(item);
        }
        has_overflow_.store(!overflow_.empty(), std::memory_order_relaxed);
        tail_.store(placed_, std::memory_order_release);
    }

    T* pop() {
        std::uint64_t head = head_.load(std::memory_order_relaxed);
        while (head < tail_.load(std::memory_order_acquire)) {
            T* const item = ring_[head % capacity].load(std::memory_order_relaxed);
            if (head_.compare_exchange_weak(head, head + 1, std::memory_order_acq_rel, std::memory_order_relaxed))
                return item;
        }
        return nullptr;
    }

    [[nodiscard]] std::size_t size() const {
        const std::uint64_t head = head_.load(std::memory_order_acquire);
        return tail_.load(std::memory_order_acquire) - head;
    }

private:
    static constexpr std::size_t capacity = 4096;

    bool try_place(T& item) {
        if (placed_ - known_head_ == capacity) known_head_ = head_.load(std::memory_order_acquire);
        if (placed_ - known_head_ == capacity) return false;
        ring_[placed_++ % capacity].store(&item, std::memory_order_relaxed);
        return true;
    }

    alignas(cache_line) std::atomic<std::uint64_t> head_{0};
    alignas(cache_line) std::atomic<std::uint64_t> tail_{0};
    alignas(cache_line) SpinLock producers_;
    std::atomic<bool> has_overflow_{false};
    std::uint64_t placed_ = 0;
    std::uint64_t known_head_ = 0;
    std::deque<T*> overflow_;
    alignas(cache_line) std::array<std::atomic<T*>, capacity> ring_{};
};

} // namespace ceria::detail
