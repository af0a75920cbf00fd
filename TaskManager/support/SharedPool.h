#pragma once

#include "support/Pool.h"
#include "support/SpinLock.h"

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <utility>
#include <vector>

namespace ceria::detail {

/// A `Pool` for all threads. Each CPU worker has a shelf of free objects in front of it, which takes no lock.
template <class T>
class SharedPool {
public:
    /// In place of a worker's index, for any other thread.
    static constexpr std::int32_t no_shelf = -1;

    explicit SharedPool(std::size_t workers) : shelves_(workers) {}

    /// Returns null if the worker's shelf is empty.
    T* take_shelved(std::int32_t worker) {
        Shelf& shelf = shelves_[worker];
        return shelf.size == 0 ? nullptr : shelf.objects[--shelf.size];
    }

    /// Returns false if the worker's shelf is full.
    bool try_shelve(T& object, std::int32_t worker) {
        Shelf& shelf = shelves_[worker];
        if (shelf.size == shelf_size) return false;
        shelf.objects[shelf.size++] = &object;
        return true;
    }

    /// Calls `action` with the pool locked.
    template <class Action>
    decltype(auto) with_pool(Action action) {
        const std::lock_guard lock(lock_);
        return action(pool_);
    }
    /// Stocks an empty shelf from what is free. Call it inside `with_pool`.
    void stock(std::int32_t worker) {
        Shelf& shelf = shelves_[worker];
        while (shelf.size < shelf_size / 4 && !pool_.is_exhausted()) shelf.objects[shelf.size++] = &pool_.take();
    }

    // These may destroy the pool.

    void give(T& object, std::int32_t worker) {
        if (worker == no_shelf) return give(std::array{&object});
        while (!try_shelve(object, worker)) {
            Shelf& shelf = shelves_[worker];
            shelf.size = shelf_size / 2;
            give(std::span(shelf.objects).subspan(shelf.size));
        }
    }
    void give(std::span<T* const> objects) {
        std::shared_ptr<void> owner; // Goes after the lock, which it may destroy.
        const std::lock_guard lock(lock_);
        pool_.give(objects);
        if (pool_.is_overgrown() && !is_overgrown()) is_overgrown_ = true;
        if (owner_ && pool_.taken() == lost_) owner = std::move(owner_);
    }
    /// For an object that must never be used again.
    void lose_one() {
        with_pool([&](Pool<T>& /*pool*/) { ++lost_; });
        give({});
    }

    [[nodiscard]] bool is_overgrown() const { return is_overgrown_.load(std::memory_order_relaxed); }
    /// As `Pool::shrink`. Nothing may point at a free object.
    void shrink() {
        const std::lock_guard lock(lock_);
        pool_.shrink();
        is_overgrown_ = false;
    }

    /// Holds `owner`, and with it this pool, until every object is back. The workers must have stopped.
    void keep_until_unused(std::shared_ptr<void> owner) {
        const std::lock_guard lock(lock_);
        for (Shelf& shelf : shelves_) pool_.give(std::span(shelf.objects).first(std::exchange(shelf.size, 0)));
        if (pool_.taken() != lost_) owner_ = std::move(owner);
    }

private:
    static constexpr std::size_t shelf_size = 128;

    struct alignas(cache_line) Shelf {
        std::size_t size = 0;
        std::array<T*, shelf_size> objects{};
    };

    std::vector<Shelf> shelves_;
    std::atomic<bool> is_overgrown_{false};
    alignas(cache_line) SpinLock lock_;
    Pool<T> pool_;
    std::size_t lost_ = 0;
    std::shared_ptr<void> owner_;
};

} // namespace ceria::detail
